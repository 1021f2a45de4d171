"""CSV and its relatives. DuckDB reads the rows, strictly, with nothing left to its sniffer."""

import codecs
import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, tee
from pathlib import Path

import duckdb

from threeway.sources.parts import (
    HEADER_SEARCH_ROWS,
    Heading,
    Part,
    encoding_of,
    find_header,
    header_rank,
    is_blank,
    path_literal,
)
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import File
from threeway_core.sql.database import Database
from threeway_core.values import fold

_DELIMITERS = ",;\t|"
_LONGEST_LINE = 2_000_000
_COMPARED_ROWS = 100
# A mark that cannot be one between thousands.
_DECIMAL_MARK = re.compile(r"[+-]?(?:0|\d+(?![.,]\d{3}$))([.,])\d+")


@dataclass(frozen=True)
class _Text:
    path: Path
    label: str
    encoding: str
    delimiter: str

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the line on which it starts."""
        csv.field_size_limit(_LONGEST_LINE)
        line = 1
        with self.path.open(encoding=self.encoding, newline="") as file:
            lines = (text.removeprefix("\ufeff") for text in file)
            reader = csv.reader(
                lines, delimiter=self.delimiter, strict=strict, skipinitialspace=True
            )
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                hint = "look for a quote that is not closed, or not doubled inside a quoted cell"
                raise DataError(f"{self.label}, line {line}: {error}", hint) from None
            except UnicodeError:
                raise self.undecodable() from None

    def undecodable(self) -> DataError:
        encoding = self.encoding
        hint = 'save it as UTF-8, or give its `encoding:`, such as "cp1252", "gbk" or "utf-16"'
        line = 1
        with (
            suppress(UnicodeError),
            self.path.open(encoding=encoding, errors="replace") as file,
        ):
            line = next((n for n, text in enumerate(file, 1) if "\ufffd" in text), 1)
        return DataError(f"{self.label}, line {line}: this is not {encoding} text", hint)


def open_delimited(
    database: Database, path: Path, label: str, source: File, wanted: Sequence[str]
) -> Part | None:
    """Open delimited text, finding its delimiter and header. None if it holds nothing at all."""
    encoding = encoding_of(path, source.encoding)
    texts = [_Text(path, label, encoding, d) for d in source.delimiter or _DELIMITERS]
    headers = [(text, *found) for text in texts if (found := _header(text, source, wanted))]
    if not headers:
        return None
    text, skipped, names = max(headers, key=lambda h: (header_rank(h[2], wanted), len(h[2])))
    if source.columns:
        text, skipped, names = _without_header(headers, source.columns)
    if "\0" in "".join(names):
        raise text.undecodable()

    def body(strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        records = islice(text.records(strict), skipped + 1, None)
        filled, ahead = tee(record for record in records if not is_blank(record[1]))
        # Each record that still has the footer's rows after it.
        return (
            record
            for _, record in zip(islice(ahead, source.footer_rows, None), filled, strict=False)
        )

    lines = array("q")  # on which the first rows start

    def locate(row: int) -> str:
        if row > len(lines):  # doubling, so that naming every row does not read it for each
            lines[:] = array("q", (line for line, _ in islice(body(), max(row, 2 * len(lines)))))
        return f"line {lines[row - 1]}"

    def mended() -> Part:
        """Rewrites what is only untidy, such as mixed line ends, and names what is wrong."""
        scratch = database.scratch_file(".csv")
        with scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["-"])  # DuckDB takes the first line end, even in quotes, for the rule
            writer.writerows(_checked(body(strict=True), text, names))
        return replace(part, relation=_relation(scratch, ",", 1, len(names)), mended=None)

    first_rows = [cells for _, cells in islice(body(), _COMPARED_ROWS)]
    width = max(map(len, [names, *first_rows[:1]]))
    part = Part(
        label,
        _relation(path, text.delimiter, skipped + 1, width, names),
        [Heading(name, f"nullif(c{place}, '')") for place, name in enumerate(names)],
        locate,
        source.decimal,
        _may_have_decimal_commas(text.delimiter, first_rows),
        is_by_hand=True,
        footer_rows=source.footer_rows,
        mended=mended,
    )
    is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
    if is_utf8 and not source.footer_rows and _starts_with(database, part, first_rows):
        return part
    return mended()


def _checked(
    records: Iterable[tuple[int, list[str]]], text: _Text, names: Sequence[str]
) -> Iterator[list[str]]:
    """Empty cells may follow the last column only in every row, as `25,000,` would hide in one."""

    def misfit(line: int, width: int) -> DataError:
        hint = f"a cell that holds {text.delimiter!r} needs quotes; an empty one counts"
        if width == 1:
            hint = "if it is a note under the table, leave it out with `footer_rows: 1`"
        message = f"{width} cells, but the header has {len(names)}"
        return DataError(f"{text.label}, line {line}: {message}", hint)

    folded, first = set(map(fold, names)), None
    titles = folded - {""}
    for line, cells in records:
        first_line, first_width = first = first or (line, len(cells))
        if fold(cells[0]) in folded and 2 * header_rank(cells, titles) > len(titles):
            hint = "remove it, or keep each export in a file of its own and read them with a glob"
            raise DataError(f"{text.label}, line {line}: this repeats the header", hint)
        if not len(names) <= len(cells) <= first_width or not is_blank(cells[len(names) :]):
            raise misfit(line, len(cells))
        if len(cells) < first_width:
            raise misfit(first_line, first_width)
        yield cells[: len(names)]


def _starts_with(database: Database, part: Part, rows: Sequence[Sequence[str]]) -> bool:
    """After mixed line ends or a stray quote, DuckDB may skip too much without a word."""
    try:
        found = database.rows(f"FROM {part.relation} LIMIT {_COMPARED_ROWS}")
    except duckdb.Error:
        return False
    width = len(part.headings)
    ours = [[cell.strip() for cell in row[:width]] for row in rows]
    return ours == [[(cell or "").strip() for cell in row[:width]] for row in found]


def _header(text: _Text, source: File, wanted: Sequence[str]) -> tuple[int, list[str]] | None:
    rows: list[list[str]] = []
    for _, cells in islice(text.records(), source.header_row or HEADER_SEARCH_ROWS):
        rows.append(cells)
        if not source.header_row and header_rank(cells, wanted) == len(wanted) > 0:
            break
    if source.header_row and 0 < len(rows) < source.header_row:
        raise DataError(f"{text.label} has no row {source.header_row} to be its header")
    if source.columns:  # a blank line is a file with no rows, where no bytes may be one to come
        return (-1, next((row for row in rows if not is_blank(row)), [])) if rows else None
    found = len(rows) - 1 if source.header_row and rows else find_header(rows, wanted)
    return None if found is None else (found, rows[found])


def _without_header(
    firsts: Sequence[tuple[_Text, int, list[str]]], names: Sequence[str]
) -> tuple[_Text, int, list[str]]:
    """Of the first row under each delimiter, the one that has a cell for each name."""
    text, skipped, cells = max(firsts, key=lambda one: (len(one[2]) == len(names), len(one[2])))
    if cells and (len(cells) < len(names) or not is_blank(cells[len(names) :])):
        message = f"{text.label}: its first row has {len(cells)} cells"
        raise DataError(f"{message}, but `columns` names {len(names)}", "name each, in order")
    rivals = (row for _, _, row in firsts if row != cells and len(row) >= len(names))
    if any(len(row) == len(names) or len(names) == 1 for row in rivals):
        message = f"{text.label}: with no header, it is not clear what separates its cells"
        raise DataError(message, 'give the source its `delimiter:`, such as ";"')
    if 2 * header_rank(cells, names) > len(names):
        raise DataError(f"{text.label} has a header of its own", "leave out `columns`")
    return text, skipped, list(names)


def _may_have_decimal_commas(delimiter: str, rows: Sequence[Sequence[str]]) -> bool:
    """Every country writes tabs, so there only the numbers themselves can rule it out."""
    if delimiter in ",;":
        return delimiter == ";"
    numbers = (_DECIMAL_MARK.fullmatch(cell) for row in rows for cell in row)
    return {number[1] for number in numbers if number} != {"."}


def _relation(path: Path, delimiter: str, skip: int, width: int, names: Sequence[str] = ()) -> str:
    """Given the header's `names`, it fails at any row that `_checked` should look at."""
    cells = [f"c{place}" for place in range(width)]
    is_filled = f"regexp_matches(concat({', '.join(cells)}), '[^\\s\\pZ]')"
    branches = [("c0 > '!' AND c0 < '~'", "true")]
    if names:
        heading, padding = sql.literal(" ".join(names).lower()), sql.literal(' \t\xa0\ufeff"')
        known = sql.literal([name.strip().lower() for name in names])
        named = [f"list_contains({known}, lower(trim({cell}, {padding})))" for cell in cells[:2]]
        branches = [
            (sql.any_of(f"{cell} != ''" for cell in cells[len(names) :]), "error('surplus')"),
            (f"c0 > '!' AND c0 < '~' AND NOT contains({heading}, lower(c0))", "true"),
            (sql.all_of([*named, is_filled]), "error('header')"),
        ]
    # DuckDB drops surplus cells that are null, so `nullstr` is one that no cell can be.
    return f"""(SELECT * FROM read_csv({path_literal(path)},
        columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
        auto_detect = false, header = false, skip = {skip}, delim = {sql.literal(delimiter)},
        quote = '"', escape = '"', comment = '', strict_mode = true, compression = 'none',
        nullstr = '\n', allow_quoted_nulls = false,
        hive_partitioning = false, max_line_size = {_LONGEST_LINE})
      WHERE {sql.case(branches, is_filled)})"""
