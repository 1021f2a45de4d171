"""Runs three-way decisions. Each command of `threeway` is the function of the same name here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dsl import SpecError as SpecError
    from pipelines.commands.backtest import backtest as backtest
    from pipelines.commands.check import check as check
    from pipelines.commands.compile import compile as compile
    from pipelines.commands.diff import diff as diff
    from pipelines.commands.erase import erase as erase
    from pipelines.commands.explain import explain as explain
    from pipelines.commands.fmt import fmt as fmt
    from pipelines.commands.init import init as init
    from pipelines.commands.mine import mine as mine
    from pipelines.commands.queue import queue as queue
    from pipelines.commands.readmit import readmit as readmit
    from pipelines.commands.reopen import reopen as reopen
    from pipelines.commands.replay import replay as replay
    from pipelines.commands.report import report as report
    from pipelines.commands.review import review as review
    from pipelines.commands.run import compile_flow as compile_flow
    from pipelines.commands.run import run as run
    from pipelines.commands.serve import serve as serve
    from pipelines.commands.status import status as status
    from pipelines.commands.test import test as test
    from pipelines.commands.verify import verify as verify
    from pipelines.commands.withdraw import withdraw as withdraw
    from pipelines.options import LedgerBusyError as LedgerBusyError
    from pipelines.options import Resources as Resources
    from threeway_core.errors import DataError as DataError
    from threeway_core.errors import ThreewayError as ThreewayError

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
_HOMES = {name: f"pipelines.commands.{name}" for name in COMMANDS} | {
    "compile_flow": "pipelines.commands.run",
    "Resources": "pipelines.options",
    "LedgerBusyError": "pipelines.options",
    "ThreewayError": "threeway_core.errors",
    "DataError": "threeway_core.errors",
    "SpecError": "dsl",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipelines' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
