"""The `streampz` command."""

import importlib
import importlib.util
import sys

import typer

from streampz.errors import StreampzError

app = typer.Typer(
    help="Calibrated photometric redshift PDFs, for Kafka streams and for catalogues.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in ("demo", "train", "predict", "evaluate", "stream", "hosts", "registry"):
    if importlib.util.find_spec(f"streampz.cli.{name}"):
        app.add_typer(importlib.import_module(f"streampz.cli.{name}").app)


def main() -> None:
    try:
        app(prog_name="streampz")
    except (StreampzError, OSError) as error:
        sys.exit(f"streampz: {error}")
