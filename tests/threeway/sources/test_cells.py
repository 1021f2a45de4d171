"""A cell is read as the person who saved it means it, or the run stops with a hint that works."""

import io
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import HEAD, Project
from tests.threeway.sources.reading import read_rows, workbook
from threeway import DataError, ThreewayError
from threeway.sources.casts.cells import loose_key
from threeway.sources.parts import Conventions
from threeway_core import sql
from threeway_core.values import BOOLEAN, DURATION, KEY, NUMBER, TEXT, TIMESTAMP, ValueType

DATE = ValueType(name="date")


def csv_of(cells, delimiter=","):
    return f"n{delimiter}x\n" + "".join(f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells))


def parquet_of(cells, kind=None):
    saved = io.BytesIO()
    pq.write_table(pa.table({"x": pa.array(cells, kind)}), saved)
    return saved.getvalue()


def column(project, kind, cells, delimiter=",", **options):
    files = {"f.csv": csv_of(cells, delimiter)}
    return [value for (value,) in read_rows(project, files, {"x": kind}, **options)]


def typed_column(project, kind, cells, stored=None, **options):
    files = {"f.parquet": parquet_of(cells, stored)}
    return [value for (value,) in read_rows(project, files, {"x": kind}, **options)]


NUMBERS = [
    {"$1,200.50": 1200.5, "-$5": -5, "$-5": -5, "($45.20)": -45.2, "$1,200": 1200, "7 USD": 7},
    {"-1.000,00 €": -1000, "12,5€": 12.5, "€ 3.50": 3.5, "EUR 4": 4, "8": 8},
    {"15%": 0.15, "15.3 %": 0.153, "-0.7%": -0.007, "(5%)": -0.05},
    {"(45.20)": -45.2, "45.20-": -45.2, "−45.2": -45.2, "(1,045.20)": -1045.2},
    {"₹1,20,000.50": 120000.5, "1’200.5": 1200.5, "\xa05\xa0": 5, ".5": 0.5, "+5": 5},
    {"Rs.500": 500},
    {"0.30000000000000004": 0.30000000000000004, "1e20": 1e20, str(10**20): 1e20},
    {"1.2345678901234568e+17": 1.2345678901234568e17, "9007199254740991": 2**53 - 1},
]


@pytest.mark.parametrize("cells", NUMBERS, ids=lambda cells: next(iter(cells)))
@pytest.mark.parametrize("read", [column, typed_column])
def test_numbers_as_people_write_them(project, read, cells):
    assert read(project, NUMBER, list(cells)) == list(cells.values())


@settings(max_examples=15)
@given(
    amounts=st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=20),
    minus=st.sampled_from(["-{}", "({})", "{}-", "−{}"]),
    unit=st.sampled_from(["{}", "${}", "{} €", "CHF {}", "{}%"]),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_style_of_amount_agrees_with_decimal(tmp_path_factory, amounts, minus, unit, marks):
    def written(amount):
        figure = unit.format(f"{abs(amount):,.2f}".translate(str.maketrans(",.", marks)))
        return minus.format(figure) if amount < 0 else figure

    found = column(Project(tmp_path_factory.mktemp("n")), NUMBER, map(written, amounts), ";")
    assert found == [float(amount / 100 if "%" in unit else amount) for amount in amounts]


