"""Draw the manual's pictures from the saved results of `accuracy` and `speed`."""

import json

from matplotlib import style
from matplotlib.figure import Figure

from benchmarks import common
from benchmarks.common import Row
from streampz.evaluation.figures import STYLE

LABELS = {"streampz": "streampz", "smoothed forest": "scikit-learn forest"}  # The others are RAIL's.
OURS, PALE, THEIRS, RULES = "#0b62ad", "#7fb2dd", "#9aa5af", "#e8ecf0"
TARGETED = ", with a target"
CASES = {
    "deep2 to vvds": "Other sky\nDEEP2 to VVDS",
    "vvds to deep2": "Other sky\nVVDS to DEEP2",
    "cosmos i < 22.5 to i > 23": "Fainter\nCOSMOS, i < 22.5 to i > 23",
}


def saved(benchmark: str, metric: str) -> list[Row]:
    path = common.RESULTS / f"{benchmark}.json"
    if not path.exists():
        raise SystemExit(f"{path} is missing; run python -m benchmarks {benchmark}")
    return [row for row in json.loads(path.read_text())["rows"] if row.get("metric") == metric]


def label(estimator: str) -> str:
    return LABELS.get(estimator, f"RAIL {estimator}")


def other_sky() -> Figure:
    losses = {(row["case"], row["estimator"]): row["value"] for row in saved("accuracy", "cde_loss") if "case" in row}
    figure = Figure((9, 2.9), layout="constrained")
    for axes, (case, title) in zip(figure.subplots(1, len(CASES), sharey=True), CASES.items(), strict=True):
        bars = {"streampz with --target": losses[case + TARGETED, "streampz"]}
        bars |= {label(estimator): loss for (own, estimator), loss in losses.items() if own == case}
        colours = [OURS, PALE] + [THEIRS] * (len(bars) - 2)
        lengths = [-loss for loss in bars.values()]  # so that a longer bar is a better one
        axes.bar_label(axes.barh(list(bars), lengths, color=colours), [f"{-own:.1f}" for own in lengths], padding=3)
        axes.set_title(title, loc="left", fontsize=10.5)
        axes.set(xlim=(min(*lengths, 0) * 2, max(lengths) * 1.25), xticks=[], ylim=(len(bars) - 0.4, -0.6))
        axes.spines["bottom"].set_visible(False)
    figure.supxlabel("CDE loss on galaxies unlike the training set; more negative is better", fontsize=10.5)
    return figure


def accuracy_and_speed() -> Figure:
    """Each estimator's rate is that of the input size that suits it best."""
    by_rate = sorted(saved("speed", "rate"), key=lambda row: row["value"])
    losses, rates = (
        {row["estimator"]: row["value"] for row in rows if row.get("survey") == "dc2"}
        for rows in (saved("accuracy", "cde_loss"), by_rate)
    )
    del losses["forest"]  # Unsmoothed it is hardly faster, and far less accurate.
    figure = Figure((7.2, 4), layout="constrained")
    axes = figure.subplots()
    for name, loss in losses.items():
        ours = name == "streampz"
        colour, point = OURS if ours else "#55626e", (rates[name], loss)
        axes.scatter(*point, s=130 if ours else 45, color=colour, zorder=2)
        text = {"ha": "center", "color": colour, "weight": "bold" if ours else "normal"}
        axes.annotate(label(name), point, (0, 9), textcoords="offset points", **text)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(0.12)
    axes.invert_yaxis()
    axes.grid(color=RULES)
    axes.set(xlabel="galaxies per CPU second (faster →)", ylabel="CDE loss (more accurate →)")
    axes.set_title("Redshift PDFs of simulated LSST galaxies (DC2)", loc="left")
    return figure


if __name__ == "__main__":
    with style.context(STYLE | {"font.size": 10.5}):
        for draw in other_sky, accuracy_and_speed:
            path = common.ROOT / "docs" / f"{draw.__name__.replace('_', '-')}.svg"
            draw().savefig(path, metadata={"Date": None})
            print(f"wrote {path}")
