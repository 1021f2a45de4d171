"""Excel workbooks. Cells become text, so that they are typed like those of any other file."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from pipelines.sources.parts import (
    HEADER_SEARCH_ROWS,
    Heading,
    Part,
    find_header,
    header_rank,
    is_blank,
)
from threeway_core.database import Database
from threeway_core.errors import DataError, suggestion
from threeway_core.sources import File
from threeway_core.values import fold

Rows = list[list[object]]


def open_workbook(
    database: Database, path: Path, label: str, source: File, wanted: Sequence[str]
) -> Part | None:
    sheets = {}
    for name, rows in _sheets(path, label, source.sheet).items():
        top = [list(map(_text, row)) for row in rows[: source.header_row or HEADER_SEARCH_ROWS]]
        header = source.header_row - 1 if source.header_row else find_header(top, wanted)
        if header is not None and header < len(top):
            sheets[name] = header_rank(top[header], wanted), header, rows
    if not sheets and source.header_row:
        raise DataError(f"{label} has no row {source.header_row} to be its header")
    if not sheets:
        return None
    best = max(rank for rank, _, _ in sheets.values())
    sheet, *rivals = [name for name, (rank, _, _) in sheets.items() if rank == best]
    if rivals and (best or not wanted):
        message = f"{label}: the sheets {sheet} and {rivals[0]} both have these columns"
        raise DataError(message, f'choose one with `sheet: "{sheet}"`')
    _, header, rows = sheets[sheet]

    def decimal_text(cell: object) -> str:
        is_comma = source.decimal == "," and isinstance(cell, float)
        return _text(cell).replace(".", ",") if is_comma else _text(cell)

    body = {
        number: cells
        for number, row in enumerate(rows[header + 1 :], header + 2)
        if not is_blank(cells := list(map(decimal_text, row)))
    }
    numbers = list(body)[: max(0, len(body) - (source.footer_rows or 0))]
    headings, columns = [], {}
    for place, title in enumerate(rows[header]):
        columns[f"c{place}"] = pa.array([body[number][place] for number in numbers], pa.string())
        rounded = [_if_rounded(rows[number - 1][place]) for number in numbers]
        as_float = f"f{place}" if any(rounded) else None
        if as_float:
            columns[as_float] = pa.array(rounded, pa.float64())
        headings.append(Heading(_text(title), f"c{place}", as_float=as_float))
    return Part(
        label,
        database.register(pa.table(columns)),
        headings,
        lambda row: f"sheet {sheet}, row {numbers[row - 1]}",
        source.decimal,
        may_end_in_total=source.footer_rows is None,
    )


def _sheets(path: Path, label: str, chosen: str | None) -> dict[str, Rows]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [n for n in book.sheet_names if chosen is None or fold(n) == fold(chosen)]
            if chosen is not None and not names:
                hint = (
                    suggestion(chosen, book.sheet_names) or f"it has {', '.join(book.sheet_names)}"
                )
                raise DataError(f"{label} has no sheet `{chosen}`", hint)
            return {
                name: cast(
                    Rows,
                    book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                        skip_empty_area=False
                    ),
                )
                for name in names
            }
    except CalamineError as error:
        raise DataError(f"{label} cannot be read as a workbook: {error}") from None


def _if_rounded(cell: object) -> float | None:
    """A number too large to have kept its last digits. Any other is the same key as its text."""
    return float(cell) if isinstance(cell, int | float) and abs(cell) >= 2**53 else None


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
