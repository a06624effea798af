"""Samples and spectra that the package carries. README.md beside this file gives their credit."""

from pathlib import Path
from typing import Literal

FOLDER = Path(__file__).parent


def sample(survey: Literal["sdss", "dc2"], split: Literal["train", "test"]) -> Path:
    """A bundled Parquet catalogue, in native columns."""
    return FOLDER / "samples" / f"{survey}_{split}.parquet"
