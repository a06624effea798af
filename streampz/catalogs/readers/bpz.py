"""The `.columns` file with which BPZ names a catalogue's columns."""

import re
from pathlib import Path

from streampz.errors import InputError

_COLUMN = r"[1-9]\d{0,3}"
_BAND = re.compile(
    rf"(?P<filter>\S+)\s+(?P<value>{_COLUMN})\s*,\s*(?P<error>{_COLUMN})\s+(?P<system>AB|Vega)\s+\S+\s+(?P<offset>\S+)",
    re.I,
)
_OTHER = re.compile(rf"(?P<role>ID|Z_S)\s+(?P<column>{_COLUMN})")
_NATIVE = {"ID": "id", "Z_S": "z_spec"}


def column_names(catalog: str) -> list[str] | None:
    """Native names, with a band called after its filter, if the catalogue has such a file beside it."""
    if not Path(catalog).name or not (path := Path(catalog).with_suffix(".columns")).is_file():
        return None
    names: dict[int, str] = {}
    for line in path.read_text("utf-8-sig").splitlines():
        if band := _BAND.match(line.strip()):
            if band["system"].lower() == "vega" or float(band["offset"]):
                raise InputError(
                    f"{path.name} puts {band['filter']} in Vega magnitudes or gives it an offset; "
                    "name the columns with --names, and give the offsets to AB in a --profile"
                )
            names[int(band["value"])] = band["filter"]
            names[int(band["error"])] = f"{band['filter']}_err"
        elif other := _OTHER.match(line.strip()):
            names[int(other["column"])] = _NATIVE[other["role"]]
    return [names.get(number, "") for number in range(1, max(names, default=0) + 1)]
