"""What the product relies on in the oldest releases that it allows."""

import zipfile

import openpyxl

from tests.support import SCREEN

MARKUP = "<r><t>a</t></r></is></c><c><f>1+1</f><is><r><t>b</t></r>"


def test_text_that_looks_like_a_workbooks_own_xml_stays_text(project):
    items = f"id,score,note\na,0.9,{MARKUP}\nb,0.9,<r>plain</r>\n"
    project.define(f'{SCREEN}output file("out.xlsx") with [note]', items).run()
    path = project.folder / "out.xlsx"
    notes = [row[-1] for row in openpyxl.load_workbook(path).active.iter_rows(values_only=True)]
    assert notes == ["note", MARKUP, "<r>plain</r>"]
    with zipfile.ZipFile(path) as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
