"""Imports point to earlier layers only, and never go round in a circle."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import streampz

LAYERS = """
errors flags fields data _util kernels grid cosmology redshifts classes convention photometry sampling pdf inspection
nz profiles estimates model
catalogs evaluation hosts registry training avro messages alerts stream __init__ rail cli __main__
""".split()  # noqa: SIM905
PACKAGE = Path(streampz.__file__).parent
MODULES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in PACKAGE.rglob("*.py")}


def imported(path):
    """The modules that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text())):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            top, *parts = (prefix + alias.name).split(".")
            guesses = (*parts,), (*parts, "__init__"), (*parts[:-1],), (*parts[:-1], "__init__")
            if top == "streampz":
                yield next(guess for guess in guesses if guess in MODULES)


IMPORTS = [(module, other) for module, path in MODULES.items() for other in imported(path)]


def test_no_module_imports_from_a_later_layer():
    assert [pair for pair in IMPORTS if LAYERS.index(pair[1][0]) > LAYERS.index(pair[0][0])] == []


def test_neither_modules_nor_neighbouring_packages_import_each_other():
    graph = defaultdict(set)
    for module, other in IMPORTS:
        graph[module].add(other)
        fork = next(depth for depth, names in enumerate(zip(module, other, strict=False)) if len(set(names)) > 1)
        if len(module) > fork + 1 and len(other) > fork + 1:
            graph[module[: fork + 1]].add(other[: fork + 1])
    assert len(list(TopologicalSorter(graph).static_order())) > 100  # it raises CycleError, which names the circle


def test_no_two_classes_share_a_name():
    names = [name for path in MODULES.values() for name in re.findall(r"^class (\w+)", path.read_text(), re.M)]
    assert sorted(names) == sorted(set(names))


def test_every_kernel_says_what_it_computes():
    functions = [node for path in MODULES.values() for node in ast.parse(path.read_text()).body]
    kernels = [f for f in functions if any("kernel" in ast.unparse(d) for d in getattr(f, "decorator_list", ()))]
    assert len(kernels) > 20 and [kernel.name for kernel in kernels if not ast.get_docstring(kernel)] == []
