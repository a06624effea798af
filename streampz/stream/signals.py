"""Stopping in good order."""

import signal
from collections.abc import Callable


def on_stop(action: Callable[[], None]) -> None:
    """Call `action` on SIGTERM or Ctrl-C, in place of exiting."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())
