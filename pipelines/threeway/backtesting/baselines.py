"""Compares a spec's loss with never buying evidence, and with always buying it."""

from dataclasses import replace

from threeway.backtesting.charges import Charges, loss_of
from threeway.backtesting.metrics import steady
from threeway.backtesting.results import Difference, Spending
from threeway.training.play_out import bought
from threeway_core import sql
from threeway_core.learning.confidence import mean_interval
from threeway_core.policy import Policy
from threeway_core.sql.database import Database


def spending(policy: Policy, charges: Charges, database: Database, judged: str) -> Spending:
    """The figures on what was bought, for the rows of `judged`, none of which is withdrawn."""
    flags = [charges.has_bought, *(sql.identifier(bought(name)) for name in charges.for_sale)]
    [(unanswered, priced, share, *shares)] = database.rows(
        f"""SELECT count(*) FILTER (is_unanswered), count(*) FILTER (is_priced),
            {", ".join(f"avg({flag}::INTEGER)" for flag in flags)} FROM {judged}"""
    )
    counts = Spending(
        bought=share,
        purchases=dict(zip(charges.for_sale, shares, strict=True)),
        priced_by_defer_row=charges.by_defer_row,
        unanswered=unanswered,
    )
    if not priced:
        return counts
    cases = _with_never_buy(f"(FROM {judged} WHERE is_priced)")

    def mean(amount: str) -> float:
        return steady(database.value(f"SELECT favg({amount}) FROM {cases}"))

    def difference(baseline: str) -> Difference:
        gap = mean(f"loss - {baseline}")
        spread = mean(f"pow(loss - {baseline} - {sql.literal(gap)}, 2)") ** 0.5
        return Difference(gap, mean_interval(gap, spread, max(priced - 1, 1)))

    baselines = ["never_buy", "always_buy"] if charges.for_sale else ["never_buy"]
    differences = {name: difference(name) for name in baselines}
    low, high = differences["never_buy"].interval
    has_review = any(not line.strategy.settles for line in policy.resolve)
    return replace(
        counts,
        spent=mean(charges.spent),
        never_buy=mean("never_buy"),
        always_buy=mean("always_buy") if charges.for_sale else None,
        differences=differences,
        deferring_pays=True if high < 0 else False if low > 0 else None,
        if_reviewed=mean(f"{charges.spent} + {loss_of('decision')}") if has_review else None,
    )


def _with_never_buy(cases: str) -> str:
    """Adds the loss where a case that could settle on its first day does, by the cheaper action.

    Those that have no chance by then all get the one action that is cheaper for them together.
    """
    extra = "fsum(loss_of_accept - loss_of_reject) FILTER (could_settle AND at_once IS NULL)"
    blanket = sql.case([(f"(SELECT {extra} FROM {cases}) < 0", "'accept'")], "'reject'")
    never_buy = sql.case([("could_settle", loss_of(f"coalesce(at_once, {blanket})"))], "loss")
    return f"(SELECT *, {never_buy} AS never_buy FROM {cases})"
