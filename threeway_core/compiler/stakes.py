"""What is at stake for an item, by the spec's loss tables: for ranking reviews and for `diff`."""

from dataclasses import dataclass

from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.variants import table_used
from threeway_core.expression_sql.expected_loss import risks
from threeway_core.policy import Policy
from threeway_core.strategies.min_cost import MinCost
from threeway_core.values import ACTIONS, Action


@dataclass(frozen=True)
class Stakes:
    """SQL for an item's expected losses at the last chance it got; null where it got none."""

    expected_loss: dict[Action, str]
    avoidable: str  # what a right answer would save, against the cheaper of accept and reject

    def of(self, decision: str) -> str:
        """SQL for the expected loss of a decision, which is given as SQL."""
        return sql.case((f"{decision} = '{a}'", loss) for a, loss in self.expected_loss.items())


def stakes(plan: Plan) -> Stakes | None:
    """Add the stakes to a plan. None if it has no loss table, or no stage that gives a chance."""
    if not (plan.policy.losses and plan.chances):
        return None
    plan.scope.query.topic = "stakes"
    by_stage = [
        (
            f"{chance} IS NOT NULL",
            risks(plan.scope, plan.policy.losses[losses_for(plan.policy, stage)], chance),
        )
        for stage, chance in reversed(plan.chances.items())
    ]
    return Stakes(
        {
            action: sql.case((has, risk.of[action].sql) for has, risk in by_stage)
            for action in ACTIONS
        },
        sql.case(
            (has, f"least({risk.of['accept']}, {risk.of['reject']}) - {risk.if_right}")
            for has, risk in by_stage
        ),
    )


def pricing_table(plan: Plan) -> str | None:
    """The one loss table that prices every decider's outcomes, so that they can be compared."""
    return losses_for(plan.policy, next(reversed(plan.chances), "")) if plan.policy.losses else None


def losses_for(policy: Policy, stage_name: str) -> str:
    """The name of the loss table that goes with a stage's chance, or else of the first one."""
    for stage in policy.stages:
        if stage.name == stage_name and (table := table_used(stage)):
            return table
    for line in policy.resolve:
        if isinstance(line.strategy, MinCost) and line.strategy.stage == stage_name:
            return line.strategy.losses
    return next(iter(policy.losses))
