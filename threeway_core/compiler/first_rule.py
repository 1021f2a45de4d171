"""Which rule of a stage is the first true one, and which unknown rules hold the item instead."""

from collections import defaultdict
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.expression_sql.missing import Need, blame_key
from threeway_core.expression_sql.rule_index import first_true
from threeway_core.expression_sql.terms import Term
from threeway_core.policy import RuleStage
from threeway_core.values import DECISIONS, NUMBER

_MOST_LOOKUPS = 8  # up to so many rules each look up the action, and only where they are unknown


@dataclass(frozen=True)
class FirstRule:
    """The SQL for the outcome of a stage's conditions."""

    number: str  # of the first true rule; one past the last where there is none
    needs: list[Need]
    parts: list[Need] | None = None  # the same lacks by what the rules compare, in fewer needs


class RuleConditions:
    """A stage's conditions in the query: in indexes where they are many, and else one by one."""

    def __init__(self, scope: ExpressionCompiler, stage: RuleStage) -> None:
        self._scope, self._actions = scope, [rule.action for rule in stage.rules]
        self._exprs = exprs = {n: rule.when.expr for n, rule in enumerate(stage.rules, 1)}
        # One value that was never stored makes a whole rule unknown, which an index cannot say.
        self._indexes, others = scope.indexed(exprs, lambda expr: not scope.unseen_in(expr))
        self._truths = {n: scope.condition(exprs[n], f"rule {n}") for n in others}

    def first_rule(self) -> FirstRule:
        """Add the steps that find the first true rule."""
        query, actions = self._scope.query, self._actions
        number = first_true(self._indexes, self._truths, len(actions))
        [winner] = query.step("first true rule", {"rule": number})
        action = sql.lookup(actions, winner)
        if len(self._truths) > _MOST_LOOKUPS:
            [action] = query.step("action", {"action": action})

        def holds(number: int, truth: str) -> str:
            differs = f"{action} IS DISTINCT FROM {sql.literal(actions[number - 1])}"
            comes_first = f"{number} < {winner} AND {differs}"
            return sql.case([(f"{truth} IS NULL", comes_first)], "false")

        needs = {n: Need(self._exprs[n], holds(n, truth)) for n, truth in self._truths.items()}
        if not self._indexes:
            return FirstRule(winner, list(needs.values()))
        parts, groups = list(needs.values()), [DECISIONS.index(one) + 1 for one in actions]
        for index in self._indexes:
            lacks = index.unknown_before(Term(winner, NUMBER, query.depth), groups)
            parts += [Need(subject, lacks(numbers)) for subject, numbers in index.readers.items()]
            alike = defaultdict(list)
            for n in index.numbers:
                alike[blame_key(self._scope, self._exprs[n])].append(n)
            needs |= {same[0]: Need(self._exprs[same[0]], lacks(same)) for same in alike.values()}
        return FirstRule(winner, [needs[n] for n in sorted(needs)], parts)
