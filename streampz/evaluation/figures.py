"""The report's plots. Each draws on one set of axes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import PercentFormatter

from streampz.estimates import Estimates
from streampz.evaluation import weighted
from streampz.evaluation.calibration import IN_68, IN_95
from streampz.evaluation.evaluator import Evaluation
from streampz.evaluation.metrics import Outcomes
from streampz.evaluation.tomography import REQUIREMENT, Tomography
from streampz.fields import OUTLIER_LIMIT
from streampz.kernels.buffers import Array

INK, SLATE, GREY = "#1b2733", "#8793a0", "#c9d1d9"
ACCENT, BLUE, PALE_GREEN = "#d55e00", "#3a9ad9", "#cdeadf"
MEMBER_COLOURS = ("#009e73", "#e69f00", "#cc79a7", BLUE, ACCENT)  # after Okabe and Ito, for colour-blind eyes
STYLE = {
    "axes.edgecolor": SLATE,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "svg.hashsalt": "streampz",
    "text.parse_math": False,  # Band names are the user's text.
}


def lines(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """The style of each member's line, then of the chosen method's."""
    styles: dict[str, dict[str, Any]] = {
        name: {"color": MEMBER_COLOURS[k % len(MEMBER_COLOURS)], "linewidth": 1.1, "label": name}
        for k, name in enumerate(evaluation.model.members)
        if name != evaluation.method
    }
    return styles | {evaluation.method: {"color": INK, "linewidth": 1.9, "label": evaluation.method}}


def redshift_range(evaluation: Evaluation) -> tuple[float, float]:
    """The part of the grid that holds nearly all the galaxies."""
    grid, outcomes = evaluation.model.grid, evaluation.chosen.outcomes
    top = 1.15 * max(np.percentile(outcomes.z_spec, 99.5), np.percentile(outcomes.z_mode, 99.5))
    return grid.z_min, float(np.clip(top, grid.z[10], grid.z_max))


def against_truth(axes: Axes, outcomes: Outcomes, limits: tuple[float, float]) -> None:
    counts = np.histogram2d(outcomes.z_mode, outcomes.z_spec, bins=110, range=[limits, limits])[0]
    norm = LogNorm(1, max(counts.max(), 2))
    image = axes.imshow(counts, origin="lower", extent=(*limits, *limits), norm=norm, interpolation="none")
    axes.figure.colorbar(image, shrink=0.75, format="%g", label="galaxies").minorticks_off()
    z = np.array(limits)
    for side in (-OUTLIER_LIMIT, OUTLIER_LIMIT):
        axes.plot(z, z + side * (1 + z), color=ACCENT, linewidth=0.7, linestyle="--")
    axes.set(xlim=limits, ylim=limits, xlabel="true redshift", ylabel="z_mode")


def stacked(axes: Axes, evaluation: Evaluation) -> None:
    limits, z_spec = redshift_range(evaluation), evaluation.chosen.outcomes.z_spec
    weight = weighted.or_ones(evaluation.galaxies.weight, len(z_spec))
    axes.stairs(*_density(z_spec, weight, limits), fill=True, color=GREY, label="true")
    for name, style in lines(evaluation).items():
        axes.plot(evaluation.model.grid.z, evaluation.trials[name].stacked, **style)
    axes.set(xlim=limits, ylim=(0, None), xlabel="redshift", ylabel="N(z), normalised")
    axes.legend()


def binned_nz(axes: Axes, tomography: Tomography, grid: Array, limits: tuple[float, float]) -> None:
    """Each bin's stack over the histogram of its true redshifts."""
    for k, (outcomes, stack) in enumerate(zip(tomography.outcomes, tomography.stack, strict=True)):
        if not len(outcomes.z_spec):
            continue
        colour, weight = MEMBER_COLOURS[k % len(MEMBER_COLOURS)], weighted.or_ones(outcomes.weight, len(outcomes.pit))
        axes.stairs(*_density(outcomes.z_spec, weight, limits), fill=True, color=colour, alpha=0.3)
        axes.plot(grid, stack / weight.sum(), color=colour, linewidth=1.4)
    axes.set(xlim=limits, ylim=(0, None), xlabel="redshift", ylabel="N(z), normalised")


def _density(z: Array, weight: Array, limits: tuple[float, float]) -> tuple[Array, Array]:
    return weighted.density(z, weight, int(np.clip(2 * np.sqrt(len(z)), 10, 80)), limits)


def binned_bias(axes: Axes, bins: Sequence[Mapping[str, Any]]) -> None:
    keys = "true_mean", "bias", "bias_se", "z_mean_err"
    z, bias, noise, stated = (np.array([found[key] for found in bins], float) for key in keys)
    axes.axhspan(-REQUIREMENT, REQUIREMENT, color=PALE_GREEN, linewidth=0, label="Rubin's requirement")
    axes.axhline(0, color=GREY, linewidth=1)
    axes.errorbar(z, bias, stated / (1 + z), fmt="none", color="#a9b4bf", linewidth=5, label="stated error")
    axes.errorbar(z, bias, noise, fmt="o", color=INK, markersize=4, linewidth=1.2, label="measured")
    reach = 1.35 * np.abs(axes.get_ylim()).max()
    axes.set(ylim=(-reach, reach), xlabel="true mean redshift", ylabel="(stacked - true) / (1 + z)")
    axes.legend(ncols=3, loc="upper center")


