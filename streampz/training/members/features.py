"""The features that members learn from.

Each is a named, linear combination of a galaxy's attributes.
"""

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.dense import Projection
from streampz.model.inputs import LOG_ERROR, MAGNITUDE, MISSING
from streampz.training.sample import TrainingSet

Features = dict[str, Array]  # each one's coefficients on the flat attributes, (3 * n_bands,)

ERROR_WEIGHT = 0.5  # beside a colour's, for networks
LEAST_ERROR_SCATTER = 0.1  # excess errors that vary less are not scaled up


def _attribute(sample: TrainingSet, kind: int, band: int) -> Array:
    chosen = np.zeros(sample.typical.attributes.shape[1:])
    chosen[kind, band] = 1
    return chosen.ravel()


def _by_band(sample: TrainingSet, kind: int, label: str) -> Features:
    names = sample.bands.names
    return {label.format(names[band]): _attribute(sample, kind, band) for band in sample.bands.order}


def magnitudes(sample: TrainingSet) -> Features:
    return _by_band(sample, MAGNITUDE, "{}")


def magnitude(sample: TrainingSet) -> Features:
    """In the reference band."""
    band = sample.bands.reference
    return {sample.bands.names[band]: _attribute(sample, MAGNITUDE, band)}


def errors(sample: TrainingSet) -> Features:
    return _by_band(sample, LOG_ERROR, "{}_err")


def excess_errors(sample: TrainingSet) -> Features:
    """The part of each error that the magnitudes do not explain. It tells of a galaxy's size."""
    attributes, known = sample.typical.flat.astype(float), matrix(magnitudes(sample))
    design = np.c_[attributes @ known, np.ones(len(attributes))]
    columns = matrix(errors(sample))
    slopes = np.linalg.lstsq(design, attributes @ columns)[0][:-1]
    excess = columns - known @ slopes
    return dict(zip(errors(sample), excess.T, strict=True))


def masks(sample: TrainingSet) -> Features:
    return _by_band(sample, MISSING, "no {}")


def differences(features: Features, apart: int = 1) -> Features:
    names = [f"({name})" if "-" in name else name for name in features]
    values = list(features.values())
    pairs = zip(range(len(names)), range(apart, len(names)), strict=False)
    return {f"{names[a]}-{names[b]}": values[a] - values[b] for a, b in pairs}


def usual_magnitudes(sample: TrainingSet) -> Features:
    """Without the optional bands, which would spoil the colours on both their sides."""
    usual = sample.survey.usual[sample.bands.order]
    pairs = zip(magnitudes(sample).items(), usual, strict=True)
    return {name: value for (name, value), is_usual in pairs if is_usual}


def colours(sample: TrainingSet) -> Features:
    """Between adjacent usual bands, and from each optional band to the reference."""
    usual, reference = usual_magnitudes(sample), magnitude(sample)
    chain = differences(usual)
    for name, value in magnitudes(sample).items():
        if name not in usual:
            chain |= differences({name: value} | reference)
    return chain


def paper_features(sample: TrainingSet) -> Features:
    return magnitudes(sample) | colours(sample)


def matrix(features: Features) -> Array:
    return np.column_stack(list(features.values()))


def scaled(sample: TrainingSet, features: Features, least: float = 0.01) -> Array:
    """The features' matrix, with each given unit variance unless it varies by less than `least`."""
    columns = matrix(features)
    return columns / np.maximum((sample.typical.flat @ columns).std(0), least)


def whitened(sample: TrainingSet, features: Features) -> Array:
    """The same without correlations, since redshift shows across the thin locus."""
    columns = matrix(features)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((sample.typical.flat @ columns).T)))
    return columns @ (axes / np.sqrt(variances + 1e-4)) @ axes.T


def half_whitened_colours(sample: TrainingSet) -> Array:
    chain = colours(sample)
    return (scaled(sample, chain) + whitened(sample, chain)) / 2


def for_network(sample: TrainingSet, with_errors: bool = True) -> Array:
    """The matrix of one magnitude, the colours, the errors, and last the masks."""
    columns = [scaled(sample, magnitude(sample)), half_whitened_colours(sample)]
    if with_errors:
        columns.append(ERROR_WEIGHT * scaled(sample, excess_errors(sample), LEAST_ERROR_SCATTER))
    return np.hstack([*columns, matrix(masks(sample))])


def project(sample: TrainingSet, columns: Array, margin: float = 0) -> Projection:
    """These features, held within `margin` standard deviations of the training set's range."""
    attributes = np.concatenate([sample.typical.flat, sample.validation.inputs.flat])
    return Projection.of(attributes, columns, margin)


def narrow(projection: Projection, flat: Array) -> Array:
    """Features without their padding, (n, n_features)."""
    return projection(flat)[:, : projection.n_features].copy()
