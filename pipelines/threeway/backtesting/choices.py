"""Chooses the history and the loss table that a backtest uses."""

from collections.abc import Collection

from threeway.backtesting.fold_evaluator import (
    scored_stages,
)
from threeway_core.compiler.stakes import losses_for
from threeway_core.errors import ThreewayError, suggestion_or_names
from threeway_core.policy import Policy
from threeway_core.values import fold


def chosen_history(policy: Policy, name: str | None) -> str:
    """The history that `--history` names, or else the spec's only one."""
    names = [history.name for history in policy.histories]
    if name:
        return _named("history", name, names)
    if not names:
        hint = 'add one, such as `history past = file("past.csv") good when outcome = "repaid"`'
        raise ThreewayError("the spec has no history to be judged on", hint)
    if len(names) > 1:
        hint = f"choose with --history: {', '.join(names)}"
        raise ThreewayError("the spec has more than one history", hint)
    return names[0]


def chosen_losses(policy: Policy, name: str | None) -> str | None:
    """The loss table that `--losses` names, or else the one that goes with the first chance."""
    if name:
        return _named("losses", name, policy.losses)
    first = next((stage.name for _, stage in scored_stages(policy) if stage.chance_of), "")
    return losses_for(policy, first) if policy.losses else None


def _named(option: str, name: str, known: Collection[str]) -> str:
    for candidate in known:
        if fold(candidate) == fold(name):
            return candidate
    hint = suggestion_or_names(name, known)
    raise ThreewayError(f"--{option} {name}: the spec has no such {option}", hint)
