"""Is a candidate worse than a channel's current model, on galaxies that neither learnt from?"""

from collections.abc import Iterable

import numpy as np

from streampz.evaluation import weighted
from streampz.evaluation.metrics import Outcomes, uniform_ks
from streampz.model import Model
from streampz.photometry import Galaxies
from streampz.registry.verdict import Check, Verdict
from streampz.registry.witnesses import Witnesses, from_gate_samples, from_holdout

MIN_GALAXIES = 200
RESAMPLES = 200
STANDARD_ERRORS = 3
# Another seed moves the scores about this much, which is noise too, and does not shrink
# as the holdout grows.
SEED_CDE_SHARE, SEED_PIT_KS, SEED_OUTLIER_RATE = 0.01, 0.01, 0.002
# What a model gains on its own sky by learning the walls and voids, which no model for
# other sky can match.
WALLS_CDE_SHARE, WALLS_PIT_KS = 0.2, 0.05
NAMES = "CDE loss", "PIT KS", "outlier rate"


def judge(current: Model, candidate: Model, holdout: Galaxies | None = None) -> Verdict:
    """Score both models on `holdout` or, without one, on their gate samples."""
    if candidate.bands != current.bands:
        objection = f"its bands are {','.join(candidate.bands)}, not {','.join(current.bands)}"
        return Verdict(objections=(objection,))
    forgets_walls = _follows_nz(current) and not _follows_nz(candidate)
    most = 0
    for witnesses in _choices(current, candidate, holdout):
        old, old_fair = witnesses.outcomes(current)
        new, new_fair = witnesses.outcomes(candidate)
        fair = old_fair & new_fair
        most = max(most, int(fair.sum()))
        if most >= MIN_GALAXIES:
            checks = compare(old.select(fair), new.select(fair), forgets_walls)
            objections = tuple(f"its {check.name} is worse" for check in checks if check.worse)
            source = witnesses.source
            if forgets_walls:
                source += ", allowing for the current model's follow_nz"
            return Verdict(objections=objections, galaxies=most, source=source, checks=checks)
    objection = (
        f"a comparison needs {MIN_GALAXIES} galaxies with redshifts that neither model learnt from, "
        f"but there are {most} (keep each model's .gate file beside it, or give others with --holdout)"
    )
    return Verdict(objections=(objection,))


def _choices(current: Model, candidate: Model, holdout: Galaxies | None) -> Iterable[Witnesses]:
    if holdout is None:
        return from_gate_samples(current, candidate)
    return [from_holdout(holdout, candidate)]


def compare(
    current: Outcomes,
    candidate: Outcomes,
    forgets_walls: bool = False,
) -> tuple[Check, ...]:
    """Both models' scores on the same galaxies. A paired bootstrap gives the noise."""
    count, rng = len(current.z_spec), np.random.default_rng(0)
    resamples = (rng.integers(count, size=count) for _ in range(RESAMPLES))
    changes = [_scores(candidate.select(rows)) - _scores(current.select(rows)) for rows in resamples]
    old, new = _scores(current), _scores(candidate)
    cde_share = WALLS_CDE_SHARE if forgets_walls else SEED_CDE_SHARE
    pit_ks = WALLS_PIT_KS if forgets_walls else SEED_PIT_KS
    least = [cde_share * abs(old[0]), pit_ks, SEED_OUTLIER_RATE]
    allowed = np.maximum(STANDARD_ERRORS * np.std(changes, axis=0), least)
    return tuple(
        Check(name=name, current=before, candidate=after, allowance=allowance)
        for name, before, after, allowance in zip(NAMES, old, new, allowed, strict=True)
    )


def _scores(outcomes: Outcomes) -> np.ndarray:
    """In the order of NAMES."""
    weight = outcomes.weight
    loss = weighted.mean(outcomes.cde_loss, weight)
    outlier_rate = weighted.mean(outcomes.is_outlier, weight)
    return np.array([loss, uniform_ks(outcomes.pit, weight), outlier_rate])


def _follows_nz(model: Model) -> bool:
    """Whether it learnt the walls and voids of its spectra, as the paper's method does too."""
    manifest = model.manifest
    recipe = manifest["recipe"]
    keeps_walls = recipe.get("follow_nz") or recipe.get("preset") == "paper"
    return bool(manifest["n_train"] and keeps_walls)
