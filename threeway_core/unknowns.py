"""Says why a stage could not decide an item: `missing: …` or `not seen: …`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from threeway_core import sql, subjects
from threeway_core.expressions import Column, Node, Score
from threeway_core.scope import Scope

Label = Callable[[Column], str]


@dataclass(frozen=True)
class Need:
    """An expression that a stage needs, and the condition under which its absence holds an item."""

    expr: Node
    lacking: str


def hold(scope: Scope, needs: Iterable[Need], label: Label) -> tuple[str, str]:
    """The condition that an item lacks at least one of `needs`, and the reason for holding it."""
    # Needs that read the same columns share a flag, so that each is written out only once.
    groups: dict[tuple[tuple[Column | Score, ...], tuple[Column, ...]], list[str]] = {}
    for need in needs:
        inputs = scope.reader.needs(need.expr), tuple(scope.reader.columns(need.expr))
        groups.setdefault(inputs, []).append(need.lacking)
    flags = scope.query.step(
        "unknowns", {f"lacks {n}": sql.any_of(own) for n, own in enumerate(groups.values(), 1)}
    )
    nulls: dict[Column | Score, list[str]] = defaultdict(list)
    reads: dict[Column, list[str]] = defaultdict(list)
    for (needed, read), flag in zip(groups, flags, strict=True):
        for leaf in needed:
            nulls[leaf].append(flag)
        for column in read:
            reads[column].append(flag)
    return sql.any_of(flags), _reason(scope, nulls, reads, label)


def _reason(
    scope: Scope,
    nulls: Mapping[Column | Score, list[str]],
    reads: Mapping[Column, list[str]],
    label: Label,
) -> str:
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
