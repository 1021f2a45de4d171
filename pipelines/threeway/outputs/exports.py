"""Writes a query's rows as a file. In what a spreadsheet opens, text stays text."""

import csv
import io
import json
import re
from pathlib import Path
from typing import BinaryIO

import duckdb

from threeway.sources.parts import path_literal
from threeway_core import sql
from threeway_core.errors import ThreewayError
from threeway_core.sql.database import Database

_MOST_SHEET_ROWS = 1_048_575
_MOST_CELL_CHARACTERS = 32_767

# A spreadsheet runs a cell that starts like this, unless an apostrophe goes first. Text that
# already has apostrophes there gets one more, so that taking one away always gives it back.
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?[0-9]+(\.[0-9]+)?"


def export(database: Database, query: str, path: Path, ending: str) -> None:
    """Write a query's rows to `path`, in the format that `ending` names."""
    if ending == ".xlsx":
        return _write_workbook(database, query, path)
    if ending in (".csv", ".tsv"):
        types = database.column_types(f"({query})")
        columns = {
            _guarded_heading(name): _guarded(name) if kind == "VARCHAR" else sql.identifier(name)
            for name, kind in types.items()
        }
        query = f"SELECT {sql.select_list(columns)} FROM ({query})"
    options = {
        ".csv": "csv, HEADER",
        ".tsv": "csv, HEADER, DELIMITER '\t'",
        ".parquet": "parquet",
        ".json": "json, ARRAY",
    }.get(ending, "json")
    target = sql.literal(str(path.absolute()))
    return database.run(f"COPY ({query}) TO {target} (FORMAT {options}, USE_TMP_FILE false)")


def read_headings(database: Database, file: Path | BinaryIO, ending: str) -> list[str] | None:
    """The columns of a file that `export` may have written, or None where it cannot have.

    An empty file has no columns.
    """
    if isinstance(file, Path) and not (file.is_file() and file.stat().st_size):
        return [] if file.is_file() else None
    try:
        if ending == ".parquet":
            return _parquet_headings(database, file)
        with file.open("rb") if isinstance(file, Path) else file as stream:
            return (
                _workbook_headings(stream) if ending == ".xlsx" else _text_headings(stream, ending)
            )
    except (ValueError, AttributeError, csv.Error, duckdb.Error):
        return None


def _parquet_headings(database: Database, file: Path | BinaryIO) -> list[str]:
    if not isinstance(file, Path):
        from pyarrow.parquet import read_schema

        return list(read_schema(file).names)
    rows = f"read_parquet({path_literal(file)}, hive_partitioning = false)"
    with database.connection.cursor() as beside:  # a failure must not end a transaction
        return list(beside.sql(f"FROM {rows}").columns)


def _text_headings(file: BinaryIO, ending: str) -> list[str] | None:
    lines = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    if ending in (".csv", ".tsv"):
        names = next(csv.reader(lines, delimiter="," if ending == ".csv" else "\t"), [])
        return [re.sub(f"^'(?={_FORMULA})", "", name) for name in names] or None
    # Each object has a line of its own, in a list too.
    first = next((line for line in lines if line.strip() not in ("", "[")), "")
    return [] if first.strip() == "]" else list(json.loads(first.strip(" ,\r\n")).keys()) or None


def _workbook_headings(file: BinaryIO) -> list[str] | None:
    from python_calamine import CalamineWorkbook

    try:
        with CalamineWorkbook.from_filelike(file) as book:
            if len(book.sheet_names) != 1:
                return None
            rows = book.get_sheet_by_index(0, load_merged_cells=False).iter_rows()
            return [str(cell) for cell in next(rows, [])] or None
    except (OSError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # a panic in calamine is no Exception
        return None


def _guarded(name: str) -> str:
    text = sql.identifier(name)
    is_formula = f"regexp_matches({text}, {sql.literal('^' + _FORMULA)})"
    is_number = f"regexp_full_match({text}, {sql.literal(_NUMBER)})"
    return sql.case(
        [(f"{text} < 'A' AND {is_formula} AND NOT {is_number}", f"'''' || {text}")], text
    )


def _guarded_heading(name: str) -> str:
    return f"'{name}" if re.match(_FORMULA, name) else name


def unguarded(text: str) -> str:
    """SQL for the text that a cell of an exported CSV file stands for."""
    is_guarded = f"regexp_matches({text}, {sql.literal('^' + chr(39) + _FORMULA)})"
    return sql.case([(is_guarded, f"{text}[2:]")], text)


def _write_workbook(database: Database, query: str, path: Path) -> None:
    import xlsxwriter

    result = database.connection.execute(f"FROM ({query}) LIMIT {_MOST_SHEET_ROWS + 1}")
    names, rows = [column[0] for column in result.description], result.fetchall()
    if len(rows) > _MOST_SHEET_ROWS:
        raise ThreewayError(
            f"a sheet holds at most {_MOST_SHEET_ROWS:,} rows", "write CSV or Parquet"
        )
    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "tmpdir": str(database.scratch_file("").parent),
    }
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(names) - 1, 18)
        for number, row in enumerate([names, *rows]):
            for place, cell in enumerate(row):
                if isinstance(cell, str) and len(cell) > _MOST_CELL_CHARACTERS:
                    raise ThreewayError(f"`{names[place]}` has a text too long for a sheet's cell")
                if isinstance(cell, str):
                    sheet.write_string(number, place, cell, as_text)
                else:
                    sheet.write(number, place, cell)
