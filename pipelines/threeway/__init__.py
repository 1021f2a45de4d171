"""Three-way decisions: accept, reject or defer. This module is the whole public API.

Each command of `threeway` is the function of the same name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from threeway.commands.backtest import backtest as backtest
    from threeway.commands.backup import backup as backup
    from threeway.commands.check import check as check
    from threeway.commands.compile import compile as compile
    from threeway.commands.desk import desk as desk
    from threeway.commands.diff import diff as diff
    from threeway.commands.erase import erase as erase
    from threeway.commands.example import example as example
    from threeway.commands.explain import explain as explain
    from threeway.commands.fmt import fmt as fmt
    from threeway.commands.init import init as init
    from threeway.commands.lsp import lsp as lsp
    from threeway.commands.mine import mine as mine
    from threeway.commands.model import model as model
    from threeway.commands.monitor import monitor as monitor
    from threeway.commands.queue import queue as queue
    from threeway.commands.readmit import readmit as readmit
    from threeway.commands.relink import relink as relink
    from threeway.commands.reopen import reopen as reopen
    from threeway.commands.replay import replay as replay
    from threeway.commands.report import report as report
    from threeway.commands.revert import revert as revert
    from threeway.commands.review import review as review
    from threeway.commands.run import compile_flow as compile_flow
    from threeway.commands.run import run as run
    from threeway.commands.run_all import run_all as run_all
    from threeway.commands.serve import serve as serve
    from threeway.commands.status import status as status
    from threeway.commands.test import test as test
    from threeway.commands.users import users as users
    from threeway.commands.verify import verify as verify
    from threeway.commands.views import decision_log as decision_log
    from threeway.commands.views import decisions as decisions
    from threeway.commands.withdraw import withdraw as withdraw
    from threeway.engine.run_order import RunsFailedError as RunsFailedError
    from threeway.guards.results import RunStoppedError as RunStoppedError
    from threeway.options import LedgerBusyError as LedgerBusyError
    from threeway.options import Resources as Resources
    from threeway_core.errors import DataError as DataError
    from threeway_core.errors import ThreewayError as ThreewayError
    from threeway_core.roughsets import *  # noqa: F403
    from threeway_dsl import SpecError as SpecError
    from threeway_dsl import parse as parse

COMMANDS = (
    "run",
    "status",
    "check",
    "compile",
    "explain",
    "replay",
    "verify",
    "backup",
    "relink",
    "diff",
    "queue",
    "review",
    "desk",
    "users",
    "reopen",
    "withdraw",
    "revert",
    "erase",
    "readmit",
    "mine",
    "serve",
    "report",
    "monitor",
    "test",
    "fmt",
    "lsp",
    "init",
    "example",
    "backtest",
    "model",
)

_ROUGH_SETS = (
    "Approximations",
    "Concept",
    "Condition",
    "DecisionTable",
    "OrderedTable",
    "Rule",
    "all_minimal_rules",
    "all_reducts",
    "approximate",
    "approximate_dominance",
    "approximate_intervals",
    "approximate_tolerance",
    "consistent_blocks",
    "core",
    "cut_points",
    "dominance_rules",
    "interval_granule",
    "interval_rules",
    "minimal_rules",
    "reduct",
    "significance",
    "tolerance_class",
)

# Imported on first use, so that each command starts with only what it needs.
_HOMES = {
    **{name: f"threeway.commands.{name}" for name in COMMANDS},
    **dict.fromkeys(_ROUGH_SETS, "threeway_core.roughsets"),
    "decisions": "threeway.commands.views",
    "decision_log": "threeway.commands.views",
    "parse": "threeway_dsl",
    "compile_flow": "threeway.commands.run",
    "run_all": "threeway.commands.run_all",
    "RunsFailedError": "threeway.engine.run_order",
    "Resources": "threeway.options",
    "LedgerBusyError": "threeway.options",
    "RunStoppedError": "threeway.guards.results",
    "ThreewayError": "threeway_core.errors",
    "DataError": "threeway_core.errors",
    "SpecError": "threeway_dsl",
}


if not TYPE_CHECKING:  # or a type checker would take any misspelt name for valid

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'threeway' has no attribute '{name}'")
        return getattr(import_module(_HOMES[name]), name)

    __all__ = sorted(_HOMES)


def __dir__() -> list[str]:
    return sorted(_HOMES)
