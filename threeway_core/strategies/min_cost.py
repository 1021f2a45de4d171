"""`min_cost`: the cheaper of accept and reject, once waiting is no longer a choice."""

from threeway_core.expression_sql.expected_loss import cheaper_action
from threeway_core.model.kinds import LossesName, StageName
from threeway_core.strategies.base import Answer, Deferral, Strategy


class MinCost(Strategy):
    """The strategy that takes the lower expected loss at a stage's chance. A tie accepts."""

    keyword = "min_cost"
    positional = ("stage", "losses")
    weighs_item = True

    stage: StageName
    losses: LossesName

    def answer(self, deferral: Deferral) -> Answer:
        table, chance = deferral.losses[self.losses], deferral.chances[self.stage]
        action, risk = cheaper_action(deferral.scope, table, chance)
        return Answer(action, risk.notes)
