#!/opt/streampz/bin/python
"""The images' `streampz` command: it starts the real one with kernels compiled for this CPU's instruction set.

numba keys its cache on the exact CPU model, so one made on the build machine would miss elsewhere, and it
refuses a cache that it cannot write to. Hence kernels for whole families of CPUs, copied to a scratch folder.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from llvmlite.binding import get_host_cpu_features

KERNELS = Path("/opt/kernels")
AVX2 = {"avx", "avx2", "bmi", "bmi2", "cx16", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2", "xsave"}
AVX512 = {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
FAMILIES = {"x86-64-v4": AVX2 | AVX512, "x86-64-v3": AVX2, "generic": set()}


def targets() -> list[str]:
    """The families that this CPU belongs to, fastest first."""
    features = get_host_cpu_features()
    return [family for family, needs in FAMILIES.items() if all(map(features.get, needs))]


def settings(target: str, cache: str | Path) -> dict[str, str]:
    return {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(cache)}


def main() -> None:
    try:
        scratch = tempfile.TemporaryDirectory(prefix="kernels-")
    except OSError:
        sys.exit("streampz: /tmp is read-only; mount a tmpfs or an emptyDir there")
    with scratch as cache:
        target = next(name for name in targets() if (KERNELS / name).is_dir())
        shutil.copytree(KERNELS / target, cache, dirs_exist_ok=True)
        os.environ.update(settings(target, cache))

        from streampz import cli

        cli.main()


if __name__ == "__main__":
    main()
