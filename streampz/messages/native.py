"""Native messages: a map of one galaxy's columns, or the same map with arrays for a batch."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streampz import profiles
from streampz.errors import InputError
from streampz.flags import Flag
from streampz.messages import floats, kept, wire
from streampz.messages.census import census
from streampz.messages.protocol import BadMessage, Batch, Message, Rows
from streampz.model import Model
from streampz.photometry import Photometry

MAX_FIELDS, MAX_NAME_LENGTH = 2048, 256
NUMBERS: frozenset[type] = frozenset({float, int, type(None)})
IDS: frozenset[type] = frozenset({int, str, type(None)})


class MessageKeys(NamedTuple):
    """What one set of keys means. The layout reads photometry alone, since ids pass through untouched."""

    layout: profiles.Layout
    columns: tuple[str, ...]
    id: str | None


class Block(NamedTuple):
    """A batch's ids, its values (n_columns, n_galaxies), and the galaxies that had something else for one."""

    layout: profiles.Layout
    ids: np.ndarray
    values: np.ndarray
    bad: np.ndarray


class NativeDecoder:
    keeps_key, has_doubles = True, False

    def __init__(self, bands: Sequence[str], profile: str | None, max_batch: int) -> None:
        self.bands, self.max_batch = tuple(bands), max_batch
        self.profile = None if profile is None else profiles.load(profile)
        self._shape = lru_cache(128)(self._find_shape)
        census(np.frombuffer(b"", np.uint8))  # compile now, rather than while holding partitions
        floats.warm()

    def _find_shape(self, names: tuple[str, ...]) -> MessageKeys:
        if len(names) > MAX_FIELDS or any(type(name) is not str or len(name) > MAX_NAME_LENGTH for name in names):
            raise BadMessage(
                f"a map may have {MAX_FIELDS} keys, each text of up to {MAX_NAME_LENGTH} characters", "limit"
            )
        try:
            layout = profiles.find_layout(names, self.bands, optional=self.bands, profile=self.profile)
        except InputError as error:
            raise BadMessage(f"cannot find the model's bands {','.join(self.bands)}: {error}", "no_bands") from None
        if layout.profile.vector:
            raise BadMessage("a message needs one key for each band, not a vector of bands", "no_bands")
        return MessageKeys(replace(layout, id=None, redshift=None, classes=None), layout.photometry_columns, layout.id)

    def decode(self, message: Message) -> tuple[profiles.Layout, Any, list[Any]] | Batch:
        value = message.value or b""
        with suppress(BadMessage):  # a list of null ids, too, comes as floats and is refused
            return self.of_record(wire.unpack_columns(value))
        return self.of_record(wire.unpack(value))

    def of_record(self, record: dict[str, Any]) -> tuple[profiles.Layout, Any, list[Any]] | Batch:
        try:
            layout, columns, id_name = self._shape(tuple(record))
        except BadMessage:  # a null band needs no error beside it
            layout, columns, id_name = self._shape(tuple(name for name in record if record[name] is not None))
        values, identity = [*map(record.__getitem__, columns)], record.get(id_name or "")
        if NUMBERS.issuperset(map(type, values)) and type(identity) in IDS:
            return layout, identity, values
        if any(type(value) in (list, dict, np.ndarray) for value in values):
            return self._batch(layout, identity, dict(zip(columns, values, strict=True)))
        for name, value in zip(columns, values, strict=True):
            if type(value) not in NUMBERS:
                raise BadMessage(f"{name} is a {type(value).__name__}, where a number or null is needed")
        raise BadMessage(f"{id_name} is a {type(identity).__name__}, where an integer or text is needed")

    def _batch(self, layout: profiles.Layout, ids: Any, columns: dict[str, Any]) -> Batch:
        typed = any(type(column) is dict for column in columns.values())
        arrays = {
            name: _array(name, column) for name, column in (columns | {"the id": ids}).items() if column is not None
        }
        lengths = {name: len(array) for name, array in arrays.items()}
        size = max(lengths.values())
        if size > self.max_batch:
            raise BadMessage(f"{size} galaxies are over the limit of {self.max_batch}; see --max-batch", "limit")
        if short := [name for name, length in lengths.items() if length != size]:
            raise BadMessage(f"{short[0]} has {lengths[short[0]]} values, but the batch has {size} galaxies")
        values, bad = np.full((len(columns), size), np.nan), np.zeros(size, bool)
        with np.errstate(invalid="ignore"):  # a signalling NaN is as good as any
            for row, name in enumerate(columns):
                column = _sifted(arrays.get(name, np.nan), NUMBERS, bad)
                values[row] = (
                    np.ma.filled(column.astype(float), np.nan) if type(column) is np.ma.MaskedArray else column
                )
        identities = _identities(arrays.get("the id", [None] * size), bad)
        values[:, bad.nonzero()[0]] = np.nan
        return Batch(Block(layout, identities, values, bad), size, typed, (layout, identities.dtype))

    def gather(self, decoded: Sequence[Any], model: Model) -> Rows:
        if decoded and type(decoded[0]) is Batch:
            layouts, ids, values, bad = zip(*(batch.data for batch in decoded), strict=True)
            flags = np.concatenate(bad) * Flag.BAD_INPUT.value
            return Rows(np.concatenate(ids), _photometry(layouts[0], np.hstack(values), model), flags)
        by_layout: dict[profiles.Layout, list[int]] = {}
        for row, galaxy in enumerate(decoded):
            by_layout.setdefault(galaxy[0], []).append(row)
        flux, err = np.empty((2, len(decoded), len(self.bands)), np.float32)
        for layout, rows in by_layout.items():
            part = _photometry(layout, np.array([decoded[row][2] for row in rows], float).T, model)
            flux[rows], err[rows] = part.flux_njy, part.err_njy
        return Rows(np.array([galaxy[1] for galaxy in decoded], object), Photometry(self.bands, flux, err))


