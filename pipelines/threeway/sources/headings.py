"""A column of an opened file, and the fields inside one that holds objects."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from threeway_core.errors import DataError
from threeway_core.values import TypeName, fold


@dataclass(frozen=True)
class Heading:
    """One column of a part, or one field of such a column."""

    name: str  # as the source spells it
    sql: str
    type: str = "VARCHAR"
    # Other SQL for the cell, by the type that is wanted, such as 0042 for a key and 42 otherwise.
    readings: Mapping[TypeName, str] = field(default_factory=dict)
    errors: str | None = None  # SQL for the error, such as #REF!, of a cell that `sql` has as empty
    is_binary: bool = False  # bytes that are no text stand in it as \xFF
    refusal: DataError | None = None  # raised if the column is read
    is_assumed: bool = False  # its object is empty in every row, so it may be misspelt
    # It may have to read the data, so it is called only for a name that goes on after a dot.
    contents: "Callable[[], Contents] | None" = field(default=None, compare=False)

    @classmethod
    def empty(cls, name: str) -> "Heading":
        """A column with no value in any row."""
        return cls(name, "NULL::VARCHAR")

    def fields(self) -> list["Heading"]:
        """The fields of its objects, each under its whole name, such as `applicant.age`."""
        inner = self.contents().fields if self.contents else ()
        return [replace(one, name=f"{self.name.strip()}.{one.name.strip()}") for one in inner]


@dataclass(frozen=True)
class Contents:
    """What the cells of a column hold."""

    fields: Sequence[Heading] = ()  # of those that are objects
    other: str | None = None  # what else some hold, such as "a list"
    is_empty: bool = False  # none holds anything, so any field of it is empty too


def called(headings: Iterable[Heading], name: str) -> list[Heading]:
    """The columns of this very name."""
    folded = fold(name)
    return [heading for heading in headings if fold(heading.name) == folded]


def matching(headings: Sequence[Heading], name: str, label: str) -> list[Heading]:
    """The columns of this name or else, if it has dots, the fields. `label` names their file."""
    found = called(headings, name)
    return found or [one for outer in _around(headings, name) for one in _in(outer, name, label)]


def _around(headings: Sequence[Heading], name: str) -> Iterator[Heading]:
    for dot in re.finditer(r"\.", name):
        yield from called(headings, name[: dot.start()])


def _in(outer: Heading, name: str, label: str) -> list[Heading]:
    contents = outer.contents() if outer.contents else Contents()
    if outer.refusal:
        return [replace(outer, name=name)]
    if contents.other:  # to take the field for empty there could let an item past
        message = f"{label}: `{outer.name}` holds {contents.other}, so there is no `{name}` in it"
        refusal = DataError(message, "only an object has fields; a `query` can unpack the rest")
        return [replace(Heading.empty(name), refusal=refusal)]
    if contents.is_empty:
        return [replace(Heading.empty(name), is_assumed=True)]
    return matching(outer.fields(), name, label)


def nearest(headings: Sequence[Heading], name: str) -> Sequence[Heading]:
    """The columns, or the fields, among which a name that is not there was looked for last."""
    for outer in _around(headings, name):
        if fields := outer.fields():
            return nearest(fields, name)
    return headings


def flattened(headings: Iterable[Heading]) -> Iterator[Heading]:
    """The columns, with its fields at any depth in place of each that holds only objects."""
    for heading in headings:
        if heading.contents and not heading.contents().other and (fields := heading.fields()):
            yield from flattened(fields)
        else:
            yield heading
