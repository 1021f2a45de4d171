"""Says why a stage could not decide an item: `missing: …` or `not seen: …`."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from threeway_core import sql, subjects
from threeway_core.expressions import Arrived, Column, Node, Nullable
from threeway_core.scope import Scope

Label = Callable[[Nullable], str]


@dataclass(frozen=True)
class Need:
    """An expression that a stage needs, and the condition under which its absence holds an item."""

    expr: Node
    lacking: str


@dataclass
class _Suspects:
    """For each input, the flags of the needs that it may be to blame for."""

    if_null: dict[Nullable, list[str]] = field(default_factory=lambda: defaultdict(list))
    if_unseen: dict[Column | Arrived, list[str]] = field(default_factory=lambda: defaultdict(list))
    read: dict[Column, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, scope: Scope, expr: Node, flag: str) -> None:
        for leaf in dict.fromkeys((*scope.reader.needs(expr), *scope.absent_in(expr))):
            self.if_null[leaf].append(flag)
        for leaf in scope.unseen_in(expr):
            self.if_unseen[leaf].append(flag)
        for leaf in scope.reader.columns(expr):
            self.read[leaf].append(flag)


def hold(scope: Scope, needs: Iterable[Need], label: Label) -> tuple[str, str]:
    """The condition that an item lacks at least one of `needs`, and the reason for holding it."""
    # Needs that read the same inputs share a flag, so that each is written out only once.
    groups: dict[object, list[Need]] = defaultdict(list)
    for need in needs:
        groups[scope.reader.needs(need.expr), *scope.reader.leaves(need.expr)].append(need)
    lacking = (sql.any_of(need.lacking for need in group) for group in groups.values())
    flags = scope.query.step("unknowns", {f"lacks {n}": one for n, one in enumerate(lacking, 1)})
    suspects = _Suspects()
    for [need, *_], flag in zip(groups.values(), flags, strict=True):
        suspects.add(scope, need.expr, flag)
    return sql.any_of(flags), _reason(scope, suspects, label)


def _reason(scope: Scope, suspects: _Suspects, label: Label) -> str:
    read = suspects.read

    def text(leaf: Nullable) -> str:
        is_absent = isinstance(leaf, Arrived) and leaf.evidence in scope.doubts.absent
        return (
            f"arrived({leaf.evidence})" if isinstance(leaf, Arrived) and is_absent else label(leaf)
        )

    if len(read) == 1 and suspects.if_null.keys() <= read.keys() and not suspects.if_unseen:
        return sql.literal(f"missing: {label(*read)}")

    def naming(leaf: Nullable, flags: list[str], condition: str = "true") -> str:
        return sql.case([(sql.all_of([condition, sql.any_of(flags)]), sql.literal(text(leaf)))])

    empty = sql.listed(
        naming(leaf, flags, f"{scope.term(leaf)} IS NULL")
        for leaf, flags in suspects.if_null.items()
    )
    # With no empty cell to blame, as in 0 / 0, name all that the expression read.
    used = sql.listed(naming(column, flags) for column, flags in read.items())
    missing = f"'missing: ' || coalesce({empty}, {used}, 'a computed value')"
    if not suspects.if_unseen:
        return missing
    never_stored = sql.listed(
        naming(leaf, flags, sql.identifier(subjects.unseen(leaf)))
        for leaf, flags in suspects.if_unseen.items()
    )
    return f"coalesce('not seen: ' || {never_stored}, {missing})"
