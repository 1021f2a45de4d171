"""Says why a stage could not decide an item: `missing: …` or `not seen: …`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from threeway_core import sql, subjects
from threeway_core.expressions import Column, Node, Score
from threeway_core.scope import Scope


@dataclass(frozen=True)
class Need:
    """An expression that a stage needs, and the condition under which its absence holds an item."""

    expr: Node
    lacking: str


def hold_reason(scope: Scope, needs: Iterable[Need], label: Callable[[Column], str]) -> str:
    """The reason for an item that lacks at least one of `needs`."""
    nulls: dict[Column | Score, list[str]] = defaultdict(list)
    reads: dict[Column, list[str]] = defaultdict(list)
    for need in needs:
        for leaf in scope.reader.needs(need.expr):
            nulls[leaf].append(need.lacking)
        for column in scope.reader.columns(need.expr):
            reads[column].append(need.lacking)

    if len(reads) == 1 and nulls.keys() <= reads.keys() and not scope.doubts.unseen & reads.keys():
        return sql.literal(f"missing: {label(*reads)}")

    def naming(leaf: Column | Score, *conditions: str) -> str:
        name = label(leaf) if isinstance(leaf, Column) else f"{leaf.stage}.score"
        return sql.case([(sql.all_of(conditions), sql.literal(name))])

    empty = sql.listed(
        naming(leaf, f"{scope.term(leaf)} IS NULL", sql.any_of(lacking))
        for leaf, lacking in nulls.items()
    )
    # With no empty cell to blame, as in 0 / 0, name all that the expression read.
    used = sql.listed(naming(column, sql.any_of(lacking)) for column, lacking in reads.items())
    missing = f"'missing: ' || coalesce({empty}, {used}, 'a computed value')"
    never_stored = [
        naming(column, sql.identifier(subjects.unseen(column)), sql.any_of(lacking))
        for column, lacking in reads.items()
        if column in scope.doubts.unseen
    ]
    if not never_stored:
        return missing
    return f"coalesce('not seen: ' || {sql.listed(never_stored)}, {missing})"
