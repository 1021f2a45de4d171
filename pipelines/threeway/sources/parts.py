"""A part of a source, such as one file under a glob, in the form that every format opens to."""

import codecs
import glob
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from threeway_core import sql
from threeway_core.errors import DataError, suggestion
from threeway_core.sql.database import Database
from threeway_core.values import TypeName, fold

HEADER_SEARCH_ROWS = 100

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # which starts like the next
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Heading:
    """One column of a part."""

    name: str  # as the source spells it
    sql: str
    type: str = "VARCHAR"
    # Other SQL for the cell, by the type that is wanted, such as 0042 for a key and 42 otherwise.
    readings: Mapping[TypeName, str] = field(default_factory=dict)
    is_binary: bool = False  # bytes that are no text stand in it as \xFF
    refusal: DataError | None = None  # raised if the column is read


@dataclass(frozen=True)
class Part:
    """An opened file, table or frame: a relation of cells, and how they are written."""

    label: str
    relation: str  # its rows in order, without the blank ones
    headings: Sequence[Heading]
    locate: Callable[[int], str] = "row {}".format  # from a row's number to where people find it
    decimal: str | None = None  # the decimal mark, if the spec states it
    may_have_decimal_commas: bool = False
    timezone: str = "UTC"  # of times with no offset
    date_order: str | None = None  # of the column that is being read, if it is known
    is_plain: bool = False  # numbers with a currency, % or brackets are left for a second reading
    is_by_hand: bool = False  # a text file or a workbook: it has no null, and may have totals
    footer_rows: int | None = None  # as the spec states them
    is_sparse: bool = False  # it has only the columns that some row fills
    counted: tuple[str, int] | None = None  # SQL for a row's number and the count, if known unread
    file: Path | None = None  # all that `relation` reads, if another process could read it too
    mended: "Callable[[], Part] | None" = None  # a slower reading, for when DuckDB refuses this one

    def place(self, row: int) -> str:
        """Where people find a row: the file, and the line or record in it."""
        return f"{self.label}, {self.locate(row)}"

    def heading(self, name: str) -> Heading:
        """The one column of this name. Stops if there is none, or two, or it cannot be read."""
        matches = [heading for heading in self.headings if fold(heading.name) == fold(name)]
        if not matches:
            raise MissingColumnError(self, name)
        if len(matches) > 1:
            raise DataError(
                f"{self.label} has {len(matches)} columns called `{name}`", "rename one"
            )
        if matches[0].refusal:
            raise matches[0].refusal
        return matches[0]


@dataclass(frozen=True)
class Conventions:
    """What a source's cells mean where they do not say it themselves."""

    timezone: str = "UTC"  # of times with no offset
    # By folded column: the order of day and month. Reading adds to it, and a ledger keeps it.
    date_orders: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SourceFile:
    """One file, table or frame of a source: its fingerprint, and the way to open it."""

    label: str  # as the spec or the caller wrote it, so that a ledger can be moved
    size: int
    sha256: str
    open: Callable[[Sequence[str]], Part | None]  # given the columns that are wanted
    is_unchanged: Callable[[], bool] = lambda: True
    conventions: Conventions = field(default_factory=Conventions)  # shared by its source

    def opened(self, part: Part | None) -> "SourceFile":
        """The same, with a part that need not be opened again."""
        return replace(self, open=lambda _: part)


class MissingColumnError(DataError):
    """A part lacks a column that is wanted."""

    def __init__(self, part: Part, column: str) -> None:
        names = [heading.name.strip()[:40] for heading in part.headings if heading.name.strip()]
        self.column = column
        self.near = suggestion(column, names)
        listing = f"it has {', '.join(names[:20])}{', …' if names[20:] else ''}"
        super().__init__(f"{part.label} has no column `{column}`", self.near or listing)


def completed(parts: Sequence[Part]) -> list[Part]:
    """The parts, where each sparse one has the columns of the others too, as empty."""
    names = {fold(heading.name): heading.name for part in parts for heading in part.headings}

    def complete(part: Part) -> Part:
        own = {fold(heading.name) for heading in part.headings}
        empty = [Heading(names[name], "NULL::VARCHAR") for name in names if name not in own]
        return replace(part, headings=[*part.headings, *empty])

    return [complete(part) if part.is_sparse else part for part in parts]


def relation_part(database: Database, label: str, relation: str) -> Part:
    """A part whose columns already have names and types."""
    types = database.column_types(relation)
    return Part(label, relation, [_typed_heading(name, kind) for name, kind in types.items()])


def _typed_heading(name: str, kind: str) -> Heading:
    cell = sql.identifier(name)
    if kind != "BLOB":
        return Heading(name, cell, kind)
    # Some writers of Parquet do not mark their text as text.
    is_text = rf"NOT regexp_matches(TRY(decode({cell})), '[\x00-\x08\x0E-\x1F]')"
    text = sql.case([(is_text, f"TRY(decode({cell}))")], f"{cell}::VARCHAR")
    return Heading(name, text, is_binary=True)


def encoding_of(path: Path, stated: str | None) -> str:
    """A file's encoding: that of its byte order mark, or else the stated one, or else UTF-8."""
    with path.open("rb") as file:
        start = file.read(4)
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    return next(marked, stated or "utf-8")


def path_literal(path: Path) -> str:
    """SQL for a path, which DuckDB will not take for a pattern, a URL or a home folder."""
    return sql.literal(glob.escape(str(path.absolute())))


def let(name: str, value: str, body: str) -> str:
    """SQL for `body` with a name for `value`, so that the value is written and computed once."""
    return f"[{body} FOR {name} IN [{value}]][1]"


def header_rank(cells: Sequence[str], wanted: Iterable[str]) -> int:
    """How many of the wanted columns a row names."""
    return len({fold(cell) for cell in cells} & {fold(name) for name in wanted})


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int | None:
    """The first of the rows that name most of the wanted columns; what is above it is a title."""
    filled = [place for place, row in enumerate(rows) if not is_blank(row)]
    return max(filled, key=lambda place: header_rank(rows[place], wanted), default=None)


def is_blank(cells: Iterable[str]) -> bool:
    """Whether a row has nothing but white space."""
    return not "".join(cells).strip()
