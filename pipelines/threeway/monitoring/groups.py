"""The groups that `monitor by` names."""

from dataclasses import dataclass

from threeway.ledger import Inputs, Ledger
from threeway.printing import cell_text
from threeway_core import sql
from threeway_core.expression_sql.constants import constant_values
from threeway_core.expression_sql.terms import rank
from threeway_core.model.expressions import Apply, Arrived, Attribute, resolved
from threeway_core.policy import Policy
from threeway_core.sql.pipeline import over

MOST_GROUPS = 20


@dataclass(frozen=True)
class GroupLabel:
    """A group's name, and whether its items share a value."""

    name: str
    has_value: bool = True


class GroupValues:
    """A `table` of each item's value under each grouping.

    It is the value that the item was decided on or, where there was none, the last one seen.
    """

    def __init__(self, ledger: Ledger, policy: Policy, items: str, events: str) -> None:
        """`items` is a relation of each `item`, and `events` of the one that decided it."""
        self._database, self._policy = ledger.database, policy.watching(policy.watched)
        self._columns = {one.label: f"value_{n}" for n, one in enumerate(policy.groupings)}
        last = ledger.latest()
        inputs = Inputs(ledger, self._policy, last.run)
        scope = self._policy.scope(inputs.null_causes)
        values, choices = {"item": "item"}, {}
        for grouping in policy.groupings:
            term, name = scope.term(grouping.expr), self._columns[grouping.label]
            values[name] = (
                rank(term) if term.type and term.type.levels else scope.shown(grouping.expr)
            )
            is_of_its_time = any(isinstance(x, Arrived) for x in policy.reader.leaves(grouping))
            choices[name] = f"was.{name}" if is_of_its_time else f"coalesce(was.{name}, now.{name})"
        self._levels = {
            one.label: kind.levels
            for one in policy.groupings
            if (kind := scope.term(one.expr).type)
        }
        query = scope.query.select(sql.select_list(values))
        self.table = ledger.database.temp_table(
            f"""SELECT item, {sql.select_list(choices)}
            FROM {items} LEFT JOIN ({over(inputs.decided_on(events), query)}) was USING (item)
            LEFT JOIN ({over(inputs.of(events, last.clock), query)}) now USING (item)"""
        )

    def groups(self, grouping: Attribute) -> tuple[list[GroupLabel], str]:
        """The groups, and SQL for an item's place among them."""
        value = self._columns[grouping.label]
        commonest = self._database.rows(
            f"""FROM (SELECT {value}, {value}::VARCHAR, count(*) AS items FROM {self.table}
                WHERE {value} IS NOT NULL GROUP BY ALL ORDER BY items DESC, 1 LIMIT {MOST_GROUPS}
            ) ORDER BY 1"""
        )
        labels = [GroupLabel(self._name(grouping, found)) for found, _, _ in commonest]
        tests = [f"{value}::VARCHAR = {sql.literal(text)}" for _, text, _ in commonest]
        [(items, valued)] = self._database.rows(
            f"SELECT count(*), count({value}) FROM {self.table}"
        )
        if valued > sum(count for _, _, count in commonest):
            labels.append(GroupLabel("(other values)", has_value=False))
            tests.append(f"{value} IS NOT NULL")
        if items > valued:
            labels.append(GroupLabel("(no value)", has_value=False))
        return labels, sql.case(((test, str(n)) for n, test in enumerate(tests)), str(len(tests)))

    def _name(self, grouping: Attribute, value: object) -> str:
        policy, expr = self._policy, resolved(grouping.expr, self._policy.lets)
        if levels := self._levels.get(grouping.label):
            return levels[int(str(value)) - 1]
        if not (isinstance(expr, Apply) and expr.function == "band" and isinstance(value, float)):
            return f"{value:.15g}" if isinstance(value, float) else cell_text(value)
        cuts = [f"{cut:,.15g}" for cut in constant_values(expr.operands[1:], policy.lets) or ()]
        if value == 0:
            return f"under {cuts[0]}"
        start, *ends = cuts[int(value) - 1 :]
        return f"{start} to under {ends[0]}" if ends else f"{start} or more"
