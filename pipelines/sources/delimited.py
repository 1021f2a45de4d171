"""CSV and its relatives. DuckDB reads the rows, strictly, with nothing left to its sniffer."""

import codecs
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, tee
from pathlib import Path

import duckdb

from pipelines.sources.parts import (
    HEADER_SEARCH_ROWS,
    Heading,
    Part,
    find_header,
    header_rank,
    is_blank,
    path_literal,
)
from threeway_core import sql
from threeway_core.database import Database
from threeway_core.errors import DataError
from threeway_core.sources import File

_DELIMITERS = ",;\t|"
_LONGEST_LINE = 2_000_000
_COMPARED_ROWS = 100
_DECIMAL_COMMA = re.compile(r"[+-]?[\d.]+,(\d\d?|\d{4,})")


@dataclass(frozen=True)
class _Text:
    path: Path
    label: str
    encoding: str | None
    delimiter: str

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the line on which it starts."""
        csv.field_size_limit(_LONGEST_LINE)
        line = 1
        with self.path.open(encoding=self.encoding or "utf-8", newline="") as file:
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
        encoding = self.encoding or "utf-8"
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
    """None where the file holds nothing at all."""
    texts = [_Text(path, label, source.encoding, d) for d in source.delimiter or _DELIMITERS]
    headers = [(text, *found) for text in texts if (found := _header(text, source, wanted))]
    if not headers:
        return None
    text, skipped, names = max(headers, key=lambda h: (header_rank(h[2], wanted), len(h[2])))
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

    def locate(row: int) -> str:
        return f"line {next(islice(body(), row - 1, None))[0]}"

    def mended() -> Part:
        """Rewrites what is only untidy, such as mixed line ends, and names what is wrong."""
        scratch = database.scratch_file(".csv")
        with scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["-"])  # DuckDB takes the first line end, even in quotes, for the rule
            for line, cells in body(strict=True):
                if len(cells) < len(names) or not is_blank(cells[len(names) :]):
                    message = f"{len(cells)} cells, but the header has {len(names)}"
                    hint = f"a cell that holds {text.delimiter!r} needs quotes; an empty one counts"
                    if len(cells) == 1:
                        hint = "if it is a note under the table, leave it out with `footer_rows: 1`"
                    raise DataError(f"{label}, line {line}: {message}", hint)
                writer.writerow(cells[: len(names)])
        return replace(part, relation=_relation(scratch, ",", 1, len(names)), mended=None)

    first_rows = [cells for _, cells in islice(body(), _COMPARED_ROWS)]
    has_decimal_commas = text.delimiter != "," and any(
        _DECIMAL_COMMA.fullmatch(cell) for cells in first_rows for cell in cells
    )
    part = Part(
        label,
        _relation(path, text.delimiter, skipped + 1, len(names)),
        [Heading(name, f"c{place}") for place, name in enumerate(names)],
        locate,
        source.decimal,
        ";" if has_decimal_commas else text.delimiter,
        may_end_in_total=source.footer_rows is None,
        mended=mended,
    )
    is_utf8 = codecs.lookup(source.encoding or "utf-8").name.startswith("utf-8")
    if is_utf8 and not source.footer_rows and _starts_with(database, part, first_rows):
        return part
    return mended()


def _starts_with(database: Database, part: Part, rows: Sequence[Sequence[str]]) -> bool:
    """After mixed line ends or a stray quote, DuckDB may skip too much without a word."""
    try:
        found = database.rows(f"FROM {part.relation} LIMIT {_COMPARED_ROWS}")
    except duckdb.Error:
        return False
    width = len(part.headings)
    ours = [[cell.strip() for cell in row[:width]] for row in rows]
    return ours == [[(cell or "").strip() for cell in row] for row in found]


def _header(text: _Text, source: File, wanted: Sequence[str]) -> tuple[int, list[str]] | None:
    rows: list[list[str]] = []
    for _, cells in islice(text.records(), source.header_row or HEADER_SEARCH_ROWS):
        rows.append(cells)
        if not source.header_row and header_rank(cells, wanted) == len(wanted) > 0:
            break
    if source.header_row and 0 < len(rows) < source.header_row:
        raise DataError(f"{text.label} has no row {source.header_row} to be its header")
    found = len(rows) - 1 if source.header_row and rows else find_header(rows, wanted)
    return None if found is None else (found, rows[found])


def _relation(path: Path, delimiter: str, skip: int, width: int) -> str:
    cells = [f"c{place}" for place in range(width)]
    return f"""(SELECT * FROM read_csv({path_literal(path)},
        columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}},
        auto_detect = false, header = false, skip = {skip}, delim = {sql.literal(delimiter)},
        quote = '"', escape = '"', comment = '', strict_mode = true, compression = 'none',
        hive_partitioning = false, max_line_size = {_LONGEST_LINE})
      WHERE CASE WHEN c0 > '!' AND c0 < '~' THEN true
        ELSE regexp_matches(concat({", ".join(cells)}), '[^\\s\\pZ]') END)"""
