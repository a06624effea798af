"""The `streampz` command."""

import gc
import sys

import typer

from streampz.cli import demo, evaluate, hosts, predict, registry, stream, train
from streampz.errors import StreampzError

app = typer.Typer(
    help="Calibrated photometric redshift PDFs, for Kafka streams and for catalogues.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in demo, train, predict, evaluate, stream, hosts, registry:
    app.add_typer(module.app)


def main() -> None:
    # numba's many long-lived objects make collections, during its import and at exit, a third of a short command.
    gc.set_threshold(200_000)
    try:
        app(prog_name="streampz")
    except (StreampzError, OSError) as error:
        sys.exit(f"streampz: {error}")
    finally:
        gc.freeze()
