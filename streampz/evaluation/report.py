"""An evaluation as one HTML page that needs no other file, script or network."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streampz.errors import StreampzError
from streampz.evaluation import comparison, figures, tables, weighted
from streampz.evaluation.evaluator import Evaluation
from streampz.evaluation.page import Html, document, figure, gallery, legend, table, tag
from streampz.evaluation.tomography import REQUIREMENT
from streampz.model import Model
from streampz.model.cells import CELLS, SIDE

# The figures' sizes, in inches.
LARGE, WIDE, SQUARE, TREND = (6.2, 5.2), (5.4, 3.5), (3.7, 3.1), (3.7, 2.5)
MEMBER, SMALL, MAP = (3.1, 2.5), (2.9, 2.2), (2.3, 1.85)
OBSERVABLE = ("by_magnitude", "by_z_mode")  # the breakdowns in which calibration can be judged
EXAMPLE_RANKS = (0.05, 0.25, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99)
MAPPED = ("bmc", "bma", "hb", "wa-fit", "wa-oracle")


def render(evaluation: Evaluation, catalog: str) -> str:
    """The page, headed by the catalogue's name."""
    sections = {
        "Tomography": _tomography,
        "Calibration": _calibration,
        "Training": _training,
        "Breakdowns": _breakdowns,
        "Outliers": _outliers,
        "Examples": _examples,
        "Scores": _scores,
        "Members": _members,
        "Weights": _weights,
    }
    filled = {title: parts for title, build in sections.items() if (parts := list(build(evaluation)))}
    links = tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title in filled))
    body = (tag("section", tag("h2", title), *parts, id=title.lower()) for title, parts in filled.items())
    header = tag("header", tag("h1", f"Photometric redshifts of {catalog}"), *_overview(evaluation), links)
    footer = tag("footer", f"streampz evaluate. Model {evaluation.model.digest}.")
    return document(f"streampz: {catalog}", header, tag("main", *body), footer)


def _overview(evaluation: Evaluation) -> Iterator[Html]:
    summary, model, grid = evaluation.summary, evaluation.model, evaluation.model.grid
    yield tag(
        "p",
        f"{tables.headline(summary)} Bands {', '.join(model.bands)}; redshifts {grid.z_min:g} to {grid.z_max:g}. "
        f"These figures are those of {evaluation.method}.",
    )
    plot = figure(
        "Estimated against true redshift; outliers lie beyond the dashed lines",
        LARGE,
        figures.against_truth,
        evaluation.chosen.outcomes,
        figures.redshift_range(evaluation),
    )
    yield tag("div", plot, tag("ul", *map(_finding, summary["verdict"]), class_="verdict"), class_="lead")
    yield tag("dl", *(_tile(column, summary["methods"][evaluation.method]) for column in tables.SCORES))
    yield tag(
        "p",
        "A lower CDE loss and a higher log L are better. dz is (z_mode - z) / (1 + z), NMAD is its scatter, and the "
        "last two are the shares with |dz| beyond 0.1 and 0.15. A small median dz does not make a bin's mean right.",
    )
    yield tag("ul", *(tag("li", text) for text in tables.notes(summary).values()))


def _finding(finding: dict[str, str]) -> Html:
    claim, evidence = (_formulas_unbroken(finding[part]) for part in ("claim", "evidence"))
    return tag("li", tag("small", finding["status"]), tag("b", claim), evidence, class_=finding["status"])


def _formulas_unbroken(text: str) -> str:
    return re.sub(" ([<>+]) ", "\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", text)


def _tile(column: tables.Column, scores: tables.Summary) -> Html:
    value, error = tables.with_error(column, scores)
    return tag("div", tag("dt", column.header), tag("dd", value, tag("small", f"± {error}")))


def _tomography(evaluation: Evaluation) -> Iterator[Html]:
    summary, limits = evaluation.summary, figures.redshift_range(evaluation)
    yield tag(
        "p",
        f"Weak lensing with Rubin needs each bin's mean redshift to {REQUIREMENT} (1 + z). A bin has met or missed "
        "that only if its bias is two errors inside or outside. The stated error is the one that the model gives "
        "its N(z) without seeing the truth.",
    )
    caption = "Each bin's stacked N(z), over its true redshifts"
    stacks = figure(caption, WIDE, figures.binned_nz, evaluation.tomography, evaluation.model.grid.z, limits)
    biases = figure("The bias of each bin's mean", WIDE, figures.binned_bias, summary["tomography"])
    yield gallery("halves", [stacks, biases])
    yield table(tables.tomography(summary))


