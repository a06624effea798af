"""The words in which the schema is written.

Each kind of slot checks a stored value, and builds what it stands for.

A shape names its sizes, as in "features, 3*bands". A name is bound where it first appears, and must
then agree throughout its scope. What is in a `Choice`, a `Maybe` or a `Many` has a scope of its
own, inside the one around it.
"""

import math
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np


class Malformed(ValueError):
    """A stored value that does not fit its slot. The message starts with its path in the file."""


class Size(NamedTuple):
    value: int
    source: str  # the path that bound it


Sizes = ChainMap[str, Size]
# What must hold of a part, keyed by the complaint.
Rules = Callable[[Any, Mapping[str, int]], Mapping[str, Any]]


def _evaluate(formula: str, sizes: Sizes) -> int:
    """A formula such as "3*bands" or "redshifts-1"."""

    def value(name: str) -> int:
        return sizes[name].value if name in sizes else int(name)

    terms = formula.replace("-", "+-").split("+")
    return sum(math.prod(map(value, term.split("*"))) for term in terms)


def _agree(formula: str, found: int, path: str, sizes: Sizes) -> None:
    if formula.isidentifier() and found:
        sizes.setdefault(formula, Size(found, path))
    if not found or found != _evaluate(formula, sizes):
        raise Malformed(f"{path} has a length of {found}, not {_explained(formula, sizes)}")


def _explained(formula: str, sizes: Sizes) -> str:
    used = sorted(set(re.findall(r"\w+", formula)) & sizes.keys())
    bindings = (f"; {name} is {sizes[name].value} in {sizes[name].source}" for name in used)
    return formula + "".join(bindings)


def _tag(tree: Any) -> Any:
    return tree.get("type") if isinstance(tree, dict) else None


def _require(holds: Any, path: str, complaint: str) -> None:
    if not holds:
        raise Malformed(f"{path} {complaint}")


@dataclass(frozen=True)
class Value:
    """A number, text or plain map; or, given a `shape`, an array of the numpy type `kind`."""

    kind: Any
    shape: str | None = None
    below: str | None = None  # it holds indices, from 0 up to this size
    positive: bool = False
    finite: bool = True

    def build(self, value: Any, path: str, sizes: Sizes) -> Any:
        if self.shape is None:
            value = float(value) if self.kind is float and type(value) is int else value
            _require(type(value) is self.kind, path, f"is not a {self.kind.__name__}")
        else:
            formulae = self.shape.split(", ")
            is_typed = isinstance(value, np.ndarray) and value.dtype == self.kind
            complaint = f"is not an array of {np.dtype(self.kind)} with the shape ({self.shape})"
            _require(is_typed and value.ndim == len(formulae), path, complaint)
            for formula, length in zip(formulae, value.shape, strict=True):
                _agree(formula, length, path, sizes)
        if self.finite and self.kind not in (str, dict):
            _require(np.isfinite(value).all(), path, "is not finite")
        if self.positive:
            _require(np.min(value) > 0, path, "is not positive")
        if self.below:
            inside = np.min(value) >= 0 and np.max(value) < _evaluate(self.below, sizes)
            _require(inside, path, f"has an index outside 0 to {_explained(self.below, sizes)}")
        return value

    def flatten(self, value: Any) -> Any:
        return self.kind(value) if self.shape is None else value


@dataclass(frozen=True)
class Record:
    """A part of a model, stored as a map with its tag.

    A key in `defaults` may be absent from a file.
    """

    tag: str
    kind: Callable[..., Any]
    slots: dict[str, Any]
    rules: Rules | None = None
    defaults: dict[str, Any] = field(default_factory=dict)
    # Sizes, and the attributes of the part that give them.
    binds: dict[str, str] = field(default_factory=dict)

    def binding(self, **binds: str) -> Self:
        return replace(self, binds=binds)

    def build(self, tree: Any, path: str, sizes: Sizes) -> Any:
        _require(_tag(tree) == self.tag, path, f"is not a {self.tag}")
        tree = self.defaults | tree
        odd_keys = tree.keys() ^ {"type", *self.slots}
        _require(not odd_keys, path, f"lacks or should not have {list(odd_keys)}")
        slots = self.slots.items()
        part = self.kind(**{key: slot.build(tree[key], f"{path}.{key}", sizes) for key, slot in slots})
        for name, attribute in self.binds.items():
            _agree(name, getattr(part, attribute), f"{path}.{attribute}", sizes)
        if self.rules:
            lengths = {name: size.value for name, size in sizes.items()}
            for complaint, holds in self.rules(part, lengths).items():
                _require(holds, f"{path}:", complaint)
        return part

    def flatten(self, part: Any) -> dict[str, Any]:
        values = {key: slot.flatten(getattr(part, key)) for key, slot in self.slots.items()}
        return {"type": self.tag} | values


def record(tag: str, kind: type, rules: Rules | None = None, /, **slots: Any) -> Record:
    """A slot given as a pair has a default, for files from before it was added."""
    defaults = {key: slot[1] for key, slot in slots.items() if isinstance(slot, tuple)}
    return Record(tag, kind, slots | {key: slots[key][0] for key in defaults}, rules, defaults)


@dataclass(frozen=True)
class Choice:
    """One of several records, told apart by their tags."""

    records: tuple[Record, ...]

    def build(self, tree: Any, path: str, sizes: Sizes) -> Any:
        by_tag = {record.tag: record for record in self.records}
        _require(_tag(tree) in by_tag, path, f"is none of {', '.join(by_tag)}")
        return by_tag[tree["type"]].build(tree, path, sizes.new_child())

    def flatten(self, part: Any) -> dict[str, Any]:
        return next(record for record in self.records if record.kind is type(part)).flatten(part)


@dataclass(frozen=True)
class Maybe:
    """A slot that may be empty."""

    slot: Any

    def build(self, tree: Any, path: str, sizes: Sizes) -> Any:
        return None if tree is None else self.slot.build(tree, path, sizes.new_child())

    def flatten(self, part: Any) -> Any:
        return None if part is None else self.slot.flatten(part)


@dataclass(frozen=True)
class Many:
    """A list of `length` items, built as a tuple; or, with no length, a map by name."""

    slot: Any
    length: str | None = None

    def build(self, tree: Any, path: str, sizes: Sizes) -> Any:
        def build(key: Any, item: Any) -> Any:
            return self.slot.build(item, f"{path}.{key}", sizes.new_child())

        kind = list if self.length else dict
        _require(isinstance(tree, kind), path, "is not a list or map of the right kind")
        if not self.length:
            return {key: build(key, item) for key, item in tree.items()}
        _agree(self.length, len(tree), path, sizes)
        return tuple(build(number, item) for number, item in enumerate(tree))

    def flatten(self, parts: Any) -> Any:
        if not self.length:
            return {key: self.slot.flatten(part) for key, part in parts.items()}
        return [self.slot.flatten(part) for part in parts]
