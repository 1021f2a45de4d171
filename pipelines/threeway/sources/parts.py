"""A part of a source, such as one file under a glob, in the form that every format opens to."""

import codecs
import glob
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from threeway.sources.headings import Heading as Heading
from threeway.sources.headings import called, flattened, matching, nearest
from threeway_core import sql
from threeway_core.errors import DataError, suggestion
from threeway_core.values import fold

HEADER_SEARCH_ROWS = 100

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # which starts like the next
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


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
    partitions: Sequence[Heading] = ()  # what its folders say, such as `day=2026-03-01`

    def place(self, row: int) -> str:
        """Where people find a row: the file, and the line or record in it."""
        return f"{self.label}, {self.locate(row)}"

    def has(self, name: str) -> bool:
        """Whether it has a column, a nested field or a folder of this name."""
        return bool(self._matching(name))

    def shows(self, name: str) -> bool:
        """As `has`, but for a field of an object that is always empty, which could be any."""
        return any(not heading.is_assumed for heading in self._matching(name))

    def columns(self) -> list[Heading]:
        """All that has a value to read: its columns, its nested fields and its folders."""
        own = list(flattened(self.headings))
        return own + [folder for folder in self.partitions if not called(own, folder.name)]

    def filled_out(self, names: Iterable[str]) -> "Part":
        """If it is sparse, a copy with an empty column for each of these that it lacks."""
        if not self.is_sparse:
            return self
        empty = [Heading.empty(name) for name in names if not self.has(name)]
        return replace(self, headings=[*self.headings, *empty])

    def _matching(self, name: str) -> list[Heading]:
        return matching(self.headings, name, self.label) or called(self.partitions, name)

    def heading(self, name: str) -> Heading:
        """The one column of this name. Stops if there is none, or two, or it cannot be read."""
        matches = self._matching(name)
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
        beside = nearest([*part.headings, *part.partitions], column)
        names = [heading.name.strip()[:80] for heading in beside if heading.name.strip()]
        self.column = column
        self.near = suggestion(column, names)
        listing = f"it has {', '.join(names[:20])}{', …' if names[20:] else ''}"
        super().__init__(f"{part.label} has no column `{column}`", self.near or listing)


def completed(parts: Sequence[Part], wanted: Iterable[str]) -> list[Part]:
    """The parts, where each sparse one has the wanted columns of the others too, as empty."""
    if len(parts) < 2 or not any(part.is_sparse for part in parts):
        return list(parts)
    names = {fold(name): name for name in wanted if any(part.shows(name) for part in parts)}
    return [part.filled_out(names.values()) for part in parts]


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