def _training(evaluation: Evaluation) -> Iterator[Html]:
    model, band = evaluation.model, evaluation.magnitude_band
    if not model.manifest.get("n_train"):
        return
    try:
        sample = model.gate_sample()
    except (OSError, StreampzError) as error:
        yield tag("p", f"The training set is not shown, because the model's gate sample cannot be read: {error}")
        return
    if sample is None:
        yield tag("p", "The training set is not shown, because the model's .gate file does not lie beside it.")
        return
    catalogue = comparison.ColourMagnitude.of("catalogue", evaluation.galaxies, band)
    spectra = comparison.ColourMagnitude.of("training set", replace(sample.galaxies(model.bands), weight=None), band)
    colour = " - ".join(comparison.colour_bands(model.bands, band))
    if not (len(catalogue.colour) and len(spectra.colour)):
        yield tag("p", f"No galaxy has both {band} and {colour} to compare; choose another --magnitude-band.")
        return
    yield tag("p", comparison.sentence(catalogue, spectra, band, colour))
    contours = "Both, with the training set's 68% and 95%"
    plots = [
        figure("Magnitude", SQUARE, comparison.histograms, catalogue, spectra, "magnitude", band),
        figure("Colour", SQUARE, comparison.histograms, catalogue, spectra, "colour", colour),
        figure(contours, SQUARE, comparison.colour_magnitude, catalogue, spectra, (band, colour)),
    ]
    yield gallery("thirds", plots)


def _scores(evaluation: Evaluation) -> Iterator[Html]:
    yield tag(
        "p",
        "CDE loss (lower is better) and the mean log-likelihood (higher) judge the whole PDF. PIT KS and the share of "
        "true redshifts in the 68% and 95% intervals judge its width. The other columns "
        "describe the error of z_mode. The best in each column is bold.",
    )
    yield table(tables.scores(evaluation.summary), evaluation.method)
    if len(evaluation.trials) > len(evaluation.model.members):
        yield tag(
            "p",
            "The members come first. bmc and bma are Bayesian model combination and averaging, "
            "hb is hierarchical Bayes, and wa marks the weighted averages.",
        )
    yield table(tables.paper(evaluation.summary), evaluation.method)
    yield tag(
        "p",
        "The second table follows Carrasco Kind & Brunner (2014). Lower is better throughout. "
        "The I-score averages the other nine as standard scores, so it only ranks these methods among themselves.",
    )


def _members(evaluation: Evaluation) -> Iterator[Html]:
    limits = figures.redshift_range(evaluation)
    members = {name: evaluation.trials[name].outcomes for name in evaluation.model.members}
    if list(members) == [evaluation.method]:
        return
    yield tag("p", "Each member's own estimate against the true redshift.")
    yield gallery("quarters", (figure(name, MEMBER, figures.against_truth, members[name], limits) for name in members))


def _calibration(evaluation: Evaluation) -> Iterator[Html]:
    summary = evaluation.summary
    yield tag(
        "p",
        "The intervals of calibrated PDFs hold their share of the true redshifts in every bin, within the green bands. "
        "Such PDFs also stack to the true N(z) and have a flat PIT. "
        "A hump in the PIT means that they are too wide, a trough too narrow, and a slope biased.",
    )
    chosen, axes = summary["methods"][evaluation.method], tables.axes(summary)
    plots = [
        *(figure(f"Coverage by {axes[key]}", WIDE, figures.coverage, chosen[key], axes[key]) for key in OBSERVABLE),
        figure("Stacked N(z)", WIDE, figures.stacked, evaluation),
        figure("Probability integral transform (PIT)", WIDE, figures.pit, evaluation),
    ]
    yield gallery("halves", plots)


