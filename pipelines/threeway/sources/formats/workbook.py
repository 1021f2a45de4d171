"""Excel workbooks. Cells become text, so that they are typed like those of any other file."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from threeway.sources.casts.numbers import is_currency
from threeway.sources.formats.sheets import Sheet, Uncalculated, read_sheets
from threeway.sources.parts import (
    HEADER_SEARCH_ROWS,
    Heading,
    Part,
    find_header,
    header_rank,
    is_blank,
)
from threeway_core.errors import DataError
from threeway_core.model.sources import File
from threeway_core.sql.database import Database
from threeway_core.values import TypeName


def open_workbook(
    database: Database, path: Path, label: str, source: File, wanted: Sequence[str]
) -> Part | None:
    """Open the sheet that is named, or that has the wanted columns. None if all are empty."""
    found = _choose(read_sheets(path, label, source.sheet), label, source, wanted)
    if found is None:
        return None
    sheet, header = found
    titles = dict(enumerate(source.columns or map(_text, sheet.rows[header])))
    body = {
        row: texts
        for row, cells in enumerate(sheet.rows[header + 1 :], header + 1)
        if not is_blank(texts := [_text(cell, source.decimal) for cell in cells])
    }
    rows = list(body)[: max(0, len(body) - (source.footer_rows or 0))]
    named = [place for place, title in titles.items() if title.strip()]
    if len(named) < len(titles):  # a stray cell beside the table makes no row
        rows = [row for row in rows if not is_blank(body[row][place] for place in named)]

    def locate(row: int) -> str:
        return f"sheet {sheet.name}, row {sheet.row_numbers[rows[row - 1]] + 1}"

    headings: list[Heading] = []
    columns: dict[str, Sequence[str | None]] = {}
    for place, title in titles.items():
        cells, texts = [sheet.rows[row][place] for row in rows], [body[row][place] for row in rows]
        others = _other_readings(sheet, rows, place, texts)
        columns |= {f"c{place}": texts} | {f"{kind}{place}": one for kind, one in others.items()}
        refusal = None
        if Uncalculated in (kinds := list(map(type, cells))):
            refusal = DataError(
                f"{label}, {locate(kinds.index(Uncalculated) + 1)}, column `{title}`:"
                " this formula has no saved value",
                "open the workbook in a spreadsheet, have it recalculated, and save it",
            )
        readings = {kind: f"{kind}{place}" for kind in others}
        errors = f"errors{place}" if sheet.errors else None
        if errors:
            columns[errors] = [sheet.errors.get((row, place)) for row in rows]
        headings.append(
            Heading(title, f"c{place}", readings=readings, errors=errors, refusal=refusal)
        )
    table = pa.table({name: pa.array(texts, pa.string()) for name, texts in columns.items()})
    return Part(
        label,
        database.register(table),
        headings,
        locate,
        source.decimal,
        is_by_hand=True,
        footer_rows=source.footer_rows,
    )


def _choose(
    sheets: Sequence[Sheet], label: str, source: File, wanted: Sequence[str]
) -> tuple[Sheet, int] | None:
    """The sheet that has most of the wanted columns, and the row that names them."""
    if source.columns:
        return _without_header(sheets, label, source.columns)
    ranked = []
    for sheet in sheets:
        top = [
            list(map(_text, row)) for row in sheet.rows[: source.header_row or HEADER_SEARCH_ROWS]
        ]
        stated = (row for row in range(len(top)) if sheet.row_numbers[row] + 1 == source.header_row)
        header = next(stated, None) if source.header_row else find_header(top, wanted)
        if header is not None:
            ranked.append((header_rank(top[header], wanted), sheet, header))
    hidden = [sheet.name for sheet in sheets if sheet.is_hidden]
    if hidden and wanted and not any(rank for rank, _, _ in ranked):
        message = f"{label} has no column `{wanted[0]}` on a sheet that is not hidden"
        raise DataError(message, f'to read a hidden one, name it, as in `sheet: "{hidden[0]}"`')
    if not ranked and source.header_row:
        raise DataError(f"{label} has no row {source.header_row} to be its header")
    if not ranked:
        return None
    best = max(rank for rank, _, _ in ranked)
    (sheet, header), *rivals = [(sheet, header) for rank, sheet, header in ranked if rank == best]
    if rivals and (best or not wanted):
        message = (
            f"{label}: the sheets {sheet.name} and {rivals[0][0].name} both have these columns"
        )
        raise DataError(message, f'choose one with `sheet: "{sheet.name}"`')
    return sheet, header


def _without_header(
    sheets: Sequence[Sheet], label: str, names: Sequence[str]
) -> tuple[Sheet, int] | None:
    """The one sheet that has rows, whose header would be above the first."""
    filled = [sheet for sheet in sheets if sheet.rows]
    if not filled:
        return None
    sheet, *others = filled
    if others:
        raise DataError(f"{label} has several sheets", f'choose one with `sheet: "{sheet.name}"`')
    if (width := len(sheet.rows[0])) != len(names):
        message = f"{label} has {width} columns, but `columns` names {len(names)}"
        raise DataError(message, "name each, in order")
    if 2 * header_rank(list(map(_text, sheet.rows[0])), names) > len(names):
        raise DataError(f"{label} has a header of its own", "leave out `columns`")
    return sheet, -1


def _other_readings(
    sheet: Sheet, rows: Sequence[int], place: int, texts: list[str]
) -> dict[TypeName, list[str]]:
    """A column as identities and as amounts, where its formats make those differ from `texts`."""
    shown = [
        sheet.shown.get((row, place)) or _if_rounded(sheet.rows[row][place]) or text
        for row, text in zip(rows, texts, strict=True)
    ]
    readings: dict[TypeName, list[str]] = {} if shown == texts else {"key": shown, "text": shown}
    # One cell for each currency is enough to be compared. Its exponent keeps it unambiguous.
    priced = enumerate(rows) if sheet.currencies else ()
    samples = {sheet.currencies.get((row, place)): n for n, row in priced}
    for currency, n in samples.items():
        if currency and is_currency(currency) and "e" not in texts[n]:
            readings.setdefault("number", list(texts))[n] = f"{texts[n]}e0 {currency}"
    return readings


def _if_rounded(cell: object) -> str | None:
    """A spreadsheet keeps 15 digits of a number, and puts zeros for the rest."""
    if not isinstance(cell, int | float) or abs(cell) < 1e15:
        return None
    return f"{cell:.16E}" if abs(cell) >= 2**53 or cell % 10 == 0 else None


def _text(cell: object, decimal: str | None = None) -> str:
    if not isinstance(cell, float):
        return str(cell)
    digits = repr(cell).removesuffix(".0")
    return digits.replace(".", ",") if decimal == "," else digits
