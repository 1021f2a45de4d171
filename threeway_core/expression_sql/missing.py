"""Says why a stage could not decide an item: `missing: …` or `not seen: …`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.model import subjects
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Arrived, Column, Node, Nullable

Label = Callable[[Nullable], str]


@dataclass(frozen=True)
class Need:
    """An expression that a stage needs, and the condition under which its absence holds an item."""

    expr: Node
    lacking: str


@dataclass(frozen=True)
class Hold:
    """The condition under which an item is held for a cause, and the SQL of its reason."""

    condition: str
    cause: Cause
    reason: str


@dataclass
class _Suspects:
    """For each input, the flags of the needs that it may be to blame for."""

    if_null: dict[Nullable, list[str]] = field(default_factory=lambda: defaultdict(list))
    if_unseen: dict[Column | Arrived, list[str]] = field(default_factory=lambda: defaultdict(list))
    read: dict[Column, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, scope: ExpressionCompiler, expr: Node, flag: str) -> None:
        for leaf in dict.fromkeys((*scope.reader.needs(expr), *scope.absent_in(expr))):
            self.if_null[leaf].append(flag)
        for leaf in scope.unseen_in(expr):
            self.if_unseen[leaf].append(flag)
        for leaf in scope.reader.columns(expr):
            self.read[leaf].append(flag)


def blame_key(scope: ExpressionCompiler, expr: Node) -> object:
    """What is the same for expressions whose being unknown is blamed on the same inputs."""
    return scope.reader.needs(expr), *scope.reader.leaves(expr)


def holds(
    scope: ExpressionCompiler, needs: Sequence[Need], label: Label, parts: Sequence[Need] | None
) -> list[Hold]:
    """The ways to hold an item that lacks one of `needs`. The first that is true counts.

    `parts` may say the same of the needs' subexpressions. `needs` then gives only the names' order.
    """
    # Needs that read the same inputs share a flag, so that each is written out only once.
    groups: dict[object, list[Need]] = defaultdict(list)
    for need in parts or needs:
        groups[blame_key(scope, need.expr)].append(need)
    lacking = (sql.any_of(need.lacking for need in group) for group in groups.values())
    flags = scope.query.step("unknowns", {f"lacks {n}": one for n, one in enumerate(lacking, 1)})
    suspects = _Suspects()
    for need in needs if parts else ():
        suspects.add(scope, need.expr, "false")
    for [need, *_], flag in zip(groups.values(), flags, strict=True):
        suspects.add(scope, need.expr, flag)

    def text(leaf: Nullable) -> str:
        is_absent = isinstance(leaf, Arrived) and leaf.evidence in scope.null_causes.absent
        return (
            f"arrived({leaf.evidence})" if isinstance(leaf, Arrived) and is_absent else label(leaf)
        )

    names = _missing_names(scope, suspects, text)
    missing = Hold(sql.any_of(flags), Cause.MISSING, Cause.MISSING.text(names))
    if not suspects.if_unseen:
        return [missing]
    never_stored = {
        leaf: sql.all_of([sql.identifier(subjects.unseen(leaf)), sql.any_of(own)])
        for leaf, own in suspects.if_unseen.items()
    }
    reason = Cause.NOT_SEEN.text(_names(never_stored.items(), text))
    return [Hold(sql.any_of(never_stored.values()), Cause.NOT_SEEN, reason), missing]


def _missing_names(scope: ExpressionCompiler, suspects: _Suspects, label: Label) -> str:
    read = suspects.read
    if len(read) == 1 and suspects.if_null.keys() <= read.keys():
        return sql.literal(label(*read))
    empty = [
        (leaf, sql.all_of([f"{scope.term(leaf)} IS NULL", sql.any_of(flags)]))
        for leaf, flags in suspects.if_null.items()
    ]
    # With no empty cell to blame, as in 0 / 0, name all that the expression read.
    used = [(column, sql.any_of(flags)) for column, flags in read.items()]
    return f"coalesce({_names(empty, label)}, {_names(used, label)}, 'a computed value')"


def _names(conditions: Iterable[tuple[Nullable, str]], label: Label) -> str:
    return sql.listed(sql.case([(when, sql.literal(label(leaf)))]) for leaf, when in conditions)
