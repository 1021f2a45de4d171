"""Imports what only an extra installs."""

import shlex
import sys
from importlib import import_module
from typing import Any

from threeway_core.errors import ThreewayError


def import_extra(module: str, extra: str, what: str) -> Any:
    """The module. If it is not installed, this stops with the line that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise ThreewayError(f"{what} needs {module.partition('.')[0]}", hint_for(extra)) from None


def hint_for(extra: str) -> str:
    """How to add an extra to this very installation, whether it came from a clone or a wheel."""
    line = shlex.join([sys.executable, "-m", "pip", "install", f"threeway-decisions[{extra}]"])
    return f"install threeway's `{extra}` extra: {line}"
