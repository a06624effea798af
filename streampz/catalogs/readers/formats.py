"""A file's format, going by its first bytes."""

import codecs
import fnmatch
import re
from pathlib import Path
from typing import IO

from streampz.catalogs.folders import COMPRESSED
from streampz.catalogs.source import peek
from streampz.errors import InputError

SAMPLE_BYTES = 2**16
TAR = rb"(?s).{257}ustar"
_AS_RECORDS = "write JSON Lines, one object a line: in pandas, with orient='records', lines=True"
_BYTE_BY_BYTE = rb"(?im)^Byte-by-byte Description of file:? *(.*)"
_REFUSED = {
    rb"\s*\Z": "it is empty",
    rb"Obj\x01": "it holds Avro alerts; name their format with --format",
    TAR: "it is a tar archive; unpack it or, if it holds alerts, name their format with --format",
    rb"PK\x03\x04": "it is a zip archive, an npz file or a spreadsheet; unpack it, or save it as CSV",
    rb"\xd0\xcf\x11\xe0": "it is a spreadsheet; save it as CSV",
    rb"\x80[\x02-\x05]": "it is a pickle, which can run code and is never loaded; save it as Parquet",
    rb"FEA1": "it is in Feather's first version; save it in the second, or as Parquet",
    rb"SQLite format 3": "it is an SQLite database; export its table as CSV",
    rb"\s*\[\s*[{\[\n]": f"it is a JSON array; {_AS_RECORDS}",
    rb'\s*\{\s*("[^"]*"\s*:\s*\{\s*"\d+"\s*:|"columns"\s*:\s*\[|"schema"\s*:\s*\{\s*"fields")(?!.*\n\{)': (
        f"it is one JSON object for the whole table; {_AS_RECORDS}"
    ),
}
_FORMATS = {
    "Parquet": rb"PAR1",
    "Feather": rb"ARROW1",
    "FITS": rb"SIMPLE  =",
    "HDF5": rb"(?s)(.{512})?\x89HDF\r\n",
    "npy": rb"\x93NUMPY",
    "VOTable": rb"\s*<",
    "ECSV": rb"\s*# %ECSV",
    # A keyword, a line of types, or names above a row with no bars: unlike any table that is separated by bars.
    "IPAC": rb"\s*(\\[ \w]|\|.*\n\| *(int|long|float|double|real|char|date) *\||(\|.*\n){1,4} [^|\n]*(\n|\Z))",
    # After a comment too, for the reader to name that line.
    "JSON Lines": rb'\s*\{|(.*\n){1,20}\{".*\}\s*(\n|\Z)',
}


def recognise(file: IO[bytes], path: str) -> str:
    """One of _FORMATS, CDS or text."""
    start = _with_newlines(peek(file, SAMPLE_BYTES).removeprefix(codecs.BOM_UTF8))
    for pattern, reason in _REFUSED.items():
        if re.match(pattern, start):
            raise InputError(reason)
    for format, pattern in _FORMATS.items():
        if re.match(pattern, start):
            return format
    return "CDS" if re.search(_BYTE_BY_BYTE, start) or cds_readme(path) else "text"


def _with_newlines(content: bytes) -> bytes:
    """Old Macs end a line with a carriage return alone. No byte moves, so binary signatures stay in place."""
    return re.sub(rb"\r(?!\n)", b"\n", content)


def cds_readme(path: str) -> Path | None:
    """The ReadMe beside a table from the CDS, if there is one that describes it."""
    readme = Path(path).parent / "ReadMe"
    if not (path and readme.is_file()):
        return None
    described = b" ".join(re.findall(_BYTE_BY_BYTE, _with_newlines(readme.read_bytes())))
    patterns = described.decode(errors="replace").replace(",", " ").split()
    return readme if any(fnmatch.fnmatch(cds_name(path), pattern) for pattern in patterns) else None


def cds_name(path: str) -> str:
    return COMPRESSED.sub("", Path(path).name)
