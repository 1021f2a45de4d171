"""The expected loss of each action, at an item's chance of being good."""

from dataclasses import dataclass

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Need
from threeway_core.expression_sql.terms import Term, compare
from threeway_core.model.losses import LossTable
from threeway_core.values import ACTIONS, NUMBER, Action


@dataclass(frozen=True)
class Risks:
    """The expected loss of each action, and the cells that must be known to compute it."""

    of: dict[Action, Term]
    needs: list[Need]
    if_right: str  # what is still lost, on average, when the answer is known to be right

    @property
    def notes(self) -> dict[str, str]:
        """The SQL of each expected loss, by the label that `explain` shows."""
        return {f"expected loss of {action}": term.sql for action, term in self.of.items()}


def risks(
    scope: ExpressionCompiler, table: LossTable, chance: Term, actions: tuple[Action, ...] = ACTIONS
) -> Risks:
    """Add the expected loss of each of `actions`, at a `chance` of good, to the query."""
    exprs = table.cells(actions)
    cells = [scope.term(expr, "loss", NUMBER) for expr in exprs]

    def mean(good: Term, bad: Term) -> str:
        return f"({chance} * {good} + (1e0 - {chance}) * {bad})"

    means = {
        f"expected loss of {action}": mean(*cells[2 * index : 2 * index + 2])
        for index, action in enumerate(actions)
    }
    needs = [
        Need(expr, f"{cell} IS NULL")
        for expr, cell in zip(exprs, cells, strict=True)
        if cell.constant is None
    ]
    terms = scope.numbers("expected losses", means)
    return Risks(dict(zip(actions, terms, strict=True)), needs, mean(cells[0], cells[3]))


def cheaper_action(scope: ExpressionCompiler, table: LossTable, chance: Term) -> tuple[str, Risks]:
    """SQL for the cheaper of 'accept' and 'reject', and the risks of the two. A tie accepts."""
    risk = risks(scope, table, chance, ("accept", "reject"))
    accepts = compare(risk.of["accept"], "<=", risk.of["reject"])
    return sql.case([(accepts, "'accept'"), (f"NOT {accepts}", "'reject'")]), risk
