"""Turning the stream's settings into options, each of which can also come from a variable or a file."""

import difflib
import inspect
import os
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from streampz._util.toml import read_toml
from streampz.cli.options import Command, grouped
from streampz.errors import InputError
from streampz.stream.settings import ENV_PREFIX, SECRETS, Cluster

SINK, SINK_PREFIX = "sink", "output_"


def _parameter(field: Field, prefix: str, panel: str) -> inspect.Parameter:
    name, kind, default = prefix + field.name, field.type, field.default
    if default is MISSING:
        kind, default = (str | None, None) if prefix else (kind, inspect.Parameter.empty)
    flag = "--" + name.replace("_", "-")
    flags = f"{flag}/--no-{flag[2:]}" if kind is bool else flag
    option = typer.Option(
        flags, envvar=ENV_PREFIX + name.upper(), show_envvar=False, rich_help_panel=panel, **field.metadata
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _sink(given: dict[str, Any], source: Cluster) -> Cluster:
    """A second cluster inherits nothing, so that one's password never goes to the other."""
    if given["brokers"]:
        return Cluster(**given, prefix=SINK_PREFIX)
    if stray := [f.name for f in fields(Cluster)[1:] if given.get(f.name, f.default) != f.default]:
        raise InputError(
            f"--output-{stray[0].replace('_', '-')} describes a second cluster, and needs --output-brokers"
        )
    return source


def settings_options(command: Command) -> Command:
    """Replace each dataclass parameter by an option for each field. One named `sink` defaults to `source`."""
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(kind := parameter.annotation):
            prefix, panel = (
                (SINK_PREFIX, "Output cluster, if another") if name == SINK else ("", parameter.annotation.__name__)
            )
            options = [_parameter(field, prefix, panel) for field in fields(kind) if field.metadata]
            command = grouped(name, options, partial(_build, kind, prefix))(command)
    return command


def _build(kind: Any, prefix: str, arguments: dict[str, Any]) -> Any:
    given = {field.name: arguments.pop(prefix + field.name) for field in fields(kind) if field.metadata}
    return _sink(given, Cluster(**{name: arguments[name] for name in given})) if prefix else kind(**given)


def _read_config(context: typer.Context, path: Path | None) -> None:
    known = {str(parameter.name) for parameter in context.command.params}
    _check_variables(known | {prefix + secret for secret in SECRETS for prefix in ("", SINK_PREFIX)})
    if path is None:
        return
    context.default_map = {}
    repeatable = {parameter.name for parameter in context.command.params if parameter.multiple}
    for key, value in read_toml(path).items():
        name = key.replace("-", "_")
        if name not in known - {"config"} or isinstance(value, dict):
            close = difflib.get_close_matches(name, known, 1)
            hint = (
                f"did you mean {close[0]}?"
                if close and close != [name]
                else "its keys are serve's options, with no tables"
            )
            raise InputError(f"{path} has the unknown key {key!r}; {hint}")
        # As text, so that a file's values are checked exactly as the command line's are.
        texts = list(map(str, value if isinstance(value, list) else [value]))
        context.default_map[name] = texts if name in repeatable else ",".join(texts)


def _check_variables(known: set[str]) -> None:
    """Refuse near misses only: other commands, and Kubernetes for a Service named streampz, share the prefix."""
    for variable in os.environ:
        name = variable.removeprefix(ENV_PREFIX).lower()
        if variable.startswith(ENV_PREFIX) and name not in known:
            for close in difflib.get_close_matches(name, known, 1, cutoff=0.8):
                raise InputError(f"{variable} is no option of serve; did you mean {ENV_PREFIX}{close.upper()}?")


Config = Annotated[
    Path | None,
    typer.Option(
        envvar=ENV_PREFIX + "CONFIG", callback=_read_config, is_eager=True, help="A TOML file of these options."
    ),
]