@pytest.mark.parametrize(
    ("kind", "cell", "message"),
    [
        *((NUMBER, cell, "not a number") for cell in ("1_000", "0x10", "+-5", "1e400", "(-5)")),
        *((NUMBER, cell, "not a number") for cell in ("5-5", "$5%", "$5€", "-", "1 2", "5k")),
        (NUMBER, "1.200 €", "ambiguous.*decimal"),
        (NUMBER, "(1,234)", "ambiguous.*decimal"),
        (NUMBER, "123456789012345678", "too many digits.*`column x: text`"),
        (NUMBER, "$123,456,789,012,345,678", "too many digits"),
        *((TIMESTAMP, cell, "not a date") for cell in ("epoch", "infinity", "2026-01-01 10:")),
        (TIMESTAMP, "0026-01-01", "not a date"),
        (ValueType(name="date", format="%d/%m/%Y"), "epoch", "not a date"),
        (DURATION, "5", "not a duration"),
        (KEY, "1.23457E+15", "spreadsheet.*rounded"),
        (KEY, "1,23457E+15", "spreadsheet.*rounded"),
        (KEY, "NULL", r"no value.*`nulls: \[\]`"),
    ],
)
def test_no_cast_is_loose(project, kind, cell, message):
    with pytest.raises(DataError, match=f"(?s)line 2, column `x`.*{message}"):
        column(project, kind, [cell])


def test_keys_that_only_resemble_a_rounded_number(project):
    keys = ["12E45", "1.5", "1.2E5", "A1.2E+5"]
    assert column(project, KEY, keys) == keys


@pytest.mark.parametrize("stored", [pa.int64(), pa.uint64(), pa.decimal128(30, 2)])
def test_a_typed_integer_that_a_float_would_change_stops(project, stored):
    assert typed_column(project, NUMBER, [2**53 - 1, 10**18], stored) == [2**53 - 1, 1e18]
    with pytest.raises(DataError, match=r"row 2.*too many digits"):
        typed_column(project, NUMBER, [1, 123456789012345678], stored)


def test_latest_by_tells_long_integers_apart(project):
    head = HEAD.replace("key id", "key id latest by seq")
    items = "id,score,seq\na,0.9,1767225600123456789\na,0.1,1767225600123456788\n"
    project.define(items=items, head=head).run()
    assert project.decisions() == {"a": "accept"}


@pytest.mark.parametrize("other", ["b.csv", "b.parquet"])
@pytest.mark.parametrize("on_error", ["fail", "hold"])
def test_two_currencies_stop(project, other, on_error):
    cells = ["3", "4 €"]
    files = {"a.csv": csv_of(["$5"]), other: csv_of(cells) if "csv" in other else parquet_of(cells)}
    with pytest.raises(DataError, match=r"two currencies.*a\.csv, line 2.*'\$5'.*b\..*'4 €'"):
        read_rows(project, files, {"x": NUMBER}, on_error=on_error)


@pytest.mark.parametrize("kind", [NUMBER, TIMESTAMP, DATE, BOOLEAN])
def test_markers_are_missing_where_no_text_belongs(project, kind):
    cells = ["NA", "N/A", "#N/A", "NULL", "\\N", " n/a ", "None", "NaN", "#DIV/0!"]
    assert column(project, kind, cells) == [None] * len(cells)


GUARANTOR = "stage s { accept when guarantor is not null }\n"


@pytest.mark.parametrize("marker", ["NA", "N/A", "#N/A", "NULL", "\\N"])
def test_a_marker_in_text_that_decides_stops_and_both_hints_work(tmp_path, marker):
    items = f"id,guarantor\na,{marker}\nb,NaN\n"
    with pytest.raises(DataError, match="line 2, column `guarantor`") as caught:
        Project(tmp_path).define(GUARANTOR, items).run()
    options = re.findall("`(nulls.*?)`", caught.value.hint)
    for option, decision in zip(options, ["defer", "accept"], strict=True):
        head = HEAD.replace('csv"', f'csv", {option}')
        project = Project(tmp_path / decision).define(GUARANTOR, items, head)
        project.run()
        assert project.decisions() == {"a": decision, "b": decision}


@pytest.mark.parametrize(
    "body",
    [
        'stage s { accept when region = "NA" }',
        'let r = lower(region)\nstage s { accept when r in ("na", "eu") }',
        'stage s { accept when true }\noutput file("o.csv") with [region]',
    ],
)
def test_a_marker_that_is_compared_or_only_shown_is_text(project, body):
    project.define(body, "id,region\na,NA\n").run()
    assert project.decisions() == {"a": "accept"}


