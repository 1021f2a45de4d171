"""What calamine does not tell of an .xlsx file: formats, formulas, errors and a sheet's extent."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

CellPosition = tuple[int, int]  # a row and a column, from 0

_CELL = rb'<(?:\w+:)?c\s(?=[^>]*?\br="([A-Z]+)(\d+)")'
_FORMULA = re.compile(
    _CELL + rb"([^>]*)(?<!/)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)"
    rb"\s*(?:(<(?:\w+:)?v\b[^>]*>)([^<]*))?"
)
_ERROR = re.compile(_CELL + rb'[^>]*?\bt="e"[^>]*(?<!/)>.*?<(?:\w+:)?v\b[^>]*>([^<]*)', re.DOTALL)
_REFERENCE = re.compile(rb'( r=")([A-Z]*)(\d+)"(?=[^<>]*>)')
_MOST_EMPTY_CELLS = 2_000_000


class Package:
    """The XML inside a workbook. Each sheet is searched, which is far faster than parsing it."""

    def __init__(self, path: Path) -> None:
        self._zip = ZipFile(io.BytesIO(path.read_bytes()))
        self._members = {name.lower(): name for name in self._zip.namelist()}

    @property
    def is_xlsx(self) -> bool:
        """Whether the archive is an XML workbook, unlike an .xlsb or .ods file."""
        return "xl/workbook.xml" in self._members

    def sheet(self, name: str) -> bytes:
        """The XML of the sheet with this name."""
        return self._zip.read(self._sheet_members[name])

    def formatted(self, xml: bytes, wanted: re.Pattern[str]) -> Iterator[tuple[CellPosition, str]]:
        """The cells whose number format has the pattern, each with that format."""
        codes = {b"%d" % n: code for n, code in enumerate(self._formats) if wanted.search(code)}
        cells = _CELL + rb'[^>]*?\bs="(%b)"' % b"|".join(codes)
        for column, row, style in re.findall(cells, xml) if codes else ():
            yield _place(column, row), codes[style]

    def uncalculated(self, xml: bytes) -> list[CellPosition]:
        """The formulas that no spreadsheet has worked out."""
        formulas = _FORMULA.findall(xml) if b"</f>" in xml or b":f>" in xml else []
        # Some libraries save 0 for each, and ask for all to be worked out on opening.
        settings = self._part("workbook.xml").find("{*}calcPr")
        is_stale = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
        has_stand_ins = is_stale and all(value in (b"0", b"") for *_, value in formulas)
        return [
            _place(column, row)
            for column, row, attributes, tag, value in formulas
            if (has_stand_ins and value) or not (value.strip() or (tag and b'"str"' in attributes))
        ]

    def errors(self, xml: bytes) -> Iterator[tuple[CellPosition, str]]:
        """The cells that show an error, such as #REF!, each with that error."""
        for column, row, error in _ERROR.findall(xml) if b't="e"' in xml else ():
            yield _place(column, row), error.decode(errors="replace")

    def compacted(self, name: str, xml: bytes) -> tuple[io.BytesIO, list[int], list[int]] | None:
        """A sparse sheet without its empty rows and columns, and the places of those that stay.

        calamine sets memory aside for every cell up to the last, so one stray cell takes gigabytes.
        """
        letters = re.findall(rb' r="([A-Z]+)', xml)
        columns = sorted(set(letters), key=_column)
        last_row = _REFERENCE.match(xml, xml.rfind(b' r="', 0, xml.rfind(b"sheetData>")))
        if not (columns and last_row):
            return None
        if (_column(columns[-1]) + 1) * int(last_row[3]) < len(letters) + _MOST_EMPTY_CELLS:
            return None
        rows = sorted({int(row) for _, _, row in _REFERENCE.findall(xml)})
        new_rows = {row: number for number, row in enumerate(rows, 1)}
        new_columns = {b"": b""} | {old: _letters(new) for new, old in enumerate(columns)}
        xml = _REFERENCE.sub(
            lambda at: b'%b%b%d"' % (at[1], new_columns[at[2]], new_rows[int(at[3])]), xml
        )
        with ZipFile(copy := io.BytesIO(), "w") as other:
            for member in self._zip.namelist():
                is_sheet = member == self._sheet_members[name]
                other.writestr(member, xml if is_sheet else self._zip.read(member))
        copy.seek(0)
        return copy, [row - 1 for row in rows], list(map(_column, columns))

    def _part(self, name: str) -> ElementTree.Element:
        member = self._members.get(f"xl/{name}")
        return ElementTree.fromstring(self._zip.read(member) if member else "<none/>")

    @cached_property
    def _sheet_members(self) -> dict[str, str]:
        links = self._part("_rels/workbook.xml.rels")
        targets = {link.get("Id"): link.attrib["Target"].lower() for link in links}
        members = {}
        for sheet in self._part("workbook.xml").iterfind("{*}sheets/{*}sheet"):
            link = next(value for name, value in sheet.items() if name.endswith("}id"))
            member = "xl/" + targets[link].removeprefix("/").removeprefix("xl/")
            members[sheet.attrib["name"]] = self._members[member]
        return members

    @cached_property
    def _formats(self) -> list[str]:
        """By style. Those that are built in neither pad nor name a currency, and are left empty."""
        styles = self._part("styles.xml")
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = {code.get("numFmtId"): code.get("formatCode", "") for code in own}
        return [codes.get(xf.get("numFmtId"), "") for xf in styles.iterfind("{*}cellXfs/{*}xf")]


def _place(column: bytes, row: bytes) -> CellPosition:
    return int(row) - 1, _column(column)


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _letters(column: int) -> bytes:
    return (_letters(column // 26 - 1) if column >= 26 else b"") + bytes([65 + column % 26])
