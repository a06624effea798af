"""Finding filter curves and template spectra, by file or by name."""

import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np

from streampz.data import FOLDER
from streampz.errors import InputError
from streampz.training.curves import VISUAL, Curve, read_curve, text_lines

CWWSB4 = ("El", "Sbc", "Scd", "Im", "SB3", "SB2", "ssp_25Myr", "ssp_5Myr")
# No band is bluer than 1,200 Angstrom, so a centre under these numbers gives the unit away.
BLUEST_ANGSTROM, BLUEST_NANOMETRES = 1200, 30
NANOMETRE, MICRON = 10, 1e4  # in Angstrom
# Angstrom: a band past this was in a smaller unit than the rest.
REDDEST = {NANOMETRE: 3e4, MICRON: 3e5}
MAX_TEMPLATES = 256


def load_filters(names: Sequence[str]) -> list[Curve]:
    """Two-column files, in one unit of wavelength, and the names that speclite and sedpy know."""
    files = {name: read_curve(Path(name)) for name in names if Path(name).is_file()}
    unit = _unit(files) if files else 1
    scaled = {name: own._replace(wavelength=own.wavelength * unit) for name, own in files.items()}
    return [scaled.get(name) or _named(name) for name in names]


def _unit(files: dict[str, Curve]) -> float:
    """The files' unit of wavelength, in Angstrom."""
    centres = [curve.centre for curve in files.values()]
    if min(centres) >= BLUEST_ANGSTROM:
        return 1
    unit = MICRON if min(centres) < BLUEST_NANOMETRES else NANOMETRE
    if max(centres) * unit > REDDEST[unit]:
        raise InputError(f"the filters {', '.join(files)} must share one unit: Angstrom, nanometres or microns")
    return unit


def _named(name: str) -> Curve:
    import speclite.filters

    sedpy = Path(str(resources.files("sedpy")))
    in_sedpy = {path.stem.lower(): path for path in sedpy.glob("data/filters/*.par")}
    if path := in_sedpy.get(name.lower()):
        from sedpy.observate import Filter

        curve = Filter(path.stem)
        return Curve(name, curve.wavelength, curve.transmission)
    try:
        response = speclite.filters.load_filter(name)
    except (ValueError, OSError):
        band = re.split("[-_./]", name.lower())[-1]
        similar = sorted((own for own in in_sedpy if own.endswith(band)), key=len)
        hint = f"; is it {' or '.join(similar[:3])}?" if similar else ""
        raise InputError(f"filter {name} is neither a file nor a name such as sdss2010-r or jwst_f200w{hint}") from None
    return Curve(name, np.asarray(response.wavelength), np.asarray(response.response))


def usual_filters(bands: Sequence[str]) -> tuple[str, ...] | None:
    """SDSS's or Rubin's curves for bands of the usual names.

    Training corrects the templates for the difference.
    """
    letters = [band.lower() if band == "Y" else band for band in bands]
    system = "lsst2023" if "y" in letters else "sdss2010"
    if not set(letters) <= set("ugrizy"):
        return None
    return tuple(f"{system}-{letter}" for letter in letters)


def load_templates(sources: Sequence[str] | None) -> list[Curve]:
    """Spectra from files, folders and lists, with an f_lambda of 1 around 5,500 Angstrom."""
    if not sources:
        return [_bundled_template(name) for name in CWWSB4]
    paths = [path for source in sources for path in _template_files(Path(source))]
    if not 1 <= len(paths) <= MAX_TEMPLATES:
        raise InputError(f"a template set holds 1 to {MAX_TEMPLATES} spectra, not {len(paths)}")
    return [_template(path) for path in paths]


@cache
def _bundled_template(name: str) -> Curve:
    return _template(FOLDER / "templates" / f"{name}.sed")


def _template_files(source: Path) -> list[Path]:
    if source.is_dir():
        visible = (path for path in source.iterdir() if not path.name.startswith("."))
        return sorted(path for path in visible if path.suffix != ".list")
    if source.suffix == ".list":
        return [source.parent / line for line in text_lines(source)]
    return [source]


def _template(path: Path) -> Curve:
    spectrum = read_curve(path)
    visual = spectrum.mean(*VISUAL)
    if not visual > 0:
        raise InputError(f"template {path} has no light at 5,500 Angstrom; its wavelengths must be in Angstrom")
    return spectrum._replace(value=spectrum.value / visual)


def band_names(filters: Sequence[str]) -> tuple[str, ...]:
    """What the filters' names end in: r for sdss2010-r, and f200w for jwst_f200w."""
    stems = (Path(name).stem if Path(name).is_file() else name for name in filters)
    names = tuple(re.split(r"[-_]", stem)[-1] for stem in stems)
    if len(set(names)) < len(names) or not all(names):
        raise InputError("the filters' names do not tell the bands apart; name those with --bands")
    return names