def coverage(axes: Axes, bins: Sequence[Mapping[str, Any]], label: str) -> None:
    bins = [found for found in bins if found["median"] is not None]
    for key, share, colour in ("coverage95", IN_95, BLUE), ("coverage68", IN_68, INK):
        axes.axhspan(share.expected - share.tolerance, share.expected + share.tolerance, color=PALE_GREEN, linewidth=0)
        axes.axhline(share.expected, color=SLATE, linewidth=0.7)
        name = f"in the {share.expected:.0%} interval"
        medians, shares, errors = _points(bins, key)
        axes.errorbar(medians, shares, errors, fmt="o-", color=colour, markersize=4, linewidth=1.2, label=name)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.set(ylim=(max(axes.get_ylim()[0] - 0.08, 0), 1.01), xlabel=label, ylabel="true redshifts")
    axes.legend(ncols=2, loc="lower center")


def _points(bins: Sequence[Mapping[str, Any]], metric: str) -> Array:
    """The bins' medians, their scores and the scores' errors, (3, n_bins)."""
    return np.reshape([(found["median"], found[metric], found["errors"][metric]) for found in bins], (-1, 3)).T


def pit(axes: Axes, evaluation: Evaluation, bins: int = 20) -> None:
    weight = evaluation.galaxies.weight
    noise = 2 * np.sqrt((bins - 1) / weighted.effective_count(weight, len(evaluation.galaxies)))
    axes.axhspan(1 - noise, 1 + noise, color=GREY, linewidth=0, label="calibrated, within 2 sd")
    for name, style in lines(evaluation).items():
        histogram = np.histogram(evaluation.trials[name].outcomes.pit, bins, (0, 1), density=True, weights=weight)
        axes.stairs(*histogram, baseline=None, **style)
    axes.set(xlim=(0, 1), ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.set(xlabel="PIT: the CDF at the true redshift", ylabel="density")
    axes.legend(ncols=3, loc="upper center")


def trend(axes: Axes, evaluation: Evaluation, key: str, metric: str, labels: tuple[str, str]) -> None:
    for name, style in lines(evaluation).items():
        bins = [found for found in evaluation.summary["methods"][name][key] if found["median"] is not None]
        medians, scores, errors = _points(bins, metric)
        axes.errorbar(medians, scores, errors if name == evaluation.method else None, fmt=".-", elinewidth=1, **style)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.locator_params("x", nbins=5)
    if metric == "outlier_rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))


def example(axes: Axes, evaluation: Evaluation, estimates: Estimates, row: int, z_spec: float) -> None:
    z, curves = estimates.grid, {**estimates.members, evaluation.method: estimates.pdf}
    for name, style in lines(evaluation).items():
        axes.plot(z, curves[name][row], **style)
    axes.fill_between(z, estimates.pdf[row], color=INK, alpha=0.08, linewidth=0)
    axes.axvline(z_spec, color=ACCENT, linestyle="--", linewidth=1)
    seen = np.clip([z_spec, *estimates.ppf([0.002, 0.998])[row]], z[0], z[-1])
    margin = 0.3 * np.ptp(seen) + 2 * (z[1] - z[0])
    axes.set(xlim=(max(z[0], seen.min() - margin), min(z[-1], seen.max() + margin)), ylim=(0, None))
    axes.set(xlabel="redshift", ylabel="p(z)")
    axes.locator_params("x", nbins=4)


def cell_map(axes: Axes, values: Array, colours: str, least_span: float = 0.05) -> None:
    """The colours span the map's own range, but never so narrow a one that noise looks like a pattern."""
    low = np.nanmin(values) if np.isfinite(values).any() else 0
    high = np.nanmax(values, initial=low + least_span)
    axes.set(facecolor="#eef1f4", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    image = axes.imshow(values, cmap=colours, vmin=low, vmax=high, interpolation="none")
    bar = axes.figure.colorbar(image, shrink=0.85)
    if (values == low).all():
        bar.ax.set_visible(False)
        axes.text(0.5, 0.5, f"{low:.2f}\nin every cell", ha="center", va="center", transform=axes.transAxes)


def reliability(axes: Axes, bins: Sequence[Mapping[str, float]]) -> None:
    n, predicted, observed = (np.array([found[key] for found in bins]) for key in ("n", "predicted", "observed"))
    # Wilson's interval stays honest in bins with no outliers.
    centre = (observed + 0.5 / n) / (1 + 1 / n)
    half = np.sqrt(observed * (1 - observed) / n + 0.25 / n**2) / (1 + 1 / n)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=2, label="a true probability")
    axes.vlines(predicted, centre - half, centre + half, color=INK, linewidth=1)
    axes.plot(predicted, observed, "o", color=INK, markersize=4, clip_on=False, label="observed, with 68% interval")
    ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
    root = (lambda p: np.sqrt(np.maximum(p, 0)), np.square)
    axes.set_xscale("function", functions=root)
    axes.set_yscale("function", functions=root)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{100 * tick:g}" for tick in ticks])
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="p_outlier (%)", ylabel="outliers (%)")
    axes.legend(loc="lower right")


def purity(axes: Axes, evaluation: Evaluation) -> None:
    trial = evaluation.chosen
    weight, shown = weighted.or_ones(trial.outcomes.weight, len(trial.z_conf)), np.linspace(0.2, 1, 161)
    for name, risk, colour in (("z_conf", -trial.z_conf, BLUE), ("p_outlier", trial.p_outlier, INK)):
        order = np.argsort(risk, kind="stable")
        left = np.cumsum((weight * trial.outcomes.is_outlier)[order]) / np.cumsum(weight[order])
        axes.plot(shown, np.interp(shown, weighted.shares(weight, order), left), color=colour, label=f"best by {name}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlim=(0.2, 1), ylim=(0, None), xlabel="galaxies kept", ylabel="outliers among them")
    axes.legend(loc="upper left")


def importance(axes: Axes, values: Mapping[str, float], most: int = 12) -> None:
    names = sorted(values, key=values.__getitem__)[-most:]
    axes.barh(names, [values[name] for name in names], color=MEMBER_COLOURS[0])
    axes.set(xlabel="importance")
