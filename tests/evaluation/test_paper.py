"""The figures here are those of Carrasco Kind & Brunner (2014): a method a row, with its I-score last."""

import numpy as np
import pytest

from streampz.evaluation.metrics import Outcomes
from streampz.evaluation.paper import i_scores, paper_scores

TABLE_3 = """
0.0361 0.0205 0.0561 0.0257 0.0139 0.0235 0.0647 0.0307 0.0184 -0.3021
0.0431 0.0291 0.0547 0.0325 0.0188 0.0350 0.0862 0.0284 0.0150 -0.2035
0.0635 0.0476 0.0679 0.0428 0.0273 0.1342 0.1636 0.0338 0.0170 2.3255
0.0386 0.0231 0.0573 0.0285 0.0155 0.0537 0.0691 0.0313 0.0192 0.1409
0.0364 0.0206 0.0563 0.0260 0.0139 0.0245 0.0659 0.0313 0.0184 -0.2385
0.0366 0.0217 0.0556 0.0268 0.0146 0.0450 0.0614 0.0297 0.0186 -0.2392
0.0359 0.0208 0.0551 0.0253 0.0137 0.0227 0.0616 0.0318 0.0178 -0.3404
0.0355 0.0211 0.0549 0.0257 0.0140 0.0245 0.0584 0.0289 0.0178 -0.5339
0.0350 0.0208 0.0531 0.0255 0.0140 0.0233 0.0570 0.0297 0.0176 -0.5734
0.0359 0.0199 0.0568 0.0259 0.0137 0.0244 0.0641 0.0329 0.0196 -0.0354
"""
TABLE_4 = """
0.0188 0.0137 0.0219 0.0139 0.0082 0.0260 0.0078 0.0297 0.0121 -0.2875
0.0201 0.0149 0.0209 0.0152 0.0094 0.0381 0.0070 0.0334 0.0125 0.7836
0.0230 0.0164 0.0289 0.0167 0.0103 0.0367 0.0134 0.0228 0.0111 1.7143
0.0195 0.0139 0.0235 0.0145 0.0088 0.0292 0.0082 0.0251 0.0104 -0.2507
0.0193 0.0141 0.0220 0.0145 0.0089 0.0373 0.0067 0.0266 0.0100 -0.1495
0.0192 0.0136 0.0236 0.0143 0.0086 0.0297 0.0081 0.0243 0.0102 -0.4114
0.0200 0.0141 0.0242 0.0149 0.0090 0.0274 0.0090 0.0255 0.0107 0.0244
0.0183 0.0133 0.0209 0.0139 0.0084 0.0261 0.0060 0.0296 0.0110 -0.6384
0.0183 0.0133 0.0203 0.0138 0.0084 0.0267 0.0059 0.0296 0.0109 -0.6873
0.0198 0.0143 0.0237 0.0147 0.0090 0.0271 0.0084 0.0251 0.0106 -0.0975
"""


@pytest.mark.parametrize("printed", [TABLE_3, TABLE_4], ids=["DEEP2", "SDSS"])
def test_i_scores_reproduce_the_papers(printed):
    table = np.loadtxt(printed.splitlines())
    found = i_scores(table[:, :-1])
    assert found == pytest.approx(table[:, -1], abs=0.025)  # Its metrics are rounded to two or three figures.
    assert found.argmin() == table[:, -1].argmin()


def test_the_sample_deviation_would_not_reproduce_them():
    table = np.loadtxt(TABLE_3.splitlines())
    assert np.abs(i_scores(table[:, :-1]) * np.sqrt(9 / 10) - table[:, -1]).max() > 0.1


def test_a_metric_on_which_all_agree_favours_none():
    assert i_scores(np.array([[0.1, 1.0], [0.1, 3.0]])) == pytest.approx([-0.5, 0.5])


def test_the_papers_metrics_are_those_of_the_means_absolute_error():
    error = np.r_[np.arange(100) / 1000, 1.0]
    z_spec = np.full(101, 3.0)
    z_mean = z_spec + 4 * error * (-1) ** np.arange(101)
    found = paper_scores(Outcomes(z_spec, z_spec, z_mean, None, None, None), nz_ks=0.3)
    one = 1 / 101
    assert list(found.values()) == pytest.approx([5.95 / 101, 0.05, error.std(), 0.034, 0.025, 0.3, one, one, one])
