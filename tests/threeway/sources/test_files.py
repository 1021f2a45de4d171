"""Files as people save them give the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import json
import subprocess
import sys
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
from tests.support import SCREEN, Project
from tests.threeway.sources.reading import read_rows, workbook
from threeway import DataError, ThreewayError
from threeway_core.values import BOOLEAN, KEY, NUMBER, TEXT, TIMESTAMP, ValueType

COLUMNS = {"id": KEY, "name": TEXT, "amount": NUMBER, "member": BOOLEAN}
CLEAN = "id,name,amount,member\n0042,Zoë,1200.5,yes\n42,Lee,0.25,no\n"
ROWS = [("0042", "Zoë", 1200.5, True), ("42", "Lee", 0.25, False)]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
GERMAN = "id;name;amount;member\r\n0042;Zoë;1.200,50;1\r\n42;Lee;0,25;0\r\n"
TABS = CLEAN.replace(",", "\t")
TAB_HEADER = "\t".join(COLUMNS) + "\n"
LONG = CLEAN + "1,a,1,no\n" * 200


def read(project, content, name="f.csv", columns=COLUMNS, **options):
    return read_rows(project, {name: content}, columns, **options)


SAME = {
    "bom and crlf": ("f.csv", "\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "old mac line ends": ("f.csv", CLEAN.replace("\n", "\r"), {}),
    "mixed line ends": ("f.csv", CLEAN.replace("yes\n", "yes\r\n"), {}),
    "another line end in the header": (
        "f.csv",
        CLEAN.replace("\n", "\r\n").replace("\r", "", 1),
        {},
    ),
    "no last line end": ("f.csv", CLEAN.rstrip(), {}),
    "semicolons": ("f.csv", GERMAN, {}),
    "tabs": ("f.txt", TABS, {}),
    "title": ("f.csv", f'Loans, March\n\n"two\nlines",,,\n{CLEAN}', {}),
    "excel's sep line": ("f.csv", f"sep=;\n{GERMAN}", {}),
    "blank rows": ("f.csv", "\n" + CLEAN.replace("yes\n", "yes\n\n,,,\n \n") + ",,,\n", {}),
    "headings": ("f.csv", CLEAN.replace("id,name", " ID ,Name\xa0"), {}),
    "padded cells": ("f.csv", CLEAN.replace(",", " , "), {}),
    "space before a quote": ("f.csv", CLEAN.replace(",Lee", ',  "Lee"'), {}),
    "trailing commas": ("f.csv", CLEAN.replace("s\n", "s,,\n").replace("o\n", "o,,\n"), {}),
    "german tabs": ("f.tsv", GERMAN.replace(";", "\t"), {}),
    "three decimals among tabs": ("f.tsv", TABS.replace("1200.5", "1200.500"), {}),
    "decomposed accents": ("f.csv", CLEAN.replace("ë", "e\u0308"), {}),
    "cp1252": ("f.csv", GERMAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": ("f.csv", TABS.encode("utf-16"), {}),
    "utf-16, big end first": ("f.csv", ("\ufeff" + CLEAN).encode("utf-16-be"), {}),
    "utf-16 without a mark": ("f.csv", CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}),
    "utf-16 json": ("f.json", json.dumps(RECORDS).encode("utf-16"), {}),
    "a mark beats the option": ("f.csv", "\ufeff" + CLEAN, {"encoding": "cp1252"}),
    "text named xls": ("f.xls", TABS, {}),
    "xlsx named xls": ("f.xls", workbook(a=[COLUMNS, *ROWS]), {}),
    "footer": ("f.csv", f"{CLEAN}Total,,1200.75,\n\nPrinted on Monday\n", {"footer_rows": 2}),
    "header row": ("f.csv", f"id,name,amount,member\n{CLEAN}", {"header_row": 2}),
    "gzip": ("f.CSV.gz", gzip.compress(GERMAN.encode()), {}),
    "a name like a glob": ("f[1].csv", CLEAN, {}),
    "json": ("f.json", json.dumps(RECORDS, indent=1), {}),
    "json lines": ("f.jsonl", "\ufeff" + "\r\n\n".join(map(json.dumps, RECORDS)), {}),
    "json gzip": ("f.json.gz", gzip.compress(json.dumps(RECORDS).encode()), {}),
    "json, commas": ("f.json", json.dumps(RECORDS).replace("0.25", '"0,25"'), {"decimal": ","}),
    "xlsx": ("f.xlsx", workbook(Notes=[["hi"]], Data=[["Loans"], [], COLUMNS, *ROWS]), {}),
    "xlsx, commas": ("f.xlsx", workbook(a=[COLUMNS, *ROWS]), {"decimal": ","}),
    "xlsx, footer": ("f.xlsx", workbook(a=[COLUMNS, *ROWS, ["Total"]]), {"footer_rows": 1}),
    "xlsx, sheet": ("f.xlsx", workbook(a=[COLUMNS], b=[COLUMNS, *ROWS]), {"sheet": "B"}),
}


@pytest.mark.parametrize(("name", "content", "options"), SAME.values(), ids=SAME)
def test_gives_the_clean_files_rows(project, name, content, options):
    assert read(project, content, name, **options) == ROWS


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "张伟"), ("big5", "許功蓋")])
def test_chinese_encodings(project, encoding, name):
    content, columns = f"編號,姓名\n1,{name}\n".encode(encoding), {"編號": KEY, "姓名": TEXT}
    assert read(project, content, columns=columns, encoding=encoding) == [("1", name)]


REFUSED = {
    "undecodable": ("f.csv", GERMAN.encode("cp1252"), "line 2: this is not utf-8.*`encoding:`"),
    "undecodable late": (
        "f.csv",
        (CLEAN + "1,a,1,no\n" * 9000).encode() + b"2,\xe9,1,no\n",
        "line 9004: this is not utf-8",
    ),
    "html named xls": ("f.xls", "<html><table></table></html>", "is HTML or XML text"),
    "utf-16 without a mark": ("f.csv", "id,name\n1,a\n".encode("utf-16-le"), "not utf-8.*utf-16"),
    "1,234": ("f.csv", CLEAN + '7,a,"1,234",no\n', "line 4, column `amount`.*ambiguous.*decimal"),
    "1.234": ("f.csv", GERMAN + "7;a;1.234;0\n", "line 4, column `amount`.*ambiguous"),
    "1.234 among commas": ("f.tsv", GERMAN.replace(";", "\t") + "7\ta\t1.234\t0\n", "ambiguous"),
    "25.000 among tabs": ("f.tsv", TAB_HEADER + "7\ta\t25.000\tno\n", "line 2.*ambiguous.*decimal"),
    "a late 12,50": ("f.tsv", LONG.replace(",", "\t") + "7\ta\t12,50\tno\n", "line 204.*decimal"),
    "1.250.000 among tabs": ("f.tsv", TABS + "7\ta\t1.250.000\tno\n", "line 4.*decimal"),
    "a code": ("f.csv", CLEAN + "7,a,A-45,no\n", "not a number(?!.*nulls).*-1250.5"),
    "a word": ("f.csv", CLEAN + "7,a,home,no\n", "another column; only if it means no value"),
    "shifted": ("f.csv", CLEAN + "7,a,25,1,\n", "line 4: 5 cells"),
    "shifted first": ("f.csv", CLEAN.replace("1200.5,yes", "25,1,"), "line 2: 5 cells"),
    "shifted late": ("f.csv", LONG + "7,a,25,1,\n", "line 204: 5 cells"),
    "surplus late": (
        "f.csv",
        LONG.replace("\n", ",\n").replace(",\n", "\n", 1) + "7,a,25,1,no\n",
        "line 204: 5 cells",
    ),
    "xlsx key": ("f.xlsx", workbook(a=[COLUMNS, [2**53 + 2]]), "row 2.*too large to be exact"),
    "json key": ("f.json", json.dumps(RECORDS).replace('"42"', "1e17"), "record 2.*too large"),
    "?": ("f.csv", CLEAN + "\n7,a,?,no\n", "line 5.*'\\?' is not a number.*nulls"),
    "maybe": ("f.csv", CLEAN + "7,a,1,maybe\n", "'maybe' is not true/false"),
    "extra cell": ("f.csv", CLEAN + "7,Lee, Kim,1,no\n", "line 4: 5 cells, but the header has 4"),
    "cut short": ("f.csv", CLEAN + "7,a,1", "line 4: 3 cells"),
    "open quote": ("f.csv", CLEAN + '7,a,1,"no\n8,b,1,no\n', "line 4.*quote"),
    "empty key": ("f.csv", CLEAN + " ,a,1,no\n", "line 4, column `id`: the key is empty"),
    "totals": ("f.csv", CLEAN + "TOTAL,,1200.75,\n", "line 4.*row of totals.*footer_rows"),
    "twin columns": ("f.csv", "id,name,amount,Amount,member\n", "2 columns called `amount`"),
    "misspelt": ("f.csv", CLEAN.replace("amount", "amont"), "no column `amount`.*`amont`"),
    "cut gzip": ("f.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
    "cut parquet": ("f.parquet", b"PAR1" + bytes(40), "f.parquet cannot be read"),
    "cut json": ("f.json", json.dumps(RECORDS)[:-30], "f.json cannot be read: Malformed JSON"),
    "unclosed json": ("f.json", json.dumps(RECORDS)[:-1], "f.json cannot be read"),
    "cut json lines": ("f.jsonl", json.dumps(RECORDS[0]) + '\n{"id": 4', "cannot be read"),
    "json of lists": ("f.json", "[[1, 2]]", "each record must be an object"),
    "json value": ("f.json", json.dumps(RECORDS).replace("0.25", '"x"'), "record 2, column"),
    "cut xlsx": ("f.xlsx", workbook(a=[COLUMNS])[:200], "cannot be read as a workbook"),
    "xlsx as csv": ("f.csv", workbook(a=[COLUMNS]), "not utf-8"),
    "twin sheets": ("f.xlsx", workbook(a=[COLUMNS], b=[COLUMNS]), "a and b.*`sheet:"),
    "xlsx value": ("f.xlsx", workbook(a=[[], COLUMNS, [], [1, "", "x"]]), "sheet a, row 4, col"),
    "xlsx totals": ("f.xlsx", workbook(a=[COLUMNS, *ROWS, ["合计"]]), "row 4.*row of totals"),
}


@pytest.mark.parametrize(("name", "content", "message"), REFUSED.values(), ids=REFUSED)
def test_names_the_cause(project, name, content, message):
    with pytest.raises(DataError, match=f"(?s){message}") as caught:
        read(project, content, name)
    assert "scratch" not in str(caught.value)


def test_options_settle_what_is_ambiguous(project):
    def amount(cell, **options):
        return read(project, f'{CLEAN}7,a,"{cell}",no\n'.replace(".", ""), **options)[2][2]

    assert amount("1,234", decimal=".") == 1234
    assert amount("1,234", decimal=",") == 1.234
    assert amount("?", nulls=["?"]) is None
    assert read(project, f"{CLEAN}Total,,1,\n", footer_rows=0)[2][0] == "Total"


def test_dates(project):
    def day(cell, kind=TIMESTAMP):
        return read(project, f'id,on\n1,"{cell}"\n', columns={"id": KEY, "on": kind})[0][1]

    for cell in ("2026-04-03", "2026/4/3", "03.04.2026", "3 Apr 2026", "2026-04-03T02:00+02:00"):
        assert day(cell) == datetime(2026, 4, 3)
    assert day("03/04/2026", ValueType(name="date", format="%m/%d/%Y")) == date(2026, 3, 4)
    for cell in ("03/04/2026", "01.02.24"):
        with pytest.raises(DataError, match=r"(?s)ambiguous.*`column on: date\("):
            day(cell)
    sheet = workbook(a=[["id", "on"], [1, date(2026, 4, 3)], [2, datetime(2026, 4, 3, 9, 30)]])
    assert read(project, sheet, "f.xlsx", {"id": KEY, "on": TIMESTAMP}) == [
        ("1", datetime(2026, 4, 3)),
        ("2", datetime(2026, 4, 3, 9, 30)),
    ]


def test_a_time_is_not_guessed(project):
    def time(cell, kind=TIMESTAMP):
        return read(project, f"id,on\n1,{cell}\n", columns={"id": KEY, "on": kind})[0][1]

    for clock in ("10:00:00 +0200", "10:00 UTC+02:00", "08:00 UTC", "08:00:00 Z", "06:00 -02"):
        assert time(f"2026-03-04 {clock}") == datetime(2026, 3, 4, 8)
    assert time("20260304 08:00") == datetime(2026, 3, 4, 8)
    for zone in ("BST", "CST", "IST"):
        with pytest.raises(DataError, match=r"(?s)names a time zone.*offset"):
            time(f"2026-03-04 10:00:00 {zone}")
    for kind in (TIMESTAMP, ValueType(name="date", format="%Y%m%d")):
        for cell in ("1012025", "2026111"):
            with pytest.raises(DataError, match="is not a date"):
                time(cell, kind)


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize("header", ["id,grade", "\ufeffid,grade", '\ufeff"id","grade"', "Grade,ID"])
def test_a_repeated_header_is_no_item(project, header, rows):
    content, columns = "id,grade\n" + "a,ok\n" * rows, {"id": KEY, "grade": TEXT}
    with pytest.raises(DataError, match=f"line {rows + 2}: this repeats the header"):
        read(project, f"{content}{header}\nb,bad\n", columns=columns)
    assert read(project, f"{content}id,ok\n", columns=columns)[-1] == ("id", "ok")


def test_one_key_however_it_is_saved(project):
    project.define(head='decision d\nitems rows = file("in/*") key id\n')
    project.write("in/a.csv", f"id,score\nMüller,1\n42,1\n7.0,1\n{10**22},1\n")
    keys = ["Mu\u0308ller", 42.0, "7.0", 10**22]
    project.write("in/b.json", json.dumps([{"id": key, "score": 1} for key in keys]))
    project.run()
    assert set(project.decisions()) == {"Müller", "42", "7.0", str(10**22)}
    assert threeway.explain(project.spec, "Mu\u0308ller").events


def test_a_json_field_need_only_be_in_one_file(project):
    project.define(head='decision d\nitems rows = file("in/*.jsonl") key id\n')
    project.write("in/a.jsonl", '{"id": "a"}\n')
    with pytest.raises(ThreewayError, match="no column `score`"):
        project.run()
    project.write("in/b.jsonl", '{"id": "b", "score": 1}\n')
    project.run()
    assert project.decisions() == {"a": "defer", "b": "accept"}


def test_a_glob_takes_its_ending_in_any_letter_case(project):
    project.define(head='decision d\nitems rows = file("in/*.csv") key id\n')
    project.write("in/a.csv", "id,score\na,1\n")
    project.write("in/B.CSV", "id,score\nb,1\n")
    assert project.run().totals["accept"] == 2


def test_answers_in_an_empty_file_are_refused(project):
    project.define(items="id,score\na,0.5\n").run()
    before = project.contents()
    with pytest.raises(DataError, match=r"answers\.csv is empty"):
        threeway.review(project.spec, project.write("answers.csv", ""), by="desk")
    assert project.contents() == before


LATEST = 'decision d\nitems rows = file("items.csv") key id latest by at\n'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026-01-01", "20260301"),
        ("20260301", "2026-03-01 00:00:00.000001"),
        ("1969-12-31 23:59:59.999998", "1969-12-31 23:59:59.999999"),
        ("1767225600123", "1767225600124"),
    ],
)
def test_latest_by_compares_any_two_spellings(project, old, new):
    project.define(items=f"id,score,at\na,0.5,{new}\na,0.9,{old}\n", head=LATEST).run()
    assert project.decisions("score") == {"a": 0.5}


@pytest.mark.parametrize(
    ("kind", "older", "same"),
    [
        ("date", "2026-01-01", "20260220"),
        ("number", "20260101", "20260220"),
        ('timestamp("%d%m%Y")', "31012026", "20022026"),
    ],
)
def test_latest_by_outlasts_a_declaration(project, kind, older, same):
    project.define(items="id,score,at\na,0.5,2026-02-20\n", head=LATEST).run(1)
    head = f"{LATEST}column at: {kind}\n"
    project.define(items=f"id,score,at\na,0.9,{older}\n", head=head).run(2)
    assert project.decisions() == {"a": "defer"}
    project.write("items.csv", f"id,score,at\na,0.1,{same}\n")  # a correction
    project.run(3)
    assert project.decisions() == {"a": "reject"}
    project.assert_sound()


CELL = st.text("ab#\"',;\t|\\ \né0", max_size=5)


@settings(max_examples=80)
@given(
    rows=st.lists(st.tuples(CELL, CELL), max_size=5),
    title=st.lists(st.lists(CELL, max_size=3), max_size=2),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reads_back_whatever_csv_wrote(tmp_path_factory, rows, title, delimiter, line_end, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([*title, ("x", "y"), *rows])
    expected = [tuple(cell.strip() or None for cell in row) for row in rows]
    project = Project(tmp_path_factory.mktemp("csv"))
    found = read(project, text.getvalue(), columns={"x": TEXT, "y": TEXT})
    assert found == [row for row in expected if any(row)]


def test_files_under_a_glob_match_by_name(project):
    project.define(head='decision d\nitems rows = file("in/*") key id\n')
    project.write("in/a.csv", "id,score\n1,0.9\n")
    project.write("in/b.jsonl", '{"Score": 0.1, "ID": 2, "other": []}\n')
    project.write("in/c.xlsx", workbook(a=[["score", "id"], [0.5, 3]]))
    project.write("in/~$c.xlsx", b"\0locked")
    project.write("in/.partial.csv", "id,sco")
    project.write("in/empty.csv", "")
    project.run()
    assert project.decisions() == {"1": "accept", "2": "reject", "3": "defer"}


def test_hold_keeps_only_the_bad_rows_item_waiting(project):
    head = 'decision d\nitems rows = file("items.csv", on_error: "hold") key id\n'
    head += 'evidence e = file("e.csv", on_error: "hold") key id\n'
    project.define("stage veto { reject when coalesce(e.debt, 0) > 9 }\n" + SCREEN, head=head)
    project.write("items.csv", "id,score\na,0.9\nb,high\nc,0.9\n")
    project.write("e.csv", "id,debt\nc,lots\n")
    project.run()
    assert project.decisions("decision, reason") == {
        "a": ("accept", None),
        "b": ("defer", "invalid: score"),
        "c": ("defer", "invalid: e.debt"),
    }
    project.write("items.csv", "id,score\nb,0.1\n")
    project.write("e.csv", "id,debt\nc,\n")
    project.run(2)
    assert project.decisions() == {"a": "accept", "b": "reject", "c": "accept"}
    project.assert_sound()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who has a file open")
def test_a_file_that_another_process_is_writing_is_refused(project):
    project.define()
    with (project.folder / "items.csv").open("w") as file:
        file.write("id,score\na,0.9\nb,0.")
        file.flush()
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file)
    with pytest.raises(ThreewayError, match=r"items\.csv is still being written"):
        project.run()
    writer.communicate(b"9\n")
    project.run()
    assert project.decisions() == {"a": "accept", "b": "accept"}


def test_settling_outlasts_a_writer_that_closes_and_pauses_mid_line(project, monkeypatch):
    project.define(items="id,score\na,0.9\nb,0.")
    monkeypatch.setenv("THREEWAY_SETTLE", "0.5")
    writer = subprocess.Popen(["sh", "-c", "sleep 1.2; echo 9 >> items.csv"], cwd=project.folder)
    project.run()
    writer.wait()
    assert project.decisions() == {"a": "accept", "b": "accept"}


def test_a_file_that_changes_during_the_run_commits_nothing(project):
    def append(step):
        if step == "store inputs":
            project.write("items.csv", "id,score\na,0.95\n")

    with pytest.raises(DataError, match="changed while it was being read"):
        project.define(items="id,score\na,0.").run(on_step=append)
    assert project.contents() is None
