"""The last step of training: what a model keeps of its galaxies, its manifest, and its file."""

from dataclasses import replace
from typing import Any

import numpy as np

from streampz.fields import NULL_RECORD
from streampz.kernels.buffers import Array
from streampz.model.cells import CELLS
from streampz.model.classifier import OUTSIDE_TRAINING
from streampz.model.contents import Contents
from streampz.model.ensemble import Combination, Ensemble
from streampz.model.locus import FEWEST
from streampz.model.model import BLOCK, Model
from streampz.model.provenance import GateSample, Provenance, Reference, signatures
from streampz.model.storage.artifact import digest, encode_gate_sample, encode_model
from streampz.nz.footing import measure_clustering
from streampz.photometry import Galaxies
from streampz.training.assembly import Calibrated
from streampz.training.examples import Examples
from streampz.training.locus import fit_locus
from streampz.training.sample import TrainingSet

MOST_EXPECTED = 20_000


def seal_model(
    sample: TrainingSet,
    ensemble: Ensemble,
    calibrated: dict[str, Calibrated],
    manifest: dict[str, Any],
    spectra: Galaxies | None,
    target: Galaxies | None,
) -> Model:
    default = min(sample.preset.candidates, key=lambda name: calibrated[name].scores["cde_loss"])
    combinations = {name: own.combination for name, own in calibrated.items()}
    observed = sample.validation.examples.take(sample.validation.observed)
    expected = Examples.of(target[:MOST_EXPECTED], sample.survey) if target else observed
    reference = _reference(sample, ensemble, combinations[default], expected, is_real=bool(target or sample.n_real))
    real = spectra if sample.n_real else None
    manifest = manifest | {
        "default_combination": default,
        "n_train": sample.n_real,
        "simulated_share": round(float(1 - sample.weight[: sample.n_real].sum() / sample.weight.sum()), 4),
        "oob": {name: own.scores for name, own in calibrated.items() if real},
        "n_tuning": len(spectra or ()) if sample.simulator and not real else 0,
        "offsets": _by_band(sample, sample.findings.offsets),
    }
    if target:
        covered = 1 - reference.outside_share if real else 0.0
        manifest["target"] = {
            "rows": len(target),
            "error_ratios": _by_band(sample, sample.findings.depths),
            "covered": round(covered, 4),
        }
    provenance = Provenance(reference, signatures(real.photometry) if real else None)
    stored = encode_model(Contents(manifest, sample.bands.names, ensemble, combinations, default, provenance))
    if real is None:
        return Model(stored)
    kept = slice(len(pdfs := calibrated[default].gate_pdfs))
    flux, err, z = observed.take(kept)
    gate = GateSample(
        np.where(np.isfinite(err), flux, np.nan),
        err,
        z,
        pdfs,
        digest(stored),
        sample.weight[kept],
        signatures(real.photometry[kept]),
    )
    sealed = encode_gate_sample(gate)
    return Model(stored, beside=lambda: sealed)


def _reference(
    sample: TrainingSet, ensemble: Ensemble, combination: Combination, expected: Examples, is_real: bool
) -> Reference:
    """Offsets are measured from real galaxies only: against simulated ones they would be the simulator's."""
    results, pdfs = NULL_RECORD.repeat(len(expected.z)), np.empty((BLOCK, sample.grid.points), np.float32)
    for start in range(0, len(results), BLOCK):
        rows = slice(start, start + BLOCK)
        inputs = sample.survey.inputs(*expected.take(rows).photometry)
        ensemble.estimate(inputs, combination, results[rows], pdfs[: len(inputs.flags)])
    results = results[results["cell"] >= 0]
    reference = Reference(
        occupancy=np.bincount(results["cell"], minlength=CELLS) / len(results),
        outside_share=float(np.mean(results["flags"] & OUTSIDE_TRAINING > 0)),
        mean_p_outlier=float(results["p_outlier"].mean()),
    )
    if is_real and len(results) >= FEWEST:
        attributes, bands = sample.survey.as_measured(*expected.photometry).attributes, sample.bands
        reference = replace(reference, locus=fit_locus(attributes, bands.order, bands.reference, sample.rng("locus")))
    if sample.n_real:
        cells, _ = ensemble.locate(sample.validation.inputs.take(sample.validation.observed))
        spectra = np.bincount(cells, minlength=CELLS) * (sample.n_real / len(cells))
        clustering = measure_clustering(sample.examples.z[: sample.n_real])
        reference = replace(reference, spectra=spectra, clustering=clustering)
    return reference


def _by_band(sample: TrainingSet, values: Array | None) -> dict[str, float]:
    return {} if values is None else dict(zip(sample.bands.names, values.astype(float).round(4).tolist(), strict=True))
