"""An evaluation's summary as tables and sentences, for the terminal and for the report."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from streampz.convention import name_offsets

Summary = Mapping[str, Any]


class Column(NamedTuple):
    key: str
    header: str
    format: str
    badness: Callable[[float], float] = float  # the best value has the least

    def shown(self, values: Summary) -> str:
        return "-" if values[self.key] is None else format(values[self.key], self.format)


class Table(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[str]]  # each starts with its label
    best: frozenset[tuple[int, int]] = frozenset()  # (row, column)


SCORES = (
    Column("cde_loss", "CDE loss", ".3f"),
    Column("log_likelihood", "log L", ".3f", lambda value: -value),
    Column("pit_ks", "PIT KS", ".3f"),
    Column("coverage68", "in 68%", ".1%", lambda value: abs(value - 0.68)),
    Column("coverage95", "in 95%", ".1%", lambda value: abs(value - 0.95)),
    Column("bias", "median dz", "+.4f", abs),
    Column("nmad", "NMAD", ".4f"),
    Column("outlier_rate", "out 0.1", ".2%"),
    Column("outlier_rate_15", "out 0.15", ".2%"),
)
MEAN, SIGMA = Column("mean_abs", "mean", ".4f"), Column("sigma_abs", "sigma", ".4f")
OUT = Column("out_0.1", "out 0.1", ".4f")
PAPER = (
    MEAN,
    Column("median_abs", "median", ".4f"),
    SIGMA,
    Column("sigma_68", "sigma 68", ".4f"),
    Column("sigma_mad", "MAD", ".4f"),
    Column("ks", "KS", ".4f"),
    OUT,
    Column("out_2sigma", "out 2sd", ".4f"),
    Column("out_3sigma", "out 3sd", ".4f"),
    Column("i_score", "I-score", "+.3f"),
)
COUNT = Column("n", "galaxies", ",")
TOMOGRAPHY = (
    COUNT,
    Column("true_mean", "true", ".4f"),
    Column("z_mean", "stacked", ".4f"),
    Column("z_mean_err", "stated error", ".4f"),
    Column("bias", "bias / (1 + z)", "+.4f"),
    Column("bias_se", "its error", ".4f"),
    Column("requirement", "requirement", "s"),
)
TEXT_WIDTH = 100
NOTES = {
    "no_redshift": "left out for want of a true redshift",
    "not_sampled": "left out of the random sample (raise --max-galaxies to score them)",
    "star_or_quasar": "left out because they are labelled as stars or quasars",
    "placeholder": "left out because their redshift is a placeholder, such as 0, 9.99 or one value repeated",
    "no_weight": "left out because their weight is 0",
    "no_estimate": "left out because the model gave no estimate",
    "off_grid": "scored with a true redshift off the model's grid, where every PDF is zero",
    "outside_training": "flagged as outside the training set",
    "seen_in_training": "in the model's training set, which makes these scores too good: use a held-out catalogue",
}


def headline(summary: Summary) -> str:
    counts = summary["counts"]
    galaxies = "galaxies, by their weights" if summary["weighted"] else "galaxies"
    return f"Model {summary['model'][:12]}, scored on {counts['scored']:,} of {counts['rows']:,} {galaxies}."


def notes(summary: Summary) -> dict[str, str]:
    counts = summary["counts"]
    counted = {key: f"{counts[key]:,} {text}." for key, text in NOTES.items() if counts[key]}
    return counted | name_offsets(summary["offsets"])


def outlier_sentence(summary: Summary) -> str:
    found = summary["outliers"]
    text = f"{found['rate']:.2%} are outliers, and p_outlier predicts {found['mean_p_outlier']:.2%}."
    if found["auc"] is None:
        return text
    return f"{text} It ranks them with an AUC of {found['auc']:.3f}; z_conf has {found['auc_z_conf']:.3f}."


def with_error(column: Column, scores: Summary) -> tuple[str, str]:
    """A score and its standard error, to the same digits."""
    return column.shown(scores), format(scores["errors"][column.key], column.format.lstrip("+"))


def scores(summary: Summary) -> Table:
    return _table("Every member and combination", "method", list(summary["methods"].items()), SCORES, compete=True)


def paper(summary: Summary) -> Table:
    rows = [(name, found | found["paper"]) for name, found in summary["methods"].items()]
    return _table("The paper's metrics, of |z_mean - z| / (1 + z)", "method", rows, PAPER, compete=True)


def axes(summary: Summary) -> dict[str, str]:
    """Each breakdown's key, and the quantity that it bins."""
    return {
        "by_magnitude": f"{summary['magnitude_band']} magnitude",
        "by_z_spec": "true redshift",
        "by_z_mode": "z_mode",
    }


