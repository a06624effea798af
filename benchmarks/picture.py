"""Draw the README's picture, accuracy against speed, from the saved results of `accuracy` and `speed`."""

import json
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

from benchmarks import common
from streampz.evaluation.figures import STYLE

SURVEY = "dc2"
LABELS = {"streampz": "streampz", "smoothed forest": "scikit-learn forest"}  # The others are RAIL's.
PICTURE = common.ROOT / "docs" / "accuracy-and-speed.svg"


def best(benchmark: str, metric: str) -> dict[str, float]:
    """Each estimator's highest value: for rates, that of the input size that suits it best."""
    path = common.RESULTS / f"{benchmark}.json"
    if not path.exists():
        raise SystemExit(f"{path} is missing; run python -m benchmarks {benchmark}")
    rows = [r for r in json.loads(path.read_text())["rows"] if (r.get("survey"), r.get("metric")) == (SURVEY, metric)]
    return {r["estimator"]: r["value"] for r in sorted(rows, key=lambda r: r["value"])}


def draw(path: Path = PICTURE) -> None:
    losses, rates = best("accuracy", "cde_loss"), best("speed", "rate")
    del losses["forest"]  # Unsmoothed it is hardly faster, and far less accurate.
    with style.context(STYLE | {"font.size": 10.5}):
        figure = Figure((7.2, 4), layout="constrained")
        axes = figure.subplots()
        for name, loss in losses.items():
            ours = name == "streampz"
            colour, point = "#0b62ad" if ours else "#55626e", (rates[name], loss)
            axes.scatter(*point, s=130 if ours else 45, color=colour, zorder=2)
            text = {"ha": "center", "color": colour, "weight": "bold" if ours else "normal"}
            axes.annotate(LABELS.get(name, f"RAIL {name}"), point, (0, 9), textcoords="offset points", **text)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.margins(0.12)
        axes.invert_yaxis()
        axes.grid(color="#e8ecf0")
        axes.set(xlabel="galaxies per CPU second (faster →)", ylabel="CDE loss (more accurate →)")
        axes.set_title("Redshift PDFs of simulated LSST galaxies (DC2)", loc="left")
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    draw()
    print(f"wrote {PICTURE}")
