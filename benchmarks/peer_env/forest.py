"""A plain scikit-learn forest, whose PDF is the mean of its leaves' redshift histograms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from sklearn.ensemble import RandomForestRegressor

WIDTHS = (0, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6)  # of the smoothing kernel, in grid steps


class Fitted(NamedTuple):
    forest: RandomForestRegressor
    first_node: np.ndarray
    histograms: sparse.csr_array  # (nodes of all trees, grid points)
    width: float = 0


def features(job: dict, table: dict) -> np.ndarray:
    mags = np.stack([np.where(table[band] == 99, depth, table[band]) for band, depth in job["depths"].items()], 1)
    return np.concatenate([mags, -np.diff(mags)], axis=1, dtype=np.float32)


def indicator(columns: np.ndarray, width: int) -> sparse.csr_array:
    """A matrix with ones at each row's `columns`."""
    starts = np.arange(len(columns) + 1, dtype=np.int32) * columns.shape[1]
    entries = np.ones(columns.size, np.float32), columns.astype(np.int32).ravel(), starts
    return sparse.csr_array(entries, shape=(len(columns), width))


def fit(x: np.ndarray, z_spec: np.ndarray, z: np.ndarray) -> Fitted:
    forest = RandomForestRegressor(n_estimators=100, min_samples_leaf=5, random_state=0).fit(x, z_spec)
    sizes = np.array([tree.tree_.node_count for tree in forest])
    first_node, step = sizes.cumsum() - sizes, z[1] - z[0]
    nearest = np.rint((z_spec - z[0]) / step).clip(0, len(z) - 1)
    counts = indicator(forest.apply(x) + first_node, sizes.sum()).T @ indicator(nearest[:, None], len(z))
    area = counts.sum(axis=1).clip(min=1) * step * len(sizes)
    return Fitted(forest, first_node, (counts / area[:, None]).tocsr().astype(np.float32))


def pdfs(model: Fitted, x: np.ndarray) -> np.ndarray:
    leaves = indicator(model.forest.apply(x) + model.first_node, model.histograms.shape[0])
    raw = (leaves @ model.histograms).toarray()
    return ndimage.gaussian_filter1d(raw, model.width, mode="constant") if model.width else raw


def best_width(x: np.ndarray, z_spec: np.ndarray, z: np.ndarray) -> float:
    """The smoothing with the lowest CDE loss on a fifth of the training set."""
    held = np.random.default_rng(0).random(len(x)) < 0.2
    model = fit(x[~held], z_spec[~held], z)

    def loss(width: float) -> float:
        p = pdfs(model._replace(width=width), x[held])
        p = p / np.trapezoid(p, z)[:, None]
        at_truth = [np.interp(truth, z, one, 0, 0) for truth, one in zip(z_spec[held], p, strict=True)]
        return np.trapezoid(p**2, z).mean() - 2 * np.mean(at_truth)

    return min(WIDTHS, key=loss)


def trainer(job: dict) -> Callable[[dict], Fitted]:
    def train(table: dict) -> Fitted:
        inputs = features(job, table), table["z_spec"], np.linspace(*job["grid"])
        return fit(*inputs)._replace(width=best_width(*inputs) if job["peer"] == "smoothed forest" else 0)

    return train


def predictor(job: dict, model: Fitted) -> Callable[[dict], np.ndarray]:
    return lambda table: pdfs(model, features(job, table))