def _breakdowns(evaluation: Evaluation) -> Iterator[Html]:
    summary = evaluation.summary
    yield tag(
        "p",
        "Judge calibration in bins of magnitude or z_mode. In bins of true redshift even perfect PDFs "
        "lean towards the middle of N(z), so bias, PIT and coverage look worse at both ends.",
    )
    shown = [column for column in tables.SCORES if column.key in ("cde_loss", "nmad", "outlier_rate")]
    for key, axis in tables.axes(summary).items():
        yield tag("h3", f"By {axis}")
        yield legend(figures.lines(evaluation))
        yield gallery(
            "thirds",
            (figure(c.header, TREND, figures.trend, evaluation, key, c.key, (axis, c.header)) for c in shown),
        )
        yield table(tables.breakdown(summary, key, evaluation.method))
        others = [table(tables.breakdown(summary, key, n)) for n in summary["methods"] if n != evaluation.method]
        if others:
            yield tag("details", tag("summary", f"The other methods, by {axis}"), *others)


def _examples(evaluation: Evaluation) -> Iterator[Html]:
    order = np.argsort(evaluation.chosen.p_outlier, kind="stable")
    rows = order[np.unique((np.array(EXAMPLE_RANKS) * len(order)).astype(int))]
    found = evaluation.model.predict(evaluation.galaxies[rows], combine=evaluation.method, members=True)
    yield tag(
        "p",
        "Galaxies at fixed ranks of p_outlier, from safe to doubtful. The dashed line is the truth.",
    )
    yield legend(figures.lines(evaluation))
    captions = (f"{id}: p_outlier {risk:.1%}" for id, risk in zip(found.id, found.p_outlier, strict=True))
    truths = evaluation.chosen.outcomes.z_spec[rows]
    plots = (figure(text, SMALL, figures.example, evaluation, found, k, truths[k]) for k, text in enumerate(captions))
    yield gallery("quarters", plots)


def _weights(evaluation: Evaluation) -> Iterator[Html]:
    model = evaluation.model
    if model.reference is None:
        return
    yield tag(
        "p",
        "A self-organising map sorts galaxies into cells, and each cell can weigh the members in its own way. "
        "The first row shows this catalogue's galaxies in those cells. Every map has its own colour scale.",
    )
    contents = _cell_contents(evaluation).items()
    yield gallery("quarters", (figure(title, MAP, figures.cell_map, values, "BuPu") for title, values in contents))
    names = [name for name in MAPPED if name in model.combinations]
    shown = [name for name in names if name in (evaluation.method, "bmc")]
    yield from (_weight_maps(model, name) for name in shown)
    others = (_weight_maps(model, name) for name in names if name not in shown)
    yield tag("details", tag("summary", "The other combinations' weights"), *others)
    if importance := model.manifest.get("importance"):
        yield gallery("halves", [figure("The forest's features, out of bag", WIDE, figures.importance, importance)])


def _cell_contents(evaluation: Evaluation) -> dict[str, np.ndarray]:
    cell, outcomes = evaluation.chosen.cell, evaluation.chosen.outcomes
    weight = weighted.or_ones(outcomes.weight, len(cell))

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, np.nan_to_num(values), CELLS).reshape(SIDE, SIDE)

    def mean(values: np.ndarray) -> np.ndarray:
        count = total(weight * np.isfinite(values))
        return total(weight * values) / np.where(count > 0, count, np.nan)

    return {
        "Galaxies": total(np.ones(len(cell))),
        f"Mean {evaluation.magnitude_band} magnitude": mean(evaluation.magnitudes),
        "Mean true redshift": mean(outcomes.z_spec),
        "Outlier rate": mean(outcomes.is_outlier),
    }


def _weight_maps(model: Model, combination: str) -> Html:
    weights = model.cell_weights(combination)
    maps = (
        figure(f"{combination}: weight of {member}", MAP, figures.cell_map, weights[..., k], "YlGnBu")
        for k, member in enumerate(model.members)
    )
    return gallery("quarters", maps)


def _outliers(evaluation: Evaluation) -> Iterator[Html]:
    summary = evaluation.summary
    yield tag("p", tables.outlier_sentence(summary))
    reliability = figure("Reliability of p_outlier", WIDE, figures.reliability, summary["outliers"]["reliability"])
    yield gallery("halves", [reliability, figure("Outliers left after a cut", WIDE, figures.purity, evaluation)])
    yield table(tables.cuts(summary))
