"""Which files in a folder are parts of its catalogue. Paths are relative to the folder."""

import configparser
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from streampz.errors import InputError
from streampz.profiles.names import listed

Endings = Sequence[tuple[str, ...]]  # a later group counts only in a folder with none of an earlier one

TABLES: Endings = (
    (
        *(".parquet", ".pq", ".parq", ".feather", ".arrow", ".fits", ".fit", ".colfits", ".hdf5", ".h5", ".hdf"),
        *(".csv", ".tsv", ".ecsv", ".vot", ".votable", ".tbl", ".ipac", ".mrt", ".cat", ".jsonl", ".ndjson", ".npy"),
    ),
    (".txt", ".dat", ".xml", ".json"),
)
COMPRESSED = re.compile(r"\.(gz|bz2|xz|zst|zstd)$", re.I)
HATS_COLLECTION = "collection.properties"
HATS_PARTITION = re.compile(r"(^|/)Norder=\d+/")


def parts(paths: list[str], endings: Endings, read: Callable[[str], bytes]) -> list[str]:
    """The parts in natural order. `read` gives a file's content."""
    paths = [path for path in paths if not is_hidden(path)]
    for collection in [path for path in paths if PurePosixPath(path).name == HATS_COLLECTION]:
        root = collection.removesuffix(HATS_COLLECTION)
        primary = f"{root}{_primary_table(read(collection))}/"
        paths = [path for path in paths if path.startswith(primary) or not path.startswith(root)]
    for group in endings:
        if found := _without_hats_extras([path for path in paths if ending(path) in group]):
            _refuse_copies(found)
            return in_natural_order(found)
    raise InputError(f"it is a folder with no files that end in {', '.join(endings[0])}; name the files")


def ending(path: str) -> str:
    return PurePosixPath(COMPRESSED.sub("", path)).suffix.lower()


def is_hidden(path: str) -> bool:
    """Writers' own notes, such as _SUCCESS and ._part.fits, and notes for people."""
    steps = PurePosixPath(path).parts
    is_private = any(step.startswith((".", "_")) and "=" not in step for step in steps)
    return is_private or steps[-1].lower().startswith(("readme", "license"))


def in_natural_order(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(24), path))


def partitions(paths: Sequence[str]) -> list[dict[str, str | int]]:
    """Each path's values of the key=value folders that all have: integers, where every one of a key's is."""
    steps = ([folder.partition("=") for folder in path.split("/")[:-1]] for path in paths)
    every = [{key: unquote(value) for key, equals, value in folders if equals} for folders in steps]
    shared = [key for key in every[0] if all(key in values for values in every)]
    kinds = {key: int if all(values[key].isdecimal() for values in every) else str for key in shared}
    return [{key: kind(values[key]) for key, kind in kinds.items()} for values in every]


def _primary_table(properties: bytes) -> str:
    """Beside it, a HATS collection keeps margins and indices that repeat its rows."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(f"[hats]\n{properties.decode('utf-8-sig')}")
    if not (url := parser["hats"].get("hats_primary_table_url")):
        raise InputError(f"its {HATS_COLLECTION} has no hats_primary_table_url; name the table's own folder")
    return PurePosixPath(url).name


def _without_hats_extras(paths: list[str]) -> list[str]:
    """A HATS table keeps a thumbnail, sky maps and lists beside its partitions."""
    roots = {path: path[: match.start()] for path in paths if (match := HATS_PARTITION.search(path))}
    if len(tables := sorted(set(roots.values()))) > 1:
        raise InputError(f"it holds the HATS tables {listed(tables, 6)}, and a margin repeats rows; name one")
    return list(roots) or paths


def _refuse_copies(paths: list[str]) -> None:
    seen: dict[PurePosixPath, str] = {}
    for path in sorted(paths):
        stem = PurePosixPath(COMPRESSED.sub("", path)).with_suffix("")
        if (other := seen.setdefault(stem, path)) != path:
            raise InputError(
                f"{other} and {path} may be one table twice; choose with a pattern such as '*{ending(path)}'"
            )
