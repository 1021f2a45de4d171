"""Imports what only an extra installs."""

from importlib import import_module
from typing import Any

from threeway_core.errors import ThreewayError


def import_extra(module: str, extra: str, what: str) -> Any:
    """The module. If it is not installed, this stops with the line that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        hint = f'install threeway with its `{extra}` extra: pip install ".[{extra}]"'
        raise ThreewayError(f"{what} needs {module.partition('.')[0]}", hint) from None
