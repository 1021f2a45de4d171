"""What the server says as a spec is typed, and what it offers to mend."""

import http.server
import os
import signal
import threading

import duckdb
import psutil
import pytest
from lsprotocol import types

import threeway
from tests.support import HEAD, ROOT
from tests.threeway.language_server.editor import Editor
from tests.waiting import eventually

BUREAU = 'evidence bureau = file("bureau.csv") key id\n'
END = "resolve { review() }\n"


def rule(condition):
    return f"stage s {{\n    reject when {condition}\n}}\n{END}"


@pytest.mark.parametrize("case", sorted(ROOT.glob("tests/cases/*/*.3wd")), ids=lambda p: p.stem)
def test_it_says_what_check_says(editor, case):
    (editor.folder / "in").mkdir()
    for data in case.parent.parent.glob("*.csv"):
        (editor.folder / data.name).write_bytes(data.read_bytes())
    name = f"in/{case.name}"
    (editor.folder / name).write_bytes(case.read_bytes())
    result = threeway.check(editor.folder / name)
    wanted = [(f.line, f.column, f.message, 1) for f in result.errors]
    wanted += [(f.line, f.column, f.message, 2) for f in result.warnings]
    wanted = [(*at, text.replace(f"{editor.folder}/in/", ""), level) for *at, text, level in wanted]
    editor.type(case.read_text("utf-8"), name)
    shown = [
        (
            d.range.start.line + 1,
            d.range.start.character + 1,
            d.message.split("\nhint")[0],
            d.severity,
        )
        for d in editor.diagnostics(name, len(wanted))
    ]
    assert wanted and shown == sorted(wanted)


def test_an_error_goes_when_it_is_mended_and_when_its_file_is_closed(editor):
    for condition, count in (("amount >", 1), ("amount > 1", 0), ("amont > 1", 1)):
        editor.type(HEAD + rule(condition))
        editor.diagnostics(count=count)
    editor.close()
    editor.diagnostics(count=0)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (rule("amont > 1"), rule("amount > 1")),
        (rule("loan_amount > 1"), rule("`loan amount` > 1")),
        (rule("sqr(amount) > 1"), rule("sqrt(amount) > 1")),
        (rule("amount ＜ 1"), rule("amount < 1")),
        (BUREAU + rule("bureu.rating > 1"), BUREAU + rule("bureau.rating > 1")),
        (BUREAU + rule("bureau.ratng > 1"), BUREAU + rule("bureau.rating > 1")),
        (BUREAU + rule("rating > bureau.rating"), BUREAU + rule("bureau.rating > bureau.rating")),
        (rule("amount > 1 because LARGE"), rule('amount > 1 because "LARGE"')),
        (rule("amount > 1").replace("reject", "rejcet"), rule("amount > 1")),
        (
            rule("amount > 1").replace("w()", "w(priorty: 1)"),
            rule("amount > 1").replace("w()", "w(priority: 1)"),
        ),
        (
            "column amount: numbr\n" + rule("amount > 1"),
            "column amount: number\n" + rule("amount > 1"),
        ),
        (
            rule("amount > 1") + 'output file("o.csv") when decision = "acept"',
            rule("amount > 1") + 'output file("o.csv") when decision = "accept"',
        ),
    ],
)
def test_a_quick_fix_writes_the_near_name(editor, wrong, right):
    editor.type(HEAD + rule("amount > 1"))
    editor.diagnostics(count=0)
    editor.type(HEAD + wrong)
    [found] = editor.diagnostics(count=1)
    [fix] = editor.actions(found.range)
    assert editor.edited(fix.edit.changes[editor.uri("d.3wd")]) == HEAD + right


def test_an_included_file_has_its_own_errors_and_counts_unsaved(editor):
    (editor.folder / "shared").mkdir()
    (editor.folder / "shared/limits.3wd").write_text("# Shared\nlet cap = sqr(4)\n")
    editor.type(f'{HEAD}include "shared/limits.3wd"\n{rule("amount > cap")}')
    [found] = editor.diagnostics("shared/limits.3wd", 1)
    assert (editor.at(found.range, "shared/limits.3wd"), editor.diagnostics()) == ("sqr", [])
    editor.type('let cap = "high"\n', "shared/limits.3wd")
    editor.diagnostics("shared/limits.3wd", 0)
    assert "amount" in editor.diagnostics(count=1)[0].message


