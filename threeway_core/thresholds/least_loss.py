"""`thresholds from LOSSES`: the action with the least expected loss."""

from collections.abc import Mapping

from threeway_core import sql
from threeway_core.expression_sql.constants import constant_values
from threeway_core.expression_sql.expected_loss import risks
from threeway_core.expression_sql.terms import compare
from threeway_core.model.expressions import Node
from threeway_core.model.kinds import LossesName, Model
from threeway_core.model.losses import LossTable, cuts_of
from threeway_core.thresholds.base import Regions, Scored, Thresholds
from threeway_core.values import NUMBER


class LeastLoss(Thresholds):
    """The thresholds that a loss table implies, which may differ from item to item."""

    losses: LossesName

    def regions(self, scored: Scored) -> Regions:
        assert scored.chance, "the checker requires a chance"
        risk = risks(scored.scope, scored.losses[self.losses], scored.chance)
        accept, reject, defer = risk.of.values()
        return Regions(
            # Accept is tried first, so ties go to accept and then to reject.
            accept=sql.all_of([compare(accept, "<=", reject), compare(accept, "<=", defer)]),
            reject=compare(reject, "<=", defer),
            needs=risk.needs,
            notes=self._cuts(scored) | risk.notes,
        )

    def _cuts(self, scored: Scored) -> dict[str, str]:
        """The item's own α and β, for people to read: `losses.cuts_of`, for cells that vary."""
        accept_good, accept_bad, reject_good, reject_bad, defer_good, defer_bad = (
            scored.scope.term(cell, "loss", NUMBER) for cell in scored.losses[self.losses].cells()
        )

        def crossing(extra_if_bad: str, saving_if_good: str) -> str:
            return f"({extra_if_bad}) / nullif(({extra_if_bad}) + ({saving_if_good}), 0)"

        gamma = crossing(f"{accept_bad} - {reject_bad}", f"{reject_good} - {accept_good}")
        alpha = crossing(f"{accept_bad} - {defer_bad}", f"{defer_good} - {accept_good}")
        beta = crossing(f"{defer_bad} - {reject_bad}", f"{reject_good} - {defer_good}")
        alpha = sql.case([(f"{accept_good} <= {defer_good}", f"greatest({alpha}, {gamma})")])
        beta = sql.case([(f"{reject_bad} <= {defer_bad}", f"least({beta}, {gamma})")])
        return {
            "accept from a chance of good of": alpha,
            "distance to accept": f"abs({scored.chance} - {alpha})",
            "reject up to a chance of good of": beta,
            "distance to reject": f"abs({scored.chance} - {beta})",
        }

    def describe(
        self, lets: Mapping[str, Node], losses: Mapping[str, LossTable], model: Model | None
    ) -> str:
        cells = constant_values(losses[self.losses].cells(), lets)
        cuts = cuts_of(cells) if cells else "its losses differ by item"
        return f"least expected loss by {self.losses}: {cuts}"