class KeepingDecoder:
    """Native messages, with the values of some keys copied to their results. An absent key is null."""

    keeps_key = has_doubles = True

    def __init__(self, plain: NativeDecoder, keep: Sequence[str]) -> None:
        self._plain, self._keep = plain, keep

    def decode(self, message: Message) -> Any:
        record = wire.unpack(message.value or b"")
        decoded = self._plain.of_record(record)
        if type(decoded) is not Batch:
            return decoded, [[kept.checked(name, record.get(name)) for name in self._keep]]
        columns = [_kept_column(name, record.get(name), decoded.size) for name in self._keep]
        return replace(decoded, data=(decoded, list(zip(*columns, strict=True))))

    def gather(self, decoded: Sequence[Any], model: Model) -> Rows:
        pairs = [item.data if type(item) is Batch else item for item in decoded]
        rows = self._plain.gather([plain for plain, _ in pairs], model)
        return replace(rows, extra=kept.columns(self._keep, [row for _, own in pairs for row in own], ()))


def _kept_column(name: str, column: Any, size: int) -> list[Any]:
    """One value in place of an array holds for the whole batch."""
    if type(column) not in (list, dict):
        return [kept.checked(name, column)] * size
    values = column if type(column) is list else _array(name, column).tolist()
    if len(values) != size:
        raise BadMessage(f"{name} has {len(values)} values, but the batch has {size} galaxies")
    return [kept.checked(name, value) for value in values]


def _photometry(layout: profiles.Layout, values: np.ndarray, model: Model) -> Photometry:
    model.check(layout.convention)
    return layout.read(dict(zip(layout.photometry_columns, values, strict=True))).photometry


def _array(name: str, column: Any) -> Any:
    if type(column) in (list, np.ndarray):
        return column
    if type(column) is dict and (array := wire.from_typed(name, column)).ndim == 1:
        return array
    raise BadMessage(f"{name} must be a flat array with one value a galaxy, like the batch's other columns")


def _sifted(column: Any, allowed: frozenset[type], bad: np.ndarray) -> Any:
    """The column with null for each value of another type, whose galaxy is marked in `bad`."""
    if type(column) is not list or allowed.issuperset(map(type, column)):
        return column
    bad |= [type(value) not in allowed for value in column]
    return [value if type(value) in allowed else None for value in column]


def _identities(column: Any, bad: np.ndarray) -> np.ndarray:
    if type(column) is list:
        return np.array(_sifted(column, IDS, bad), object)
    if column.dtype.kind == "f":
        raise BadMessage("the ids are floats, which cannot hold 64 bits; send integers or text")
    return np.array(column.tolist(), object) if np.ma.isMaskedArray(column) else column
