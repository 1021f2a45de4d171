"""Runs three-way decisions. Each command of `threeway` is the function of the same name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from threeway.commands.backtest import backtest as backtest
    from threeway.commands.check import check as check
    from threeway.commands.compile import compile as compile
    from threeway.commands.diff import diff as diff
    from threeway.commands.erase import erase as erase
    from threeway.commands.explain import explain as explain
    from threeway.commands.fmt import fmt as fmt
    from threeway.commands.init import init as init
    from threeway.commands.mine import mine as mine
    from threeway.commands.queue import queue as queue
    from threeway.commands.readmit import readmit as readmit
    from threeway.commands.reopen import reopen as reopen
    from threeway.commands.replay import replay as replay
    from threeway.commands.report import report as report
    from threeway.commands.review import review as review
    from threeway.commands.run import compile_flow as compile_flow
    from threeway.commands.run import run as run
    from threeway.commands.serve import serve as serve
    from threeway.commands.status import status as status
    from threeway.commands.test import test as test
    from threeway.commands.verify import verify as verify
    from threeway.commands.withdraw import withdraw as withdraw
    from threeway.options import LedgerBusyError as LedgerBusyError
    from threeway.options import Resources as Resources
    from threeway_core.errors import DataError as DataError
    from threeway_core.errors import ThreewayError as ThreewayError
    from threeway_dsl import SpecError as SpecError

COMMANDS = (
    "run",
    "status",
    "check",
    "compile",
    "explain",
    "replay",
    "verify",
    "diff",
    "queue",
    "review",
    "reopen",
    "withdraw",
    "erase",
    "readmit",
    "mine",
    "serve",
    "report",
    "test",
    "fmt",
    "init",
    "backtest",
)

# Imported on first use, so that each command starts with only what it needs.
_HOMES = {name: f"threeway.commands.{name}" for name in COMMANDS} | {
    "compile_flow": "threeway.commands.run",
    "Resources": "threeway.options",
    "LedgerBusyError": "threeway.options",
    "ThreewayError": "threeway_core.errors",
    "DataError": "threeway_core.errors",
    "SpecError": "threeway_dsl",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'threeway' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
