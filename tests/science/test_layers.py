"""Imports point down only."""

import ast
from pathlib import Path

import streampz

LAYERS = [
    {"cli", "__init__", "__main__"},
    {"stream", "alerts", "hosts", "catalogs", "registry"},
    {"training", "evaluation"},
    {"model", "artifact", "ensemble", "provenance"},
    {"members", "combine", "outliers", "cells", "fallback", "som"},
    {"estimates", "profiles", "survey", "summaries", "dense", "pdf", "grid", "photometry", "arrow"},
    {"lanes", "flags", "files", "errors", "threads", "nulls", "data"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(streampz.__file__).parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ([*alias.name.split("."), "__init__"] for alias in node.names)


def test_no_module_imports_from_a_layer_above_it():
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {parts[1]}"
        for path in PACKAGE.rglob("*.py")
        for parts in imported(path)
        if parts[0] == "streampz"
        and DEPTH.get(parts[1], 0) < DEPTH[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upwards == []
