"""The text of --where as a tree of conditions. Python's parser reads it, and nothing ever runs it."""

import ast
import re
import warnings
from typing import NamedTuple

from streampz.errors import InputError

LONGEST = 20_000
DEEPEST = 50
EXAMPLE = "ZWARN == 0 and SPECTYPE == 'GALAXY'"
_KEYWORDS = {word.lower(): word for word in ("and", "or", "not", "in", "is", "True", "False", "None")}
_KEYWORDS["null"] = "None"
_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")|`(?P<quoted>[^`]+)`|(?<![\w.])(?P<word>[^\W\d]\w*)(?P<call>\s*\()?"""
    r"|(?P<equals>(?<![=!<>])=(?!=))|(?P<comment>#)"
)


class Expression(NamedTuple):
    """Each name in `tree` is a key of `columns`, so that a column may be called class, or `g-r` in backticks."""

    tree: ast.expr
    columns: dict[str, str]


def parse(text: str, option: str = "--where") -> Expression:
    if len(text) > LONGEST:
        raise InputError(f"{option} may have up to {LONGEST:,} characters")
    columns: dict[str, str] = {}
    source = _TOKEN.sub(lambda token: _as_python(token, columns), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({source}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f'{option} cannot read {text[:200]!r}; write a condition such as "{EXAMPLE}"') from None
    level: list[ast.AST] = [tree]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError(f"{option} may be nested up to {DEEPEST} deep")
    return Expression(tree, columns)


def _as_python(token: re.Match[str], columns: dict[str, str]) -> str:
    if token["text"]:
        return repr(token["text"][1:-1])
    if token["equals"]:
        return "=="
    if token["comment"]:
        return "?"  # Python would ignore the rest of the condition, where this makes it refuse.
    if keyword := _KEYWORDS.get((token["word"] or "").lower()):
        return keyword + (token["call"] or "")
    if token["call"]:
        return token[0].lower()
    key = f"column{len(columns)}"
    columns[key] = token["quoted"] or token["word"]
    return f" {key} "
