"""The sheets of a workbook, with each cell as the person who saved it sees it."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from python_calamine import CalamineWorkbook, SheetMetadata, SheetTypeEnum, SheetVisibleEnum

from threeway.sources.formats.xlsx import CellPosition, Package
from threeway_core.errors import DataError, suggestion_or_names
from threeway_core.values import fold

_PADDED = re.compile(r'^(?=.*0.*0)(?:"[^"]*"|\\.|[0 ()-])+(?:;.*)?$')  # 0000, "INV-"000, 000-00
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$£¥€₹])")
_FORMAT_PIECE = re.compile(r'"([^"]*)"|\\(.)|(.)')
_TELLING = re.compile(f"{_PADDED.pattern}|{_CURRENCY.pattern}")


class Uncalculated:
    """Stands for a formula with no saved value."""

    def __str__(self) -> str:
        return "=…"


@dataclass(frozen=True)
class Sheet:
    """One worksheet, as rows of equal length.

    Positions count within `rows`, which may skip empty ones.
    """

    name: str
    rows: list[list[Any]]
    row_numbers: Sequence[int]  # in the file, from 0
    shown: dict[CellPosition, str] = field(default_factory=dict)  # whole numbers that a format pads
    currencies: dict[CellPosition, str] = field(default_factory=dict)
    errors: dict[CellPosition, str] = field(default_factory=dict)  # which `rows` has as empty
    is_hidden: bool = False


def read_sheets(path: Path, label: str, chosen: str | None) -> list[Sheet]:
    """The chosen sheet, or else all. One that is hidden and not chosen is left without rows."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            package = Package(path) if is_zipfile(path) else None

            def read(sheet: SheetMetadata) -> Sheet:
                if chosen is None and sheet.visible != SheetVisibleEnum.Visible:
                    return Sheet(sheet.name, [], [], is_hidden=True)
                if package and package.is_xlsx:
                    return _from_xlsx(book, package, sheet.name)
                return _from_other(book, sheet.name, path.suffix.lower() != ".ods")

            return list(map(read, _worksheets(book, label, chosen)))
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # as which a panic in calamine arrives
        raise DataError(f"{label} cannot be read as a workbook: {error}") from None


def _worksheets(book: CalamineWorkbook, label: str, chosen: str | None) -> list[SheetMetadata]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if chosen is None:
        return sheets
    if found := [sheet for sheet in sheets if fold(sheet.name) == fold(chosen)]:
        return found
    names = [sheet.name for sheet in sheets]
    hint = suggestion_or_names(chosen, names)
    raise DataError(f"{label} has no sheet `{chosen}`", hint)


def _from_other(book: CalamineWorkbook, name: str, has_merges: bool) -> Sheet:
    source = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = source.to_python(skip_empty_area=False)
    sheet = Sheet(name, rows, range(len(rows)))
    for (top, left), (bottom, _) in source.merged_cell_ranges if has_merges else ():
        _fill_down(sheet, top, bottom + 1, left)
    return sheet


def _from_xlsx(book: CalamineWorkbook, package: Package, name: str) -> Sheet:
    xml = package.sheet(name)
    row_numbers: Sequence[int] = range(2**31)
    columns: Sequence[int] = range(2**31)
    if compact := package.compacted(name, xml):
        copy, row_numbers, columns = compact
        book = CalamineWorkbook.from_filelike(copy)
    has_merges = b"mergeCell" in xml
    source = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows: list[list[Any]] = source.to_python(skip_empty_area=False)
    sheet = Sheet(name, rows, row_numbers)

    def within(row: int, column: int) -> CellPosition:
        if not compact:
            return row, column
        return bisect_left(row_numbers, row), bisect_left(columns, column)

    if formulas := [within(*place) for place in package.uncalculated(xml)]:
        width = max([column + 1 for _, column in formulas] + list(map(len, rows[:1])))
        rows += [[] for _ in range(len(rows), max(formulas)[0] + 1)]
        for cells in rows:
            cells += [""] * (width - len(cells))
        for row, column in formulas:
            rows[row][column] = Uncalculated()
    sheet.errors.update((within(*place), error) for place, error in package.errors(xml))
    for place, code in package.formatted(xml, _TELLING):
        _note_format(sheet, within(*place), code)
    for (top, left), (bottom, _) in source.merged_cell_ranges if has_merges else ():
        (first, column), (end, _) = within(top, left), within(bottom + 1, left)
        if top in row_numbers[first : first + 1] and left in columns[column : column + 1]:
            _fill_down(sheet, first, end, column)
    return sheet


def _note_format(sheet: Sheet, place: CellPosition, code: str) -> None:
    row, column = place
    is_inside = row < len(sheet.rows) and column < len(sheet.rows[row])
    cell = sheet.rows[row][column] if is_inside else None
    if type(cell) not in (int, float):
        return
    if currency := _CURRENCY.search(code):
        sheet.currencies[place] = currency[1] or currency[2]
    elif isinstance(cell, int | float) and 0 <= cell < 1e15 and cell == int(cell):
        sheet.shown[place] = _padded(int(cell), code.partition(";")[0])


def _padded(number: int, code: str) -> str:
    """Each 0 of the format takes one digit, and the first takes any that are left over."""
    pieces = _FORMAT_PIECE.findall(code)
    places = sum(plain == "0" for _, _, plain in pieces)
    digits = str(number).zfill(places)
    first = len(digits) - places + 1
    taken = iter([digits[:first], *digits[first:]])
    return "".join(next(taken) if piece[2] == "0" else "".join(piece) for piece in pieces)


def _fill_down(sheet: Sheet, top: int, end: int, column: int) -> None:
    """A merged cell's value goes to each of its rows that has anything of its own."""
    for row, cells in enumerate(sheet.rows[top + 1 : end], top + 1):
        if column < len(cells) and any(cell != "" for cell in cells):
            cells[column] = sheet.rows[top][column]
            for notes in (sheet.shown, sheet.currencies, sheet.errors):
                if (top, column) in notes:
                    notes[row, column] = notes[top, column]
