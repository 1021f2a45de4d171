"""A row of totals is never an item, and a company called Total is."""

import pytest

from tests.threeway.sources.reading import read_rows
from threeway import DataError
from threeway_core.values import KEY, NUMBER


def read(project, rows, **options):
    content = "id,amount\n" + rows.replace(" / ", "\n") + "\n"
    return read_rows(project, {"f.csv": content}, {"id": KEY, "amount": NUMBER}, **options)


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("A,10 / B,20 / Subtotal,30 / C,5", 4),
        ("A,10 / Total:,99 / C,5", 3),
        ("A,10 / C,5 / South Total,99", 4),
        ("A,10 / North Total,10 / C,5", 3),
        ("A,1 / Total for Acme,1 / C,5", 3),
        ("A,1 / B,2 / C,4 / Total Sud,7", 5),
        ("A,1 / Total Nord,1 / C,4 / Total Sud,4", 3),
        ("A,1 / Zwischensumme,1 / C,4", 3),
        ("A,1 / 华南小计,1 / C,4", 3),
    ],
)
def test_totals_stop_and_the_hint_keeps_them(project, rows, line):
    with pytest.raises(DataError, match=f"(?s)line {line}: .*row of totals.*`footer_rows: 0`"):
        read(project, rows)
    assert len(read(project, rows, footer_rows=0)) == rows.count("/") + 1


@pytest.mark.parametrize(
    "rows",
    [
        "A,10 / B,20 / Total Energies,30",
        "Total Wine,5 / TotalEnergies,5 / Totally Ltd,10 / TOTAL-7,4 / Summer,1",
        "A,10 / Colgate Total,4 / Sum,3 / B,1",
    ],
)
def test_real_names_are_items(project, rows):
    assert len(read(project, rows)) == rows.count("/") + 1


def test_a_footer_does_not_hide_the_totals_above_it(project):
    rows = "A,1 / B,2 / South Total,3 / Grand Total,3"
    with pytest.raises(DataError, match=r"(?s)line 4.*`footer_rows: 2`"):
        read(project, rows, footer_rows=1)
    assert read(project, rows, footer_rows=2) == [("A", 1), ("B", 2)]
    assert len(read(project, "A,1 / Total,7 / B,2 / Total,10", footer_rows=1)) == 3
