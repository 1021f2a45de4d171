"""A `case` with many arms, such as a decision table, by way of indexes of its conditions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from threeway_core import sql
from threeway_core.expression_sql.axes import named
from threeway_core.expression_sql.rule_index import RuleIndex, first_true
from threeway_core.expression_sql.terms import Term
from threeway_core.sql.pipeline import Query
from threeway_core.values import BOOLEAN, TEXT


def taken_arm(
    query: Query, indexes: Sequence[RuleIndex], others: Mapping[int, Term], count: int
) -> Term:
    """The number of the first true condition, or `count + 1`; null after an unknown one."""
    true = first_true(indexes, {number: truth.sql for number, truth in others.items()}, count)
    unknowns = [index.first_unknown for index in indexes]
    arm = named(query, "true arm", true, [*(i.first_true for i in indexes), *others.values()])
    first = sql.case(((f"{truth} IS NULL", str(n)) for n, truth in others.items()), str(count + 1))
    is_known = f"{arm} <= least({', '.join([first, *map(str, unknowns)])})"
    return named(query, "arm", sql.case([(is_known, arm.sql)]), [arm, *unknowns])


def short_case(arm: Term, otherwise: Term, values: Sequence[Term]) -> list[Term]:
    """The operands of a `case` that gives the value of that arm, with the literals looked up."""
    options = [*values, otherwise]
    kinds = {option.type for option in options} - {None}
    # Text beside a time is a time, which it becomes only as an operand of its own.
    is_plain = not (TEXT in kinds and any(kind and kind.is_time for kind in kinds))
    literals: list[Any] = [option.constant if is_plain else None for option in options]
    arms: dict[Term, list[int]] = defaultdict(list)
    # Of two equal values, the first has its say on rounding, and that is the one after `else`.
    for number, option in [(len(options), otherwise), *enumerate(values, 1)]:
        if literals[number - 1] is None and option.sql != "NULL":
            arms[option].append(number)
    known = [option for option, one in zip(options, literals, strict=True) if one is not None]
    operands = [Term("NULL", None, computed=False, cheap=True)]
    if known:
        found = sql.lookup(literals, arm.sql)
        operands = [replace(known[0], sql=found, layer=arm.layer, cheap=False, constant=None)]
    for option, numbers in arms.items():
        operands += [
            Term(f"({arm} IN ({', '.join(map(str, numbers))}))", BOOLEAN, arm.layer),
            option,
        ]
    return operands
