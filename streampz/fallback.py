"""Outside the training set, learnt PDFs are narrow and wrong. There they widen, and give way to the templates'."""

from dataclasses import dataclass

import numpy as np

from streampz.lanes import WIDTH, Array, brief, exp2, fma, inline, load, log2, spread, store, total

WIDENING = 0.3  # a PDF is raised to the power 1 / (1 + WIDENING * beyond)


@dataclass(frozen=True)
class Fallback:
    member: int  # the templates' place among the members
    odds: float  # of the templates' PDF to the combined one, at beyond = 1; they grow as its square

    def apply(self, pdfs: Array, members: Array, beyond: Array, rows: Array) -> None:
        _fall_back(pdfs, members[self.member], beyond, self.odds, rows)


@inline
def _widen(pdfs: Array, i: int, power: float, rows: Array) -> float:
    area = spread(0)
    for j in range(0, pdfs.shape[1], WIDTH):
        values = exp2(log2(load(pdfs, (i, j))) * power) * load(rows, (2, j))
        store(pdfs, (i, j), values)
        area = fma(values, load(rows, (1, j)), area)
    return total(area)


@brief
def _fall_back(pdfs: Array, templates: Array, beyond: Array, odds: float, rows: Array) -> None:
    for i in range(len(pdfs)):
        if beyond[i] > 0:
            kept = np.float32(1 / (1 + odds * beyond[i] ** 2))
            scale = kept / _widen(pdfs, i, 1 / (1 + WIDENING * beyond[i]), rows)
            for j in range(0, pdfs.shape[1], WIDTH):
                store(pdfs, (i, j), fma(load(pdfs, (i, j)), scale, load(templates, (i, j)) * (1 - kept)))
