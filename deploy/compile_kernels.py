"""Compile the kernels for each CPU family that the build machine can run. The Containerfile calls this."""

import os
import subprocess
import sys
import tempfile

from launcher import KERNELS, settings, targets

from streampz.data import sample

# The stream has kernels of its own. check-images fails if one is left out here.
WARM = """
import sys, numpy, streampz
from streampz import catalogs, data, hosts
from streampz.hosts.matching import warm
from streampz.stream.kafka.internals.batches import key_hash
from streampz.stream.tools.memory import stream_through

model = streampz.load(sys.argv[1])
model.warm()
key_hash(b"")
galaxies = catalogs.read(data.sample("sdss", "test"))[:200]
for batch in 1, 100:
    stream_through(model, galaxies, batch)
warm(hosts.Layers([hosts.build([hosts.Sources(galaxies, *numpy.zeros((2, 200)))], sys.argv[1] + ".hosts")]))
"""


def python(*arguments: object, **variables: str) -> None:
    """Run the installed package, not the sources in this folder: numba keys its cache on their paths."""
    subprocess.run([sys.executable, "-I", *map(str, arguments)], env=os.environ | variables, check=True)


with tempfile.TemporaryDirectory() as scratch:
    model = f"{scratch}/model.spz"
    python("-m", "streampz", "train", sample("sdss", "train"), "--recipe=sdss", "-o", model, NUMBA_CACHE_DIR=scratch)
    for target in targets():
        python("-c", WARM, model, **settings(target, KERNELS / target))
