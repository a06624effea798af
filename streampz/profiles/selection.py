"""The rows that --where selects. As in SQL, a condition on a null is unknown, and an unknown row is left out."""

import ast
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from streampz.errors import InputError
from streampz.profiles import tables
from streampz.profiles.expression import EXAMPLE, parse
from streampz.profiles.names import Names

COMPARISONS: dict[type, Callable] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
ARITHMETIC: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
BITWISE: dict[type, Callable] = {ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or}
FUNCTIONS: dict[str, Callable] = {"abs": np.abs, "sqrt": np.sqrt, "log10": np.log10}
TRUE, FALSE = ("true", "t"), ("false", "f")


class Term(NamedTuple):
    """A column or a constant, and where it is null. Constants stay Python's, so they take a column's precision."""

    values: Any
    null: Any = np.False_

    @property
    def kind(self) -> str:
        return np.asarray(self.values).dtype.kind


class Selection:
    """A condition, with its names matched to a table's columns."""

    def __init__(self, text: str, names: Names, option: str = "--where") -> None:
        self.text, self._option = text, option
        self._tree, written = parse(text, option)
        purpose = f"for {option} (text goes in quotes)"
        self._columns = {key: names.require([name], purpose) for key, name in written.items()}
        self.columns = tuple(dict.fromkeys(self._columns.values()))
        if not self.columns:
            raise InputError(f'{option} names no column; write a condition such as "{EXAMPLE}"')

    def rows(self, table: tables.Table) -> np.ndarray:
        terms = {name: Term(*tables.comparable(table, name)) for name in self.columns}
        columns = {key: terms[name] for key, name in self._columns.items()}
        try:
            with np.errstate(all="ignore"):
                holds, unknown = _condition(_evaluate(self._tree, columns))
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{self._option} {self.text[:200]!r}: {error}") from None
        return holds & ~unknown


def _evaluate(node: ast.expr, columns: dict[str, Term]) -> Term:
    match node:
        case ast.Name(key) if key in columns:
            return columns[key]
        case ast.Constant(bool() | int() | float() | str() as value):
            return Term(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return Term(-number)
        case ast.UnaryOp(ast.USub(), operand):
            return _computed(np.negative, _evaluate(operand, columns))
        case ast.UnaryOp(ast.UAdd(), operand):
            return _evaluate(operand, columns)
        case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
            return _not(_evaluate(operand, columns))
        case ast.BoolOp(joint, operands):
            return reduce(_and if isinstance(joint, ast.And) else _or, (_evaluate(one, columns) for one in operands))
        case ast.BinOp(left, operation, right):
            return _binary(type(operation), _evaluate(left, columns), _evaluate(right, columns))
        case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
            return _computed(FUNCTIONS[name], _evaluate(argument, columns))
        case ast.Compare(first, tests, others):
            if any(isinstance(inner, ast.BinOp) and type(inner.op) in BITWISE for inner in others[:-1]):
                raise TypeError("join conditions with and or or, since & and | bind before a comparison")
            triples = zip([first, *others], tests, others, strict=False)
            return reduce(_and, (_test(*triple, columns) for triple in triples))
    raise TypeError(f"it may hold only columns, constants, comparisons, arithmetic and {', '.join(FUNCTIONS)}")


def _test(subject: ast.expr, test: ast.cmpop, right: ast.expr, columns: dict[str, Term]) -> Term:
    left = _evaluate(subject, columns)
    match test, right:
        case ast.Is() | ast.Eq(), ast.Constant(None):
            return Term(left.null)
        case ast.IsNot() | ast.NotEq(), ast.Constant(None):
            return Term(~left.null)
        case ast.In() | ast.NotIn(), _:
            options = right.elts if isinstance(right, ast.Tuple | ast.List | ast.Set) else [right]
            equal = (_compared(operator.eq, left, _evaluate(option, columns)) for option in options)
            among = reduce(_or, equal, Term(np.False_, left.null))
            return among if isinstance(test, ast.In) else _not(among)
        case ast.Is() | ast.IsNot(), _:
            raise TypeError("is goes only with null; compare values with ==")
    return _compared(COMPARISONS[type(test)], left, _evaluate(right, columns))


def _compared(comparison: Callable, left: Term, right: Term) -> Term:
    null = left.null | right.null
    if np.all(null):  # A column of nulls has no type to go by.
        return Term(np.zeros_like(null), null)
    if {left.kind, right.kind} == {"b", "U"}:
        left, right = _condition(left), _condition(right)
    if (left.kind == "U") != (right.kind == "U"):
        raise TypeError("it compares text with a number; put text in quotes, and numbers without")
    return Term(np.asarray(comparison(left.values, right.values)), null)


def _binary(operation: type, left: Term, right: Term) -> Term:
    if operation in ARITHMETIC:
        return _computed(ARITHMETIC[operation], left, right)
    if operation in BITWISE and "b" in (left.kind, right.kind):
        return (_and if operation is ast.BitAnd else _or)(left, right)
    if operation in BITWISE:
        return Term(BITWISE[operation](_integers(left), _integers(right)), left.null | right.null)
    if operation is ast.Mod:
        return Term(np.mod(_integers(left), _integers(right)), left.null | right.null | (right.values == 0))
    raise TypeError("its operators may be + - * / ** % & and |")


def _computed(function: Callable, *terms: Term) -> Term:
    """In double precision, where no integer can overflow. NaN is null."""
    if any(term.kind == "U" for term in terms):
        raise TypeError("it does arithmetic on text")
    values = function(*(np.asarray(term.values, float) for term in terms))
    return Term(values, reduce(operator.or_, (term.null for term in terms), np.isnan(values)))


def _integers(term: Term) -> Any:
    """pandas stores integers as floats if any is null."""
    if term.kind in "iu":
        return term.values
    if term.kind != "f" or np.any((term.values % 1 != 0) & ~term.null):
        raise TypeError("%, & and | need whole numbers")
    return np.where(term.null, 0, term.values).astype(np.int64)


def _condition(term: Term) -> Term:
    """Some formats store true and false as text, or as 1 and 0."""
    values = np.asarray(term.values)
    if term.kind == "b":
        return Term(values, term.null)
    true, false = (TRUE, FALSE) if term.kind == "U" else ((1,), (0,))
    values = np.strings.lower(values) if term.kind == "U" else values
    if not np.all(np.isin(values, true + false) | term.null):
        raise TypeError("a column that is not true or false needs a comparison, such as == 0")
    return Term(np.isin(values, true), term.null)


def _not(term: Term) -> Term:
    holds, unknown = _condition(term)
    return Term(~holds, unknown)


def _and(left: Term, right: Term) -> Term:
    """False if either is, even where the other is unknown."""
    left, right = _condition(left), _condition(right)
    possible = (left.values | left.null) & (right.values | right.null)
    return Term(possible, possible & (left.null | right.null))


def _or(left: Term, right: Term) -> Term:
    return _not(_and(_not(left), _not(right)))
