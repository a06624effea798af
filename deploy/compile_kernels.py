"""Compile the kernels for each CPU family that the build machine can run. The Containerfile calls this."""

import os
import subprocess
import sys
import tempfile

from launcher import KERNELS, settings, targets

from streampz.data import sample

WARM = "import sys, streampz; streampz.load(sys.argv[1]).warm()"


def python(*arguments: object, **variables: str) -> None:
    """Run the installed package, not the sources in this folder: numba keys its cache on their paths."""
    subprocess.run([sys.executable, "-I", *map(str, arguments)], env=os.environ | variables, check=True)


with tempfile.TemporaryDirectory() as scratch:
    model = f"{scratch}/model.spz"
    python("-m", "streampz", "train", sample("sdss", "train"), "--recipe=sdss", "-o", model, NUMBA_CACHE_DIR=scratch)
    for target in targets():
        python("-c", WARM, model, **settings(target, KERNELS / target))
