"""One reader a format, chosen by a file's content. Each imports its library only when it is used."""

import codecs
from contextlib import ExitStack

from streampz.catalogs.readers.base import Reader
from streampz.catalogs.source import File, peek
from streampz.errors import InputError

_HDF5 = b"\x89HDF\r\n"
_REFUSED = {
    b"Obj\x01": "it holds Avro alerts; name their format with --format",
    b"PK\x03\x04": "it is a zip archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "it is a spreadsheet; save it as CSV",
    b"[{": "it is a JSON array; write JSON Lines, one object a line",
    b"[\n": "it is a JSON array; write JSON Lines, one object a line",
}


def open_reader(files: list[File], stack: ExitStack, names: list[str] | None, table: str | None) -> Reader:
    file = files[0].open(stack)
    start = peek(file, 1024)
    text = start.removeprefix(codecs.BOM_UTF8).lstrip()
    for magic, reason in _REFUSED.items():
        if text.startswith(magic):
            raise InputError(reason)
    if not text:
        raise InputError("it is empty")

    if table and not (start.startswith(b"SIMPLE  =") or _HDF5 in start or text.startswith(b"<")):
        raise InputError("--table is for FITS, HDF5 and VOTable files, which can hold several")

    reader: Reader
    if start.startswith(b"PAR1"):
        from streampz.catalogs.readers.parquet import ParquetReader

        reader = ParquetReader(files, file)
    elif start.startswith(b"SIMPLE  ="):
        from streampz.catalogs.readers.fits import open_fits

        reader = open_fits(file, table, stack)
    elif _HDF5 in start:
        from streampz.catalogs.readers.hdf5 import open_hdf5

        reader = open_hdf5(file, table, stack)
    elif text.startswith((b"<", b"# %ECSV")):
        from streampz.catalogs.readers.whole import open_ecsv, open_votable

        reader = open_votable(file, table) if text.startswith(b"<") else open_ecsv(file)
    elif text.startswith(b"{"):
        from streampz.catalogs.readers.jsonl import JsonLinesReader

        reader = JsonLinesReader(file)
    else:
        from streampz.catalogs.readers.text import TextReader

        return TextReader(file, files[0].path, names)
    if names:
        raise InputError("--names is for text files with no header, but this file names its columns")
    return reader
