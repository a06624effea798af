"""A text file in blocks of whole lines."""

import io
from collections.abc import Callable, Generator, Iterator
from typing import IO

import numpy as np

from streampz._util.threads import Result, cores, in_order
from streampz.errors import InputError

BLOCK_CHARACTERS = 2**21
LONGEST_LINE = 2**22
MOST_THREADS = 4  # enough to feed a dozen that predict
NOT_TEXT = "it is not UTF-8 text, nor a binary format that streampz reads; if it is text, save it as UTF-8"

Block = tuple[int, str]


def each_block(
    work: Callable[[Block], Result], file: IO[bytes], skip_lines: int = 0, quoted: bool = False
) -> Generator[Result, None, None]:
    return in_order(work, blocks(file, skip_lines, quoted), min(cores(), MOST_THREADS))


def count_lines(data: bytes) -> int:
    """Several times faster than `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def blocks(file: IO[bytes], skip_lines: int = 0, quoted: bool = False) -> Iterator[Block]:
    """At least one block, each with the number of its first line. If `quoted`, none ends inside a quoted cell."""
    file.seek(0)
    stream = io.TextIOWrapper(file, "utf-8-sig")
    try:
        for _ in range(skip_lines):
            _line(stream)
        number = skip_lines + 1
        while (block := stream.read(BLOCK_CHARACTERS)) or number == skip_lines + 1:
            block += _line(stream)
            if quoted and '"' in block and block.count('"') % 2:
                block += _rest_of_quoted_cell(stream)
            if not block.endswith("\n"):
                block += "\n"
            yield number, block
            number += count_lines(block.encode())
    except UnicodeDecodeError:
        raise InputError(NOT_TEXT) from None
    finally:
        if not file.closed:
            stream.detach()


def _rest_of_quoted_cell(stream: IO[str]) -> str:
    lines, length = [], 0
    while length < LONGEST_LINE and (line := _line(stream)):
        lines.append(line)
        length += len(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _line(stream: IO[str]) -> str:
    if len(line := stream.readline(LONGEST_LINE)) == LONGEST_LINE:
        raise InputError(f"it has a line of over {LONGEST_LINE:,} characters, so it is not a table")
    return line
