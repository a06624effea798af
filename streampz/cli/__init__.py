"""The `streampz` command."""

import gc
import sys
from typing import Annotated, Any

import typer

from streampz.cli import demo, evaluate, hosts, inspect, predict, registry, stack, stream, train
from streampz.errors import StreampzError

GC_THRESHOLD = 200_000  # allocations between collections

app = typer.Typer(
    help="Calibrated photometric redshift PDFs, for Kafka streams and for catalogues.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in demo, train, predict, stack, evaluate, inspect, stream, hosts, registry:
    app.add_typer(module.app)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the release, and exit.")] = False) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"streampz {metadata.version('streampz')}")
        raise typer.Exit


def without_flag_types(command: Any) -> Any:
    """typer would print `<bool>` beside each flag in the help, as if it took a value."""
    for parameter in command.get_params(command.context_class(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        without_flag_types(subcommand)
    return command


def main() -> None:
    # numba's many long-lived objects make collections a third of a short command, and a
    # worker's polls add more.
    gc.set_threshold(GC_THRESHOLD)
    try:
        without_flag_types(typer.main.get_command(app))(prog_name="streampz")
    except (StreampzError, OSError) as error:
        sys.exit(f"streampz: {error}")
    finally:
        gc.freeze()
