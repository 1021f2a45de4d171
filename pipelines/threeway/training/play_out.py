"""Puts past cases through the days that an item would see: evidence is ordered, comes, is used."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.purchases import is_worth_ordering
from threeway_core.expression_sql.expected_loss import cheaper_action
from threeway_core.model import subjects
from threeway_core.model.kinds import Model
from threeway_core.policy import Policy
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over

CASE = "case_number"

Columns = Callable[[Plan], Mapping[str, str]]


def bought(evidence: str) -> str:
    """The name of the flag that says that a case ordered this evidence."""
    return f".bought.{evidence}"


@dataclass(frozen=True)
class PlayOut:
    """A policy's plan over cases that see the evidence `for_sale` only once they have ordered it.

    What is ordered comes before any deadline, as the history has it. No person reviews a case.
    """

    database: Database
    policy: Policy
    models: Mapping[str, Model]
    for_sale: Sequence[str]

    def days(self, cases: str, columns: Columns) -> tuple[str, str]:
        """Relations for the first day of each of `cases`, and for its last before any deadline.

        Both have `CASE`, `decision`, `columns` and each `bought`. The last also has `final`, which
        is the decision after every deadline.
        """
        plan = Plan(self.policy, self.models)
        flags = [sql.identifier(bought(name)) for name in self.for_sale]
        orders = {
            bought(name): f"{flag} OR {is_worth_ordering(plan, name)}"
            for name, flag in zip(self.for_sale, flags, strict=True)
        }
        is_ordering = sql.any_of(
            f"({order}) != {flag}" for order, flag in zip(orders.values(), flags, strict=True)
        )
        chosen = {"decision": plan.outcome["decision"], "is_ordering": is_ordering, **orders}
        query = plan.select(chosen | dict(columns(plan)), keep=[CASE])

        rows = f"SELECT {', '.join(['*', *(f'false AS {flag}' for flag in flags)])} FROM ({cases})"
        days = [self.database.temp_table(over(self._seen(rows), query))]
        while self.database.value(f"SELECT bool_or(is_ordering) FROM {days[-1]}"):
            rows = self._with_orders(cases, f"{days[-1]} WHERE is_ordering")
            days.append(self.database.temp_table(over(self._seen(rows), query)))
        last = " UNION ALL ".join(f"FROM {day} WHERE NOT is_ordering" for day in days)
        return days[0], self._with_final(plan, cases, f"({last})")

    def _with_orders(self, cases: str, day: str) -> str:
        names = [CASE, *(sql.identifier(bought(name)) for name in self.for_sale)]
        return f"FROM ({cases}) JOIN (SELECT {', '.join(names)} FROM {day}) USING ({CASE})"

    def _seen(self, rows: str) -> str:
        """The rows without the evidence that they have not ordered."""
        hidden = {}
        for name in self.for_sale:
            flag, arrived = sql.identifier(bought(name)), subjects.arrived(name)
            hidden[arrived] = f"{flag} AND {sql.identifier(arrived)}"
            hidden |= {
                column: sql.case([(flag, sql.identifier(column))])
                for column in self.database.column_types(f"({rows})")
                if column.startswith(f"{name}.")
            }
        return f"SELECT * REPLACE ({sql.select_list(hidden)}) FROM ({rows})" if hidden else rows

    def _with_final(self, plan: Plan, cases: str, last: str) -> str:
        waits = list({line.after: None for line in self.policy.resolve if line.after})
        if not waits:
            return f"(SELECT *, decision AS final FROM {last})"
        now, since = subjects.AS_OF, subjects.DEFERRED_SINCE
        waiting = self._seen(self._with_orders(cases, f"{last} WHERE decision = 'defer'"))
        later = f"""SELECT * REPLACE ({now} + wait AS {now}, {now} AS {since})
            FROM ({waiting}), unnest({sql.literal(waits)}) waits(wait)"""
        answers = plan.select({"answer": plan.outcome["decision"]}, keep=[CASE, now])
        settled = self.database.temp_table(
            f"""SELECT {CASE}, arg_min(answer, {now}) FILTER (answer != 'defer') AS answer
            FROM ({over(later, answers)}) GROUP BY {CASE}"""
        )
        return f"""(SELECT * EXCLUDE answer, coalesce(answer, decision) AS final
            FROM {last} LEFT JOIN {settled} USING ({CASE}))"""


def last_chance(plan: Plan) -> str:
    """SQL for the chance of good at the last stage that gave the item one."""
    chances = [chance.sql for chance in reversed(plan.chances.values())]
    return f"coalesce({', '.join(chances) or 'NULL::DOUBLE'})"


def cheaper_at_last(plan: Plan, losses: str) -> str:
    """SQL for the cheaper of accept and reject at the item's `last_chance`, if it has one."""
    [chance] = plan.scope.numbers("last chance", {"chance": last_chance(plan)})
    return cheaper_action(plan.scope, plan.policy.losses[losses], chance)[0]
