"""What an evaluation found, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from streampz.evaluation import weighted
from streampz.evaluation.breakdown import Bin
from streampz.evaluation.calibration import Calibration, Share
from streampz.evaluation.metrics import Outcomes
from streampz.evaluation.tomography import REQUIREMENT
from streampz.kernels.buffers import Array

Status = Literal["fail", "caution", "pass"]

WORST_FIRST = ("fail", "caution", "pass")
FAULTS: dict[str, tuple[Status, str]] = {
    "narrow": ("fail", "are overconfident"),
    "low": ("fail", "lie too low"),
    "high": ("fail", "lie too high"),
    "wide": ("caution", "are wider than they need be"),
}
FEWEST_TO_PASS = 300  # with fewer galaxies, a coverage of 60% could pass for 68%
MOST_OUTSIDE = 0.1  # the share outside the training set that goes without comment
MOST_SEEN = 0.01  # a smaller share of training galaxies barely changes the scores
OUTLIER_TOLERANCE = 0.5  # of the predicted rate


class Finding(NamedTuple):
    status: Status
    claim: str
    evidence: str


def worst_first(*findings: Finding) -> list[dict[str, str]]:
    return [finding._asdict() for finding in sorted(findings, key=lambda one: WORST_FIRST.index(one.status))]


def on_calibration(outcomes: Outcomes, binned: Mapping[str, Sequence[Bin]]) -> list[Finding]:
    """`binned` has the bins of each quantity, under its name. A fault of the whole does not hide those of parts."""
    whole = Calibration.of(outcomes)
    findings = [_fault(whole.fault, "overall", _shares(whole, whole.fault))] if whole.fault else []
    for quantity, bins in binned.items():
        findings += _in_parts(outcomes, quantity, bins) if len(bins) > 1 else ()
    if findings:
        return findings
    if whole.galaxies < FEWEST_TO_PASS:
        return [Finding("caution", "There are too few galaxies to judge calibration.", _shares(whole))]
    claim = f"The PDFs are calibrated, with no fault in any bin of {' or '.join(binned)}."
    return [Finding("pass", claim, _shares(whole))]


def _in_parts(outcomes: Outcomes, quantity: str, bins: Sequence[Bin]) -> Iterator[Finding]:
    found = [Calibration.of(outcomes.select(one.rows)) for one in bins]
    for fault in FAULTS:
        faulty = [k for k, own in enumerate(found) if own.fault == fault]
        if not faulty:
            continue
        rows = np.logical_or.reduce([bins[k].rows for k in faulty])
        places = " and ".join(_range(quantity, bins, run[0], run[-1]) for run in _runs(faulty))
        worst = faulty[np.argmax([found[k].excess(fault) for k in faulty])]
        lead = "There" if len(faulty) == 1 else f"At worst, for {_range(quantity, bins, worst, worst)},"
        evidence = f"That is {_share_of(rows, outcomes)} of the galaxies. {_shares(found[worst], fault, f'{lead} the')}"
        yield _fault(fault, f"at {places}", evidence)


def _runs(indices: list[int]) -> list[Array]:
    return np.split(np.array(indices), np.flatnonzero(np.diff(indices) > 1) + 1)


def _range(quantity: str, bins: Sequence[Bin], first: int, last: int) -> str:
    """The bins from `first` to `last`, as in 24 < i < 25. A range that reaches an end is open there."""
    low, high, has_end = bins[first].low, bins[last].high, last == len(bins) - 1
    if first == 0:
        return f"every {quantity}" if has_end else f"{quantity} < {high:g}"
    return f"{quantity} > {low:g}" if has_end else f"{low:g} < {quantity} < {high:g}"


def _fault(fault: str, place: str, evidence: str) -> Finding:
    status, words = FAULTS[fault]
    return Finding(status, f"The PDFs {words} {place}.", evidence)


def _shares(found: Calibration, fault: str | None = None, the: str = "The") -> str:
    if fault in ("low", "high"):
        return f"{the} true redshift is above the median for {found.above_median:.0%}, where it should be for half."
    return f"{the} 68% and 95% intervals hold {found.coverage68:.0%} and {found.coverage95:.0%} of the true redshifts."


def _share_of(rows: Array, outcomes: Outcomes) -> str:
    share = weighted.mean(rows, outcomes.weight)
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def on_tomography(bins: Sequence[Mapping[str, Any]]) -> Finding:
    if not bins:
        return Finding("caution", "No galaxy lies in the tomographic bins.", "Choose other edges.")
    judged = [one["requirement"] for one in bins]
    worst = max(bins, key=lambda one: (one["requirement"] == "missed", abs(one["bias"])))
    explained = sum(abs(one["z_mean"] - one["true_mean"]) <= 2 * one["z_mean_err"] for one in bins)
    evidence = (
        f"At worst, for {worst['low']:g} < z_mode < {worst['high']:g}, it is off by {worst['bias']:+.4f} (1 + z). "
        f"The true mean is within two stated errors in {explained} of {len(bins)} bins."
    )
    requirement = f"Rubin's requirement of {REQUIREMENT} (1 + z)"
    if missed := judged.count("missed"):
        return Finding("fail", f"The mean redshift misses {requirement} in {missed} of {len(bins)} bins.", evidence)
    if undecided := judged.count("undecided"):
        claim = (
            f"These galaxies cannot tell if the mean redshift meets {requirement} in {undecided} of {len(bins)} bins."
        )
        return Finding("caution", claim, evidence)
    return Finding("pass", f"Every bin's mean redshift meets {requirement}.", evidence)


def on_outliers(outcomes: Outcomes, p_outlier: Array) -> Finding:
    observed, predicted = (weighted.mean(values, outcomes.weight) for values in (outcomes.is_outlier, p_outlier))
    count = weighted.effective_count(outcomes.weight, len(p_outlier))
    evidence = f"It predicts {predicted:.2%}, and {observed:.2%} are off by more than 0.1 (1 + z)."
    if count * max(observed, predicted) < weighted.FEWEST:
        return Finding("caution", "There are too few outliers to judge p_outlier.", evidence)
    departure = Share(predicted, OUTLIER_TOLERANCE * predicted).departure(observed, count)
    if departure > 0:
        return Finding("fail", "p_outlier expects too few outliers.", evidence)
    if departure < 0:
        return Finding("caution", "p_outlier expects too many outliers.", evidence)
    return Finding("pass", "p_outlier expects about as many outliers as there are.", evidence)


def on_training(counts: Mapping[str, int]) -> Iterator[Finding]:
    if seen := counts["seen_in_training"]:
        evidence = f"The model was trained on {seen:,} of these galaxies. Use a held-out catalogue."
        yield Finding(
            "fail" if seen > MOST_SEEN * counts["scored"] else "caution", "These scores are too good.", evidence
        )
    if (outside := counts["outside_training"] / counts["scored"]) > MOST_OUTSIDE:
        evidence = "Their PDFs rest on simulation or extrapolation."
        yield Finding("caution", f"{outside:.0%} of the galaxies are outside the training set.", evidence)
