"""Section 3.4: hierarchical Bayes, a product of members that each may be wrong."""

from dataclasses import dataclass

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import kernel
from streampz.kernels.lanes import WIDTH, fma, load, spread, store
from streampz.kernels.maths import exp2, log2
from streampz.model.combine.votes import Votes


@dataclass(frozen=True)
class Hierarchical:
    """Eqs. 19 and 20. The gammas are independent, so each enters at its mean."""

    # (n_groups, n_members): each member's share of the exponent; calibration supplies beta.
    weights: Array
    gammas: Array  # (n_groups, n_members): the probability that a member is wrong
    defaults: Array  # (n_groups, grid.width): the PDF if it is

    def fill(self, votes: Votes, out: Array) -> None:
        _product(votes.pdfs, votes.group, self.weights, self.gammas, self.defaults, out)


@kernel
def _product(
    pdfs: Array,
    group: Array,
    weights: Array,
    gammas: Array,
    defaults: Array,
    out: Array,
) -> None:
    """Eq. 19's product over `pdfs`, (n_members, n_galaxies, grid.width).

    Each is first mixed with the default, by eq. 20.
    """
    for i in range(len(out)):
        g = group[i]
        for j in range(0, out.shape[1], WIDTH):
            default, summed = load(defaults, (g, j)), spread(0)
            for k in range(len(pdfs)):
                own = load(pdfs, (k, i, j))
                summed = fma(log2(fma(default - own, gammas[g, k], own)), weights[g, k], summed)
            store(out, (i, j), exp2(summed))
