"""The cache of compiled kernels: damage costs only a compilation, and other processes can fill it."""

import itertools
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from streampz._util.threads import cores
from streampz.kernels.compiling import kernel

CODE = """
from streampz.stream.kafka.internals.batches import key_hash
print(key_hash(b"galaxy"), len(key_hash.stats.cache_hits))
"""


def garbled(data):
    """The machine code is overwritten, and the pickle around it left sound."""
    start = data.index(b"\x7fELF") + 16
    return data[:start] + b"\xff" * 400 + data[start + 400 :]


@pytest.mark.parametrize(
    ("files", "damage"), [("*.nbc", garbled), ("*.nbc", lambda data: data[:100]), ("*.nbi", lambda data: b"")]
)
def test_a_damaged_kernel_is_compiled_and_cached_again(tmp_path, files, damage):
    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", CODE], env=env, text=True).split()

    answer, _ = run()
    (path,) = tmp_path.rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [[answer, "0"], [answer, "1"]]


AHEAD = """
import numpy as np
from streampz import pdf
from streampz.kernels.ahead import compile_ahead

def work(rows):
    pdfs, grid = np.ones((rows, 16), np.float32), np.linspace(0, 1, 16)
    return pdf.quantiles(pdfs, grid, 0.25), pdf.cdf(pdfs, grid, 0.75)

compile_ahead(lambda: work(0))
print(*np.round(work(1), 3).flat, len(pdf._quantiles.stats.cache_hits), len(pdf._cdf.stats.cache_hits))
"""

REHEARSED = """
import sys, streampz
from streampz import catalogs, data
from streampz.kernels.ahead import calls

model, galaxies = streampz.load(sys.argv[1]), catalogs.read(data.sample("sdss", "test"))
rehearsed = calls(model.rehearse)
model.predict(galaxies).quantiles
assert len(rehearsed) > 15 and all(call.types in call.kernel.signatures for call in rehearsed)
assert all(len(call.kernel.signatures) <= [own.kernel for own in rehearsed].count(call.kernel) for call in rehearsed)
"""


@pytest.mark.skipif(sys.platform != "linux" or cores() == 1, reason="kernels are compiled one by one")
def test_kernels_that_other_processes_compiled_are_found_in_the_cache(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", AHEAD], env=env, text=True)
    assert printed.split() == ["0.25", "0.75", "1", "1"]


def test_a_rehearsal_calls_kernels_with_the_types_that_galaxies_give(model_path):
    subprocess.run([sys.executable, "-c", REHEARSED, model_path], check=True)


def extremes(a, b, count):
    return min(a, b), max(a, b), min(a, count, 2), max(count, 0), max(np.uint32(3), np.uint32(count))


def test_min_and_max_in_a_kernel_are_numbas_own():
    ours, numbas = kernel(extremes), numba.njit(extremes)
    for a, b, count in itertools.product(np.float32([np.nan, -0.0, 1.5]), [np.nan, 0.0, 7.0], [-1, 5]):
        assert repr(ours(a, b, count)) == repr(numbas(a, b, count))
