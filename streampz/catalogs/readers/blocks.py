"""A text file in blocks of whole lines."""

import io
from collections.abc import Iterator
from typing import IO

from streampz.errors import InputError

BLOCK_CHARACTERS = 2**22
LONGEST_LINE = 2**22


def blocks(file: IO[bytes], skip_lines: int = 0, quoted: bool = False) -> Iterator[tuple[int, str]]:
    """Each block with the number of its first line. If `quoted`, none ends inside a quoted cell."""
    file.seek(0)
    stream = io.TextIOWrapper(file, "utf-8-sig")
    try:
        for _ in range(skip_lines):
            _line(stream)
        number = skip_lines + 1
        while block := stream.read(BLOCK_CHARACTERS):
            lines = [block, _line(stream)]
            inside, spare = quoted and '"' in block and "".join(lines).count('"') % 2, LONGEST_LINE
            while inside and spare > 0 and (line := _line(stream)):
                lines.append(line)
                inside, spare = line.count('"') % 2 == 0, spare - len(line)
            block = "".join(lines)
            yield number, block if block.endswith("\n") else block + "\n"
            number += block.count("\n")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text, nor Parquet, FITS or HDF5; if it is text, save it as UTF-8") from None
    finally:
        if not file.closed:
            stream.detach()


def _line(stream: IO[str]) -> str:
    if len(line := stream.readline(LONGEST_LINE)) == LONGEST_LINE:
        raise InputError(f"it has a line of over {LONGEST_LINE:,} characters, so it is not a table")
    return line
