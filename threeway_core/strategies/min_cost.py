"""`min_cost`: the cheaper of accept and reject, once waiting is no longer a choice."""

from threeway_core import sql
from threeway_core.expression_sql.expected_loss import risks
from threeway_core.expression_sql.terms import compare
from threeway_core.model.kinds import LossesName, StageName
from threeway_core.strategies.base import Answer, Deferral, Strategy


class MinCost(Strategy):
    keyword = "min_cost"
    positional = ("stage", "losses")
    weighs_item = True

    stage: StageName
    losses: LossesName

    def answer(self, deferral: Deferral) -> Answer:
        table, chance = deferral.losses[self.losses], deferral.chances[self.stage]
        risk = risks(deferral.scope, table, chance, ("accept", "reject")).of
        accepts = compare(risk["accept"], "<=", risk["reject"])
        return Answer(
            sql.case([(accepts, "'accept'"), (f"NOT {accepts}", "'reject'")]),
            {f"expected loss of {action}": term.sql for action, term in risk.items()},
        )
