"""The `.columns` file with which BPZ names a catalogue's columns."""

import re
from pathlib import Path

from streampz.errors import InputError

_BAND = re.compile(r"(\S+)\s+([1-9]\d{0,3})\s*,\s*([1-9]\d{0,3})\s+(AB|Vega)\s+\S+\s+(\S+)", re.I)
_OTHER = re.compile(r"(ID|Z_S)\s+([1-9]\d{0,3})")


def column_names(catalog: str) -> list[str] | None:
    """Native names, with a band called after its filter, if the catalogue has such a file beside it."""
    if not Path(catalog).name or not (path := Path(catalog).with_suffix(".columns")).is_file():
        return None
    names: dict[int, str] = {}
    for line in path.read_text("utf-8-sig").splitlines():
        if band := _BAND.match(line.strip()):
            if band[4].lower() == "vega" or float(band[5]):
                raise InputError(
                    f"{path.name} puts {band[1]} in Vega magnitudes or gives it an offset; "
                    "name the columns with --names, and give the offsets to AB in a --profile"
                )
            names |= {int(band[2]): band[1], int(band[3]): f"{band[1]}_err"}
        elif other := _OTHER.match(line.strip()):
            names[int(other[2])] = {"ID": "id", "Z_S": "z_spec"}[other[1]]
    return [names.get(number, "") for number in range(1, max(names, default=0) + 1)]
