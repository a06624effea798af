"""Filter curves and spectra, and the text files that hold them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streampz.errors import InputError
from streampz.kernels.buffers import Array

VISUAL = 5000, 6000  # Angstrom: the range over which spectra are normalised
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[-+]?\d)")
_DECIMAL = re.compile(r"\d+\.\d*")


class Curve(NamedTuple):
    name: str
    wavelength: Array  # Angstrom, rising
    value: Array  # a filter's photon response, or a spectrum's f_lambda

    def at(self, wavelength: Array) -> Array:
        return np.interp(wavelength, self.wavelength, self.value, left=0, right=0)

    def mean(self, low: float, high: float) -> float:
        return float(self.at(np.linspace(low, high, 100)).mean())

    @property
    def centre(self) -> float:
        weight = np.trapezoid(self.value, self.wavelength)
        return float(np.trapezoid(self.value * self.wavelength, self.wavelength) / weight)


def read_curve(path: Path) -> Curve:
    """Two columns of numbers, below any lines of text. The wavelengths may rise or fall."""
    rows = _rows(path)
    table = np.array(rows if rows[:1] < rows[-1:] else rows[::-1]).reshape(-1, 2)
    wavelength, value = table.T
    if len(table) < 2 or not np.isfinite(table).all() or wavelength[0] < 0 or not (value > 0).any():
        raise InputError(f"{path} must have two columns of finite numbers: wavelength, and response or flux")
    if (np.diff(wavelength) < 0).any():
        raise InputError(f"{path} must have its wavelengths in the first column, in order")
    return Curve(path.stem, wavelength, value.clip(0))


def _rows(path: Path) -> list[list[float]]:
    rows: list[list[float]] = []
    for line in text_lines(path):
        cells = _cells(line)
        try:
            numbers = [float(_FORTRAN_EXPONENT.sub("e", cell)) for cell in cells]
        except ValueError:
            is_broken_row = len(cells) == 2 and any(map(_DECIMAL.fullmatch, cells))
            if rows or is_broken_row:
                raise InputError(f"{path}: cannot read two numbers in the line {line[:60]!r}") from None
            continue
        if len(numbers) == 2:
            rows.append(numbers)
        # A count of rows may come first.
        elif (rows and numbers) or (len(numbers) == 1 and not line.isdecimal()):
            raise InputError(f"{path}: expected a wavelength and a value in the line {line[:60]!r}")
    return rows


def _cells(line: str) -> list[str]:
    """A comma between two digits is a decimal one if anything else separates the cells."""
    words = [word for part in re.split(r'[;|"\s]+', line) if (word := part.strip(","))]
    is_parted = len(words) > 1
    cells = [word.replace(",", ".") for word in words] if is_parted else "".join(words).split(",")
    return [cell.replace("\N{MINUS SIGN}", "-") for cell in cells if cell]


def text_lines(path: Path) -> list[str]:
    """The lines that hold more than a comment."""
    text = path.read_text("utf-8-sig", "replace")
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [line for line in lines if line]