def test_a_number_compared_as_text_must_be_spelt_alike(project):
    project.define('stage s { accept when children != "1" }', "id,children\na,1.0\n")
    with pytest.raises(DataError, match=r"'1\.0' is a number that the spec spells another way"):
        project.run()


def test_a_text_that_only_looks_like_the_specs_stops(project):
    project.define('stage s { accept when state != "on hold" }', "id,state\na,on\xa0hold\n")
    with pytest.raises(DataError, match="only in its kind of space"):
        project.run()


def test_a_marker_is_no_link_to_evidence(project):
    head = HEAD + 'evidence blocked = file("b.csv") key id on customer\n'
    project.write("b.csv", "id\nc1\n")
    project.define("stage s { accept when not arrived(blocked) }", "id,customer\na,NULL\n", head)
    with pytest.raises(DataError, match="column `customer`: 'NULL' may mean"):
        project.run()


def test_a_marker_is_in_doubt_in_a_workbook_but_not_where_there_are_nulls(project):
    project.define(GUARANTOR)
    sheet = project.write("f.xlsx", workbook(a=[["id", "guarantor"], ["a", "N/A"]]))
    with pytest.raises(DataError, match="'N/A' may mean"):
        project.run(sources={"rows": sheet})
    project.run(sources={"rows": pa.table({"id": ["a"], "guarantor": ["NA"]})})
    assert project.decisions() == {"a": "accept"}


@pytest.mark.parametrize("read", [column, typed_column])
def test_a_column_shows_the_order_of_day_and_month(project, read):
    american = read(project, TIMESTAMP, ["3/4/2026", "1/25/2026 3:04 PM", "2026-05-06"])
    assert american == [datetime(2026, 3, 4), datetime(2026, 1, 25, 15, 4), datetime(2026, 5, 6)]
    assert read(project, DATE, ["03-04-2026", "25-01-2026"]) == [
        date(2026, 4, 3),
        date(2026, 1, 25),
    ]
    with pytest.raises(DataError, match=r"'25/1/2026' has the day first, but.*has the month first"):
        read(project, DATE, ["1/25/2026", "25/1/2026"])


@pytest.mark.parametrize("on_error", ["fail", "hold"])
def test_the_order_holds_for_later_files(project, on_error):
    options = {"conventions": Conventions(), "on_error": on_error}
    column(project, DATE, ["1/25/2026"], **options)
    assert column(project, DATE, ["2/3/2026"], **options) == [date(2026, 2, 3)]
    with pytest.raises(DataError, match=r"line 3.*day first, but earlier files had the month"):
        column(project, DATE, ["2/3/2026", "25/3/2026"], **options)


@pytest.mark.parametrize(
    "cells",
    [
        ["03/04/2026", "03/04/2026"],
        ["4/3/26", "4/25/26 00:00"],
        ["03-Apr-26", "25-Apr-26"],
        ["04.03.26 9:30", "04.25.26 1:00"],
    ],
)
def test_the_format_in_a_hint_works_as_printed(project, cells):
    items = "id,Due Date\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    stage = 'stage s { accept when `Due Date` >= "2026-04-03" and `Due Date` < as_of + 60 days }\n'
    with pytest.raises(DataError) as caught:
        project.define(stage, items).run()
    declaration = re.search(r"`(column .*?\))`", caught.value.hint)[1]
    project.define(f"{declaration}\n{stage}").run()
    assert set(project.decisions().values()) == {"accept"}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "UTC"])
