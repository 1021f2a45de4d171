"""`include`, and the commands that take several specs."""

import shlex

import pytest
import yaml
from click.testing import CliRunner

import threeway
from tests.support import HEAD, ROOT, SCREEN
from threeway.cli import main
from threeway.service.roster import Roster
from threeway.service.watch import SpecEdits, Watch
from threeway.specs import load_spec

ADULTS = 'include "limits.3wd"\n\nstage adults {\n    reject when age < youngest\n}\n'
TEST = 'test "minors" {\n    age | expect\n    17  | reject\n}\n'
BODY = 'include "lib/adults.3wd"\ninclude "lib/limits.3wd"\n' + SCREEN + "resolve { review() }\n"


@pytest.fixture
def shared(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("lib/limits.3wd", "let youngest = 18\nlet spare = 1\n")
    project.write("lib/adults.3wd", ADULTS)
    return project.define(BODY + TEST, "id,age,score\na,17,0.9\nb,20,0.9\nc,20,0.5\n")


def command(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def test_included_statements_stand_in_place_and_only_once(shared):
    shared.run()
    assert shared.decisions("decided_by") == {"a": "adults", "b": "screen", "c": "screen"}
    assert threeway.check(shared.spec).warnings == []


def test_the_ledger_needs_no_file(shared):
    shared.run(1, settings={"spare": 2})
    threeway.withdraw(shared.spec, "b", reason="gone", override=True, as_of="2026-03-01 12:00")
    shared.write("lib/limits.3wd", 'let youngest = 21\n# ==> "x", 1 lines <==\nlet spare = 1')
    assert shared.run(2).events == 1
    for path in shared.folder.rglob("*.3wd"):
        path.unlink()
    events = threeway.explain(shared.ledger, "c").events
    assert [(one.values["youngest"], one.decision) for one in events] == [
        (18, "defer"),
        (21, "reject"),
    ]
    replay = threeway.replay(shared.ledger)
    assert (replay.runs, replay.mismatches) == (3, 0)


def test_the_sealed_text_does_not_depend_on_the_specs_path(shared):
    assert load_spec("d.3wd").text == load_spec(shared.spec).text


@pytest.mark.parametrize(
    ("limits", "place", "words"),
    [
        ("let youngest = sqr(2)", "lib/limits.3wd:1:16", "no function"),
        ("let youngest = 1\nlet a = = 2", "lib/limits.3wd:2:9", "expected a value"),
        ("let youngest = agee", "lib/limits.3wd:1:16", "no column `agee`"),
        ('include "adults.3wd"', "lib/limits.3wd:1:9", "adults.3wd → lib/limits.3wd → lib"),
        ('include "../d.3wd"', "lib/limits.3wd:1:9", "`d.3wd` includes itself"),
        ('include "none.3wd"', "lib/limits.3wd:1:9", "lib/none.3wd: cannot read"),
        ('include ""', "lib/limits.3wd:1:9", "names no file"),
        ("decision other", "lib/adults.3wd:1:9", "a decision of its own"),
        ("let youngest = 1\nstage screen { defer when true }", "d.3wd:5:7", "2 of lib/limits.3wd"),
    ],
)  # fmt: skip
def test_an_error_points_into_its_file(shared, limits, place, words):
    shared.write("lib/limits.3wd", limits)
    [error] = threeway.check("d.3wd").errors
    assert error.text.startswith(place)
    assert words in error.text


def test_a_text_alone_reads_no_file(shared):
    with pytest.raises(threeway.SpecError, match="no files to include"):
        threeway.parse(HEAD + BODY)


def test_serve_sees_an_edit_to_an_included_file(shared):
    edits, watch = SpecEdits(shared.spec), Watch(load_spec(shared.spec), {})
    seen = watch.look()
    assert [edits.has_news(), edits.has_news()] == [True, False]
    shared.write("lib/limits.3wd", 'include "later.3wd"')
    assert edits.has_news()
    assert watch.look() != seen
    roster = Roster([shared.write("sound.3wd", HEAD + SCREEN), shared.spec], None)
    assert list(roster.mended()) == []
    shared.write("lib/later.3wd", "let youngest = 18")
    assert [spec.path for spec in roster.mended()] == [str(shared.spec)]


def test_a_folder_is_its_specs_without_what_they_include(shared):
    shared.write("more/e.3wd", HEAD + 'include "../lib/adults.3wd"\n' + TEST.replace("17 ", "18 "))
    shared.write(".hidden/wrong.3wd", "?")
    result = threeway.check(".")
    assert (result.specs, result.errors) == (["d.3wd", "more/e.3wd"], [])
    assert [warning.path for warning in result.warnings] == ["more/../lib/adults.3wd"]
    assert [command(f"check {flag} .").exit_code for flag in ("", "--strict")] == [0, 1]
    tested = command("test d.3wd more")
    assert (tested.exit_code, tested.output.splitlines()[0]) == (
        1,
        'more/e.3wd:6: failed: "minors"',
    )
    assert "2 tests, 2 rows: 1 passed, 1 failed." in tested.output
    assert threeway.fmt(".").changed == ["d.3wd"]


def test_a_mistake_in_a_shared_file_is_told_once(shared):
    shared.write("more/e.3wd", HEAD + 'include "../lib/adults.3wd"\n')
    shared.write("lib/limits.3wd", "let youngest = sqr(2)")
    assert len(threeway.check(".").errors) == 1


def test_nothing_in_a_folder_passes_unseen(shared):
    shared.write("untested.3wd", HEAD + SCREEN)
    assert (threeway.test(".").untested, command("test .").exit_code) == (["untested.3wd"], 1)
    shared.write("nameless.3wd", SCREEN)
    assert "no `decision`" in threeway.check(".").errors[0].message
    (shared.folder / "empty").mkdir()
    assert [command(f"{name} empty").exit_code for name in ("check", "test", "fmt")] == [2] * 3


def test_each_hook_passes_a_sound_folder_and_fails_a_wrong_one(shared):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    lines = [" ".join([*h["entry"].split()[1:], *h.get("args", ["lib/limits.3wd"])]) for h in hooks]
    assert [command(line).exit_code for line in lines] == [0, 0, 0]
    shared.write("lib/limits.3wd", "let = 1")
    assert [command(line).exit_code for line in lines] == [2, 2, 2]
