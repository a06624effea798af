"""Compile the kernels for each CPU family that the build machine can run. The Containerfile calls this."""

import os
import subprocess
import sys
import tempfile

from launcher import KERNELS, settings, targets

TRAIN = """
import sys, streampz
from streampz import catalogs, data
streampz.train(catalogs.read(data.sample("sdss", "train"))[::5], recipe="sdss").save(sys.argv[1])
"""
WARM = "import sys, streampz; streampz.load(sys.argv[1]).warm()"

with tempfile.NamedTemporaryFile() as model, tempfile.TemporaryDirectory() as scratch:
    subprocess.run(
        [sys.executable, "-I", "-c", TRAIN, model.name], env=os.environ | {"NUMBA_CACHE_DIR": scratch}, check=True
    )
    for target in targets():
        environment = os.environ | settings(target, KERNELS / target)
        subprocess.run([sys.executable, "-I", "-c", WARM, model.name], env=environment, check=True)