def test_times_with_no_offset_are_in_the_zone(project, zone):
    times = [datetime(2026, 7, 1), datetime(2026, 10, 25, 2, 30), datetime(2026, 3, 29, 2, 30)]
    instants = [
        t.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC).replace(tzinfo=None) for t in times
    ]
    options = {"conventions": Conventions(zone)}
    texts = ["2026-07-01", "25.10.2026 02:30", "2026-03-29T02:30:00"]
    assert column(project, TIMESTAMP, texts, **options) == instants
    assert typed_column(project, TIMESTAMP, times, **options) == instants
    assert typed_column(project, TIMESTAMP, [date(2026, 7, 1)], **options) == instants[:1]
    assert column(project, DATE, texts, **options) == [time.date() for time in times]

    late = datetime(2026, 3, 31, 23, 30, tzinfo=UTC)
    for kind, expected in (
        (TIMESTAMP, late.replace(tzinfo=None)),
        (DATE, late.astimezone(ZoneInfo(zone)).date()),
    ):
        assert column(project, kind, ["2026-03-31T16:30-07:00"], **options) == [expected]
        assert typed_column(project, kind, [late], pa.timestamp("ns", "UTC"), **options) == [
            expected
        ]
        declared = ValueType(name=kind.name, format="%d/%m/%Y %H:%M%z")
        assert column(project, declared, ["01/04/2026 01:30+02"], **options) == [expected]


def test_an_edit_of_the_zone_reads_times_again(project):
    stage = 'stage s { accept when paid < "2026-02-01T09:30Z" and paid < as_of }\n'
    project.define(stage, "id,paid\na,2026-02-01 10:00\n").run()
    assert project.decisions() == {"a": "defer"}
    project.define(f'timezone "Europe/Berlin"\n{stage}').run(2)
    assert project.decisions() == {"a": "accept"}
    project.assert_sound()


def test_pandas_nanoseconds_with_a_zone(project):
    paid = pd.to_datetime(["2026-02-01 10:00", None], utc=True).as_unit("ns")
    frame = pd.DataFrame({"id": ["a", "b"], "paid": paid})
    project.define("stage s { accept when paid < as_of }").run(sources={"rows": frame})
    assert project.decisions() == {"a": "accept", "b": "defer"}


def test_binary_parquet_is_text_and_keeps_every_byte(project):
    names = ["Müller", "O'Brien", "a\\b"]
    for kind in (TEXT, KEY):
        assert typed_column(project, kind, [name.encode() for name in names]) == names
    assert len(set(typed_column(project, KEY, [b"\xff\x00", b"\xfe\x00", b"\0 ", b"\0\t"]))) == 4
    latin = pa.table({"id": [1], "name": ["Müller".encode("latin-1")]})
    with pytest.raises(DataError, match=r"row 1, column `name`.*not UTF-8"):
        project.define('stage s { accept when name != "Müller" }').run(sources={"rows": latin})


def test_json_numbers_keep_their_digits_or_stop(project):
    files = {"f.jsonl": '{"x": 123456789012345678901234567890}\n{"x": 123456789012345679}\n'}
    assert read_rows(project, files, {"x": KEY}) == [
        ("123456789012345678901234567890",),
        ("123456789012345679",),
    ]
    with pytest.raises(DataError, match=r"record 1.*too many digits"):
        read_rows(project, files, {"x": NUMBER})


def test_a_damaged_parquet_file_gives_no_traceback(project):
    amounts = [Decimal(n) for n in range(40)]
    saved = io.BytesIO()
    pq.write_table(pa.table({"id": list(map(str, amounts)), "score": amounts}), saved)
    whole, refused = saved.getvalue(), 0
    for place in range(4, len(whole), len(whole) // 30):
        damaged = whole[:place] + b"\xff\xfe\xfd" + whole[place + 3 :]
        try:
            read_rows(project, {"f.parquet": damaged}, {"id": KEY, "score": NUMBER})
        except ThreewayError:
            refused += 1
    assert refused


def test_loose_keys():
    def loose(*keys):
        return set(
            duckdb.sql(f"SELECT {loose_key('k')} FROM unnest({sql.literal(keys)}) t(k)").fetchall()
        )

    assert len(loose("ab7", "AB7", "\ufeffAb\u200b7")) == len(loose("7", "007", "7.0")) == 1
    assert len(loose("7", "70", "7.5", "0.7")) == 4
