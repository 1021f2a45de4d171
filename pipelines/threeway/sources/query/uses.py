"""What is known of an expression in a query: its type, and the columns that it is made of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from threeway_core.values import SEQUENCE, TEXT, ValueType

Mark = Literal[
    "column", "untyped", "read", "sorted", "text", "joined", "key", "like a date", "equated",
    "cast from text", "returned as text", "listed",
]  # fmt: skip
# What becomes of a column's text. A dot or a comma is a separator that SQL could misread.
Fate = Literal["tested", "matched", "cast to time", ".", ","]


@dataclass(frozen=True)
class ColumnLineage:
    """How a column of a source gets into an expression."""

    column: "Use"
    is_whole: bool = True
    is_folded: bool = False  # by `lower` or `upper`
    is_exact: bool = False  # `::text` says that its spelling counts
    seen_to: frozenset[str] = frozenset()  # the separators that the query replaces on the way


@dataclass(eq=False)
class Use:
    """An expression. Those that must have one type share a `root`, which knows the type."""

    needs: ValueType | None = None
    prefers: ValueType | None = None  # a cast or the spec converts it, so text would also do
    marks: set[Mark] = field(default_factory=set)
    constants: set[str] = field(default_factory=set)  # the texts among the expressions
    spellings: set[str] = field(default_factory=set)  # those that it is tested to equal
    merged_into: "Use | None" = None
    # These are the expression's own.
    lineage: frozenset[ColumnLineage] = frozenset()
    fates: set[Fate] = field(default_factory=set)  # of a source's column
    tested_for: set[str] = field(default_factory=set)  # likewise: the texts that are looked for

    @property
    def root(self) -> "Use":
        """The expression that holds what is known of this one's type."""
        root = self
        while root.merged_into:
            root = root.merged_into
        return root

    @property
    def is_identity(self) -> bool:
        """Whether it is a key, or one side of a join."""
        return bool(self.root.marks & {"key", "joined"})

    @property
    def is_computed(self) -> bool:
        """Whether the query needs it as a type other than text, or sorts by it."""
        return self.root.needs is not None or "sorted" in self.root.marks

    @property
    def is_seen_as_text(self) -> bool:
        """Whether it is an identity, or is used or returned as text."""
        return self.is_identity or bool(self.root.marks & {"text", "returned as text"})

    @property
    def equals_a_time(self) -> bool:
        """Whether it is compared with texts, all of which are times."""
        texts = self.root.constants | self.root.spellings
        return bool(self.root.spellings) and all(map(_is_time, texts))

    @property
    def loose_lineage(self) -> list[ColumnLineage]:
        """The columns in it whose spelling is not said to count."""
        return [one for one in self.lineage if not one.is_exact]

    def mark(self, mark: Mark) -> "Use":
        """Note one way in which it is used."""
        self.root.marks.add(mark)
        return self

    def expect(self, kind: ValueType | None) -> "Use":
        """Note the type that it must have. Of two the first stays, and DuckDB reports it."""
        if kind in (TEXT, SEQUENCE):
            return self.mark("text" if kind == TEXT else "sorted")
        self.root.needs = self.root.needs or kind
        return self

    def prefer(self, kind: ValueType) -> None:
        """Note a type that it is converted to, unless one is already noted."""
        self.root.prefers = self.root.prefers or kind

    def test(self, texts: Iterable[str] = ()) -> "Use":
        """Note that it is tested: for these texts, for being null, or against another column."""
        for one in self.lineage:
            one.column.tested_for.update(texts)
        return self.befall("tested")

    def befall(self, *fates: Fate) -> "Use":
        """Tell the columns that it is made of what becomes of them."""
        for one in self.lineage:
            one.column.fates.update(fate for fate in fates if fate not in one.seen_to)
        return self


def same(uses: Iterable[Use]) -> Use:
    """An expression that is one of these, which must therefore have one type."""
    uses = list(uses)
    first, *others = dict.fromkeys(use.root for use in uses) or [Use()]
    for other in others:
        other.merged_into = first
        first.needs, first.prefers = first.needs or other.needs, first.prefers or other.prefers
        first.marks |= other.marks
        first.constants |= other.constants
        first.spellings |= other.spellings
    return Use(merged_into=first, lineage=frozenset(one for use in uses for one in use.lineage))


def made_of(uses: Iterable[Use], seen_to: Iterable[str] = (), **changes: Any) -> Use:
    """An expression that is worked out of these. `changes` are to each `ColumnLineage`."""
    lineage = (one for use in uses for one in use.lineage)
    return Use(
        lineage=frozenset(replace(o, seen_to=o.seen_to.union(seen_to), **changes) for o in lineage)
    )


def constants_in(uses: Iterable[Use]) -> set[str]:
    """The texts among those expressions that are made of no column."""
    return {text for use in uses if not use.lineage for text in use.root.constants}


def _is_time(text: str) -> bool:
    try:
        return bool(re.match(r"\d{4}-\d\d-\d\d", text) and datetime.fromisoformat(text))
    except ValueError:
        return False  # such as 0000-00-00
