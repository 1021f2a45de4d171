"""The expected loss of each action, at an item's chance of being good."""

from dataclasses import dataclass

from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Need
from threeway_core.expression_sql.terms import Term
from threeway_core.model.losses import LossTable
from threeway_core.values import ACTIONS, NUMBER, Action


@dataclass(frozen=True)
class Risks:
    of: dict[Action, Term]
    needs: list[Need]
    if_right: str  # what is still lost, on average, when the answer is known to be right


def risks(
    scope: ExpressionCompiler, table: LossTable, chance: Term, actions: tuple[Action, ...] = ACTIONS
) -> Risks:
    exprs = table.cells(actions)
    cells = [scope.term(expr, "loss", NUMBER) for expr in exprs]

    def mean(good: Term, bad: Term) -> str:
        return f"({chance} * {good} + (1e0 - {chance}) * {bad})"

    means = {
        f"expected loss of {action}": mean(*cells[2 * place : 2 * place + 2])
        for place, action in enumerate(actions)
    }
    needs = [
        Need(expr, f"{cell} IS NULL")
        for expr, cell in zip(exprs, cells, strict=True)
        if cell.constant is None
    ]
    terms = scope.numbers("expected losses", means)
    return Risks(dict(zip(actions, terms, strict=True)), needs, mean(cells[0], cells[3]))