def test_an_included_file_alone_is_checked_as_part_of_its_specs(editor):
    (editor.folder / "loans").mkdir()
    spec = HEAD.replace("items.csv", "../items.csv") + 'include "../limits.3wd"\n'
    (editor.folder / "loans/d.3wd").write_text(spec + rule("is_large"))
    editor.type("let is_large = amount > 1\n", "limits.3wd")
    assert editor.diagnostics("limits.3wd") == []
    editor.type("let is_large = amont > 1\n", "limits.3wd")
    assert "did you mean `amount`" in editor.diagnostics("limits.3wd", 1)[0].message
    assert "loan amount" in " ".join(editor.complete("let is_large = ‸", "limits.3wd"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_are_in_the_editors_units(tmp_path, encoding):
    text = f"{HEAD}# 😀\x0c\u2028\nlet `𠮷 😀` = 1\n" + rule(
        'concat("😀é", `𠮷 😀`) = "" or sqr(1) > 1'
    )
    text = text.replace("\n", "\r\n")
    with Editor(tmp_path, encoding) as editor:
        editor.type(text)
        [found] = editor.diagnostics()
        assert editor.at(found.range) == "sqr"
        assert editor.definition(text.replace("`)", "‸`)")) == ("d.3wd", 4, "`𠮷 😀`")
        edit = editor.complete(text.replace("sqr", "sq‸r"))["sqrt"].text_edit
        text = editor.edited([edit])
        renamed = editor.rename(text.replace("`)", "‸`)"), "𠮷")
        assert renamed == {"d.3wd": text.replace("`𠮷 😀`", "𠮷")}
        editor.type(text.replace(" = 1", "=1"))
        assert "let `𠮷 😀` = 1\r\nstage s {\r\n" in editor.formatted()


def test_only_local_files_are_read_unasked(editor):
    asked = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def handle(self):
            asked.append(self.client_address)

    with duckdb.connect(editor.folder / "crm.duckdb") as database:
        database.execute("CREATE TABLE people AS SELECT 'a' AS id, 40 AS age")
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        url = f"http://{address}/a.csv"
        text = HEAD + (
            'evidence crm = table("crm.duckdb", "people") key id\n'
            'evidence sums = query("select id, amount from t", t: file("items.csv")) key id\n'
        )
        remote = f'evidence far = file("{url}") key id\n'
        remote += f'evidence db = sql("postgresql://{address}/db", "select 1") key id\n'
        text += remote
        # Each has no such column, which only the items' file may give away.
        text += rule("amont + crm.agee + sums.amont + far.x + db.x > 1")
        editor.type(text)
        assert editor.at(editor.diagnostics(count=1)[0].range) == "amont"
        server.shutdown()
    assert asked == []

    text = text.replace(remote, "").replace(" + far.x + db.x", "")
    editor.type(text)
    [action] = editor.actions(types.Range(*[types.Position(2, 0)] * 2))
    command = types.ExecuteCommandParams(action.command, action.arguments)
    editor.request(types.WORKSPACE_EXECUTE_COMMAND, command)
    assert "agee" in [editor.at(found.range) for found in editor.diagnostics(count=3)]
    (editor.folder / "crm.duckdb").unlink()
    editor.type(text.replace("amont +", "1 +"))
    editor.diagnostics(count=2)
    assert list(editor.complete(text.replace("agee", "‸"))) == ["id", "age"]


def test_a_source_that_never_answers_holds_nothing_up(tmp_path):
    (tmp_path / "items.csv").write_text("id,amount\n")
    (tmp_path / "duckdb.py").write_text("raise SystemExit('the folder was on the path')")
    with Editor(tmp_path) as editor:
        editor.type(HEAD + rule("amont > 1"))
        editor.diagnostics(count=1)
        [reader] = psutil.Process(editor.process.pid).children()
        reader.suspend()
        editor.type(HEAD + rule("sqr(amount) > 1"))
        assert editor.at(editor.diagnostics(count=1)[0].range) == "sqr"
        assert "amount" in editor.complete(HEAD + rule("‸"))
        os.kill(reader.pid, signal.SIGKILL)
        for text in ("amount > 1", "scor > 1", "scor > 2"):
            editor.type(HEAD + rule(text))
            editor.diagnostics()
        assert editor.at(editor.diagnostics(count=1)[0].range) == "scor"


@pytest.mark.parametrize("name", ["pipe", "x" * 300, "folder", "loop", "//host/share/a.3wd"])
def test_an_include_that_is_no_plain_file_is_an_error(editor, name):
    os.mkfifo(editor.folder / "pipe")
    (editor.folder / "folder").mkdir()
    (editor.folder / "loop").symlink_to("loop")
    assert editor.definition(f'{HEAD}include "‸{name}"\n{rule("amount > 1")}') is None
    assert editor.at(editor.diagnostics(count=1)[0].range) == f'"{name}"'


def test_it_ends_with_its_reader_when_the_editor_is_gone(tmp_path):
    (tmp_path / "items.csv").write_text("id,amount\n")
    editor = Editor(tmp_path)
    editor.type(HEAD + rule("amont > 1"))
    editor.diagnostics(count=1)
    [reader] = psutil.Process(editor.process.pid).children()
    reader.suspend()
    editor.vanish()
    eventually(lambda: not reader.is_running() or reader.status() == psutil.STATUS_ZOMBIE)
