"""Fit the simulator's galaxies, quasars and stars to real surveys.

STREAMPZ_TEST_DATA=/path/to/data python -m scripts.population -o streampz/data/population.npz
"""

import argparse
from pathlib import Path

import numpy as np

from scripts.population import library, surveys
from scripts.population.fit import fit

PACKAGES = Path("~/.cache/streampz/spectra")
KINDS = {
    "galaxies": (library.galaxies, surveys.GALAXIES),
    "quasars": (library.quasars, surveys.QUASARS),
    "stars": (library.stars, surveys.STARS),
}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("-o", "--output", type=Path, required=True)
    options.add_argument("--without", nargs="*", default=[], help="surveys to keep back as a test")
    options.add_argument("--packages", type=Path, default=PACKAGES, help="where to keep the spectra")
    arguments = options.parse_args()

    folder, arrays = library.fetch(arguments.packages.expanduser()), {}
    for kind, (build, origins) in KINDS.items():
        kept = [origin for origin in origins if origin.survey not in arguments.without]
        fitted = fit(build(folder, np.random.default_rng(0)), kept)
        for name, values in vars(fitted).items():
            arrays[f"{kind}.{name}"] = values.astype(np.float16)
    np.savez_compressed(arguments.output, **arrays)


if __name__ == "__main__":
    main()