def breakdown(summary: Summary, key: str, method: str) -> Table:
    rows = [(_span(found), found) for found in summary["methods"][method][key]]
    return _table(f"{method}, by {axes(summary)[key]}", "bin", rows, (COUNT, *SCORES))


def tomography(summary: Summary) -> Table:
    rows = [(_span(found), found) for found in summary["tomography"]]
    return _table(f"{summary['method']}: each tomographic bin's mean redshift", "z_mode", rows, TOMOGRAPHY)


def _span(found: Summary) -> str:
    return "none" if found["low"] is None else f"{found['low']:g} to {found['high']:g}"


def cuts(summary: Summary) -> Table:
    signs = {"p_outlier": "<=", "z_conf": ">="}
    rows = [(f"{cut['by']} {signs[cut['by']]} {cut['threshold']:.3g}", cut) for cut in summary["outliers"]["cuts"]]
    columns = (Column("kept", "kept", ".0%"), COUNT, MEAN, SIGMA, OUT, Column("out_0.05", "out 0.05", ".4f"))
    return _table(f"{summary['method']}: |z_mode - z| / (1 + z) after a cut", "keep", rows, columns)


def _table(
    title: str, label: str, rows: Sequence[tuple[str, Summary]], columns: Sequence[Column], compete: bool = False
) -> Table:
    """If the rows `compete`, those that show the best value of a column are marked."""
    cells = [[name, *(column.shown(values) for column in columns)] for name, values in rows]
    best = set()
    for j, column in enumerate(columns if compete and len(rows) > 1 else (), start=1):
        winner = min((values for _, values in rows), key=lambda values: column.badness(values[column.key]))
        best |= {(i, j) for i, row in enumerate(cells) if row[j] == column.shown(winner)}
    return Table(title, [label, *(column.header for column in columns)], cells, frozenset(best))


def overview(summary: Summary, emphasise: Callable[[str], str] = str) -> str:
    """The verdict and the main tables as text, in columns that are never cut short, however narrow the terminal."""
    by_bin = (breakdown(summary, key, summary["method"]) for key in axes(summary))
    shown = (_chosen(summary), tomography(summary), *by_bin, scores(summary), paper(summary), cuts(summary))
    tables = (_text(table, emphasise) for table in shown)
    return "\n\n".join([_verdict(summary, emphasise), *tables, outlier_sentence(summary)])


def _verdict(summary: Summary, emphasise: Callable[[str], str]) -> str:
    lines = [emphasise("Verdict")]
    for finding in summary["verdict"]:
        label = f"{finding['status']:9}"
        text = f"{finding['claim']} {finding['evidence']}"
        lines += textwrap.wrap(text, TEXT_WIDTH, initial_indent=label, subsequent_indent=" " * len(label))
    return "\n".join(lines)


def _chosen(summary: Summary) -> Table:
    found = summary["methods"][summary["method"]]
    values, errors = zip(*(with_error(column, found) for column in SCORES), strict=True)
    headers = ["", *(column.header for column in SCORES)]
    return Table(f"The scores of {summary['method']}", headers, [["value", *values], ["error", *errors]])


def _text(table: Table, emphasise: Callable[[str], str]) -> str:
    widths = [max(map(len, column)) for column in zip(table.headers, *table.rows, strict=True)]
    lines = [emphasise(table.title)]
    for i, row in enumerate([table.headers, *table.rows], start=-1):
        cells = [cell.rjust(widths[j]) if j else cell.ljust(widths[j]) for j, cell in enumerate(row)]
        lines.append("  ".join(emphasise(cell) if (i, j) in table.best else cell for j, cell in enumerate(cells)))
    return "\n".join(lines)
