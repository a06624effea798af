"""Helpers that every test folder uses."""

import os

import pytest


def require(condition, why):
    """Skip when something outside the package is missing; in CI, where all is installed, fail."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
