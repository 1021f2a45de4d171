"""What a past case costs: the evidence that it orders, its wait, and the decision that follows."""

from collections import defaultdict
from collections.abc import Iterable

from threeway.training.arrived import is_awaited
from threeway.training.play_out import bought
from threeway_core import sql
from threeway_core.compiler.purchases import first_readers
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.model.expressions import Arrived, Column, expressions_in
from threeway_core.policy import Policy, ScoredStage
from threeway_core.thresholds.learned import realised
from threeway_core.values import ACTIONS, NUMBER, WITHDRAWN

LOSSES = [f"loss_of_{action}" for action in ACTIONS]


class Charges:
    """SQL for a case's costs, over the columns of `amounts` and of `PlayOut.days`.

    `for_sale` is the evidence that a case must buy, with the index of its first reader. That is all
    that has a price or is ordered, and what a stage waits for after a score has passed the case on.
    Other evidence is taken to be at hand.
    """

    def __init__(self, policy: Policy, losses: str | None) -> None:
        self._policy, self._losses = policy, losses
        ordered = {output.requests for output in policy.outputs}
        scored = [n for n, stage in enumerate(policy.stages) if isinstance(stage, ScoredStage)]
        self.for_sale = {
            name: reader
            for name, reader in first_readers(policy).items()
            if name in policy.prices
            or name in ordered
            or (scored and reader > scored[0] and self._is_needed(name))
        }
        self._priced = [name for name in self.for_sale if name in policy.prices]
        # Evidence with no price costs a deferral, unless it comes along with some that has one.
        paid_for = {self.for_sale[name] for name in self._priced}
        self.by_defer_row = [name for name, at in self.for_sale.items() if at not in paid_for]

    def _is_needed(self, evidence: str) -> bool:
        policy = self._policy
        needs = (
            leaf for expr in expressions_in(policy.stages) for leaf in policy.reader.needs(expr)
        )
        is_read = any(isinstance(leaf, Column) and leaf.source == evidence for leaf in needs)
        return is_read or is_awaited(policy, Arrived(evidence=evidence))

    @property
    def reads(self) -> list[object]:
        """What the history must be read for."""
        prices = [self._policy.prices[name] for name in self._priced]
        filters = [output.when for output in self._policy.outputs if output.requests]
        return [*prices, *filters, *(Arrived(evidence=name) for name in self.for_sale)]

    def amounts(self, scope: ExpressionCompiler) -> dict[str, str]:
        """Each of `LOSSES`, each price, and `is_priced`, which says that they are all known."""
        cells = self._policy.losses[self._losses].cells() if self._losses else []
        losses = realised([scope.term(cell, "loss", NUMBER).sql for cell in cells])
        columns = dict(zip(LOSSES, losses or ["NULL::DOUBLE"] * len(LOSSES), strict=True))
        for name in self._priced:
            columns[_price(name)] = scope.term(self._policy.prices[name], "price", NUMBER).sql
        known = sql.all_of(f"{amount} IS NOT NULL" for amount in columns.values())
        return columns | {"is_priced": known}

    @property
    def has_bought(self) -> str:
        """The condition that the case ordered any evidence."""
        return sql.any_of(sql.identifier(bought(name)) for name in self.for_sale)

    @property
    def spent(self) -> str:
        """What the case paid for the evidence that it ordered."""
        return self._fees((name, sql.identifier(bought(name))) for name in self.for_sale)

    def fee_to_reach(self, position: int) -> str:
        """The price of all the evidence that the stages up to this one read."""
        return self._fees((name, "true") for name, at in self.for_sale.items() if at <= position)

    def _fees(self, orders: Iterable[tuple[str, str]]) -> str:
        fees, deferrals = [], defaultdict(list)
        for name, is_ordered in orders:
            if name in self._priced:
                fees.append((is_ordered, sql.identifier(_price(name))))
            elif name in self.by_defer_row:
                deferrals[self.for_sale[name]].append(is_ordered)
        fees += [(sql.any_of(flags), "loss_of_defer") for flags in deferrals.values()]
        return f"({' + '.join(sql.case([fee], '0e0') for fee in fees) or '0e0'})"

    @property
    def loss(self) -> str:
        """All that the case cost. One that waits for a deadline and buys nothing pays for that."""
        waited = f"decision = 'defer' AND final != 'defer' AND NOT {self.has_bought}"
        return f"{self.spent} + {loss_of('final')} + {sql.case([(waited, 'loss_of_defer')], '0')}"


def loss_of(decision: str) -> str:
    """SQL for what a decision, which is given as SQL, costs the case."""
    losses = {"accept": "loss_of_accept", "reject": "loss_of_reject", WITHDRAWN: "0e0"}
    return sql.case(((f"{decision} = '{a}'", loss) for a, loss in losses.items()), "loss_of_defer")


def _price(evidence: str) -> str:
    return f".price.{evidence}"
