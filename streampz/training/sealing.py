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
    is_real = bool(target or sample.n_real)
    reference = _reference(sample, ensemble, combinations[default], expected, is_real)
    learnt = spectra if sample.n_real else None  # a handful of spectra only tuned the simulator
    real_share = sample.weight[: sample.n_real].sum() / sample.weight.sum()
    manifest = manifest | {
        "default_combination": default,
        "n_train": sample.n_real,
        "simulated_share": round(float(1 - real_share), 4),
        "oob": {name: own.scores for name, own in calibrated.items()} if learnt else {},
        "n_tuning": len(spectra) if spectra and not learnt else 0,
        "offsets": _by_band(sample, sample.findings.offsets),
    }
    if target:
        manifest["target"] = {
            "rows": len(target),
            "error_ratios": _by_band(sample, sample.findings.depths),
            "covered": round(1 - reference.outside_share, 4) if learnt else 0.0,
        }
    provenance = Provenance(reference, signatures(learnt.photometry) if learnt else None)
    contents = Contents(manifest, sample.bands.names, ensemble, combinations, default, provenance)
    stored = encode_model(contents)
    if learnt is None:
        return Model(stored)
    gate_sample = _gate_sample(sample, learnt, calibrated[default].gate_pdfs, digest(stored))
    sealed = encode_gate_sample(gate_sample)
    return Model(stored, beside=lambda: sealed)


def _gate_sample(sample: TrainingSet, spectra: Galaxies, pdfs: Array, model: str) -> GateSample:
    """The first validation galaxies, whose out-of-bag `pdfs` these are."""
    rows = slice(len(pdfs))
    flux, err, z = sample.validation.examples.take(rows)
    return GateSample(
        flux_njy=np.where(np.isfinite(err), flux, np.nan),
        err_njy=err,
        z_spec=z,
        pdf=pdfs,
        model=model,
        weight=sample.weight[rows],
        seen_as=signatures(spectra.photometry[rows]),
    )


def _reference(
    sample: TrainingSet,
    ensemble: Ensemble,
    combination: Combination,
    expected: Examples,
    is_real: bool,
) -> Reference:
    """What the model says of the galaxies that it expects, so that drift can be seen.

    Only real galaxies give a locus: offsets from simulated ones would be the simulator's.
    """
    results = NULL_RECORD.repeat(len(expected.z))
    pdfs = np.empty((BLOCK, sample.grid.points), np.float32)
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
        attributes = sample.survey.as_measured(*expected.photometry).attributes
        locus = fit_locus(attributes, sample.bands.order, sample.bands.reference, sample.rng("locus"))
        reference = replace(reference, locus=locus)
    if sample.n_real:
        cells, _ = ensemble.locate(sample.validation.observed_inputs)
        spectra = np.bincount(cells, minlength=CELLS) * (sample.n_real / len(cells))
        clustering = measure_clustering(sample.examples.z[: sample.n_real])
        reference = replace(reference, spectra=spectra, clustering=clustering)
    return reference


def _by_band(sample: TrainingSet, values: Array | None) -> dict[str, float]:
    if values is None:
        return {}
    return dict(zip(sample.bands.names, values.astype(float).round(4).tolist(), strict=True))
