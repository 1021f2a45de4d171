"""A workbook is read as it looks in a spreadsheet."""

import io
import re
import zipfile

import pytest
import xlsxwriter

from tests.threeway.sources.reading import read_rows, workbook
from threeway import DataError
from threeway_core.values import KEY, NUMBER

COLUMNS = {"id": KEY, "amount": NUMBER}


def read(project, content, columns=COLUMNS, **options):
    return read_rows(project, {"f.xlsx": content}, columns, **options)


def edited(content, pattern, replacement):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            xml = old.read(name)
            new.writestr(name, re.sub(pattern, replacement, xml) if "sheet1" in name else xml)
    return out.getvalue()


@pytest.mark.parametrize("stray", [None, "Z1048576", "XFD1048576"])
def test_merged_and_padded_cells_with_or_without_a_stray_one(project, stray):
    def change(book):
        sheet = book["a"]
        sheet.merge_cells("B2:B3")  # the header takes two rows
        sheet.merge_cells("C2:C3")
        sheet.merge_cells("B5:B6")
        sheet["B5"].number_format = sheet["C5"].number_format = "0000"
        sheet["B7"].number_format = '"INV-"00\\-00'
        if stray:
            sheet[stray] = "x"

    rows = [[], [None, *COLUMNS], [], [], [None, 42, 1], [None, None, 2], [None, 12345, 3]]
    content = workbook(change, a=rows)
    expected = [("0042", 1), ("0042", 2), ("INV-123-45", 3)]
    assert read(project, content) == read(project, content, header_row=2) == expected
    with pytest.raises(DataError, match="sheet a, row 7, column `id`"):
        read(project, edited(content, b't="n"><v>12345', b't="str"><v>x'), {"id": NUMBER})


def test_a_hidden_sheet_is_read_only_when_named(project):
    def hide(book):
        book["old"].sheet_state = "hidden"

    content = workbook(hide, new=[COLUMNS, ["b", 2]], old=[COLUMNS, ["a", 1]])
    assert read(project, content) == [("b", 2)]
    assert read(project, content, sheet="old") == [("a", 1)]
    with pytest.raises(DataError, match=r'(?s)no column `id`.*`sheet: "old"`'):
        read(project, workbook(hide, notes=[["hello"]], old=[COLUMNS, ["a", 1]]))


def by_xlsxwriter(*saved):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet("a")
        sheet.write_row(0, 0, list(COLUMNS))
        for row, value in enumerate(saved, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, "=1+1", value=value)
    return out.getvalue()


def test_a_formula_with_no_saved_value_stops_only_where_it_is_read(project):
    for content in (workbook(a=[COLUMNS, [1, "=1+1"]]), by_xlsxwriter(0)):
        with pytest.raises(DataError, match="row 2, column `amount`: this formula has no saved"):
            read(project, content)
        assert read(project, content, {"id": KEY}) == [("1",)]
    assert read(project, by_xlsxwriter(2, 0)) == [("1", 2), ("2", 0)]
    footed = workbook(a=[COLUMNS, [1, 5], [None, "=SUM(B2:B2)"]])
    assert read(project, footed, footer_rows=1) == [("1", 5)]
    empty_text = edited(workbook(a=[COLUMNS, [1, '=""']]), b'r="B2"', b'r="B2" t="str"')
    assert read(project, empty_text) == [("1", None)]


def test_two_currencies_by_format_stop(project):
    def formatted(*codes):
        def change(book):
            for row, code in enumerate(codes, 2):
                book["a"].cell(row, 2).number_format = code

        return workbook(change, a=[COLUMNS, [1, 1.234], [2, -5]])

    assert read(project, formatted('"$"#,##0.00', "[$$-409]0.0")) == [("1", 1.234), ("2", -5)]
    assert read(project, formatted("0.00 [$€-407]", "0"), decimal=",") == [("1", 1.234), ("2", -5)]
    with pytest.raises(DataError, match="two currencies"):
        read(project, formatted('"$"#,##0.00', "#,##0.00 [$€-407]"))


def test_a_key_past_a_spreadsheets_fifteen_digits_stops(project):
    assert read(project, workbook(a=[COLUMNS, [999999999999990, 1]])) == [("999999999999990", 1)]
    with pytest.raises(DataError, match=r"row 2.*rounded"):
        read(project, workbook(a=[COLUMNS, [4111111111111110, 1]]))


@pytest.mark.parametrize(
    "damage", [(b't="n"><v>5', b't="s"><v>99'), (b'r="B2"', b'r="B0"'), (b"</sheetData>.*", b"")]
)
def test_a_damaged_sheet_gives_no_traceback(project, damage):
    content = edited(workbook(a=[COLUMNS, [1, 5]]), *damage)
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        read(project, content)
