import inspect
import json
import os
import sqlite3
import sys
from contextlib import closing

import click
import pytest
from click.testing import CliRunner

import threeway
from tests.support import HEAD, day
from threeway.cli import main
from threeway.service.watch import SpecEdits
from threeway.service.worker import ServedSpec
from threeway.specs import load_spec

BODY = """
let bar = 0.8
stage screen {
    accept when score >= bar
}
resolve {
    review()
}
output file("out/all.csv") with [score]
"""
PROD = """
[profiles.prod.d]
sources.rows = 'file("live/items.csv")'
outputs."out/all.csv" = 'file("live/decisions.csv")'
settings.bar = 0.6
"""
KEPT = '[profiles.prod.d]\noutputs."out/all.csv" = true\n'


@pytest.fixture
def staged(project):
    project.define(BODY, "id,score\nsample,0.7\n")
    project.write("live/items.csv", "id,score\na,0.7\nb,0.5\n")
    project.write("threeway.toml", PROD)
    return project


def decided(spec, **options):
    return {row["id"]: row["decision"] for row in threeway.decisions(spec, **options).to_pylist()}


def test_a_profile_has_its_own_ledger_sources_outputs_and_settings(staged):
    assert staged.run(profile="prod").profile == "prod"
    written = (staged.folder / "live/decisions.csv").read_text()
    assert [line[:8] for line in written.splitlines()[1:]] == ["a,accept", "b,defer,"]
    assert not (staged.ledger.exists() or (staged.folder / "out").exists())

    assert staged.run(2).profile is None
    assert decided(staged.spec) == {"sample": "defer"}
    assert decided(staged.spec, profile="prod") == {"a": "accept", "b": "defer"}
    assert (staged.folder / "live/decisions.csv").read_text() == written
    assert staged.json("status", "--profile", "prod")["profile"] == "prod"


def test_the_audit_needs_no_file_of_profiles(staged):
    staged.run(profile="prod")
    staged.write("threeway.toml", PROD.replace("0.6", "0.4"))
    assert staged.run(2, profile="prod").totals["accept"] == 2
    (staged.folder / "threeway.toml").unlink()
    ledger = staged.folder / "d.prod.ledger.duckdb"
    replay = threeway.replay(ledger)
    assert (replay.replayed, replay.mismatches) == (3, 0)
    assert threeway.verify(staged.spec, ledger=ledger, profile="prod").ok


def test_options_win_over_the_profile_and_a_review_keeps_them(staged):
    other = staged.write("other.csv", "id,score\nc,0.7\n")
    staged.run(profile="prod", settings={"BAR": 0.9}, sources={"rows": other})
    assert decided(staged.spec, profile="prod") == {"c": "defer"}
    threeway.withdraw(staged.spec, "c", reason="asked", profile="prod", as_of=day(2))
    assert "withdrawn" in (staged.folder / "live/decisions.csv").read_text()
    assert staged.run(3, profile="prod").dropped_settings == {"BAR": "0.9"}


@pytest.mark.parametrize("first, second", [("prod", None), (None, "prod")])
def test_a_ledger_refuses_another_profile_until_it_is_adopted(staged, first, second):
    staged.write("threeway.toml", PROD + 'ledger = "d.ledger.duckdb"\n')
    staged.run(profile=first)
    before = staged.contents()
    for write in (
        lambda: staged.run(2, profile=second, force=True, adopt_outputs=True),
        lambda: staged.run(2, profile=second, dry_run=True),
        lambda: threeway.erase(staged.spec, "a", profile=second),
        lambda: threeway.revert(staged.spec, to=1, reason="no", profile=second),
    ):
        with pytest.raises(threeway.ThreewayError, match=r"was written with .* profile"):
            write()
    assert staged.contents() == before
    staged.run(2, profile=second, adopt_ledger=True)
    assert staged.run(3, profile=second).run == 3
    staged.assert_sound()


@pytest.mark.parametrize("first, second", [("prod", None), (None, "prod")])
def test_an_output_that_both_have_stays_with_the_first(staged, first, second):
    staged.write("threeway.toml", KEPT + "settings.bar = 0.6\n")
    staged.run(profile=first)
    written = (staged.folder / "out/all.csv").read_bytes()
    with pytest.raises(threeway.SpecError, match="belongs to the ledger"):
        staged.run(2, profile=second)
    assert (staged.folder / "out/all.csv").read_bytes() == written


def test_one_file_serves_specs_below_it_and_its_paths_count_from_itself(project):
    for name in ("a", "b"):
        project.write(
            f"specs/{name}/{name}.3wd",
            f'decision {name}\nitems rows = query("from l join r using (id)", '
            f'l: file("l.csv"), r: file("r.csv")) key id\n{BODY}',
        )
        project.write(f"specs/{name}/r.csv", "id,score\n1,0.9\n2,0.1\n")
    project.write("live/l.csv", "id\n1\n")
    project.write("live/b.csv", "id,score\n7,0.1\n")
    project.write(
        "threeway.toml",
        """
        [profiles.prod]
        ledgers = "ledgers"
        [profiles.prod.A]
        sources.l = 'file("live/l.csv")'
        outputs."out/all.csv" = false
        more_outputs = ['changes file("live/a-{run}.csv") when decision = "accept"']
        [profiles.prod.b]
        sources.rows = '''query("from x", x: file("live/b.csv"))'''
        outputs."out/all.csv" = true
        """,
    )
    a, b = (project.folder / f"specs/{name}/{name}.3wd" for name in "ab")
    for spec in (a, b, a):
        threeway.run(spec, profile="prod")
    assert decided(project.folder / "ledgers/a.prod.ledger.duckdb") == {"1": "accept"}
    assert decided(b, profile="prod") == {"7": "defer"}
    assert (project.folder / "live/a-1.csv").read_text().count("accept") == 1
    assert (b.parent / "out/all.csv").exists() and not (a.parent / "out").exists()
    assert threeway.replay(a, profile="prod").mismatches == 0


@pytest.mark.parametrize(
    "given, moved",
    [
        ('sql("a.db", "t")', "../a.db"),
        ('sql("sqlite:///a.db", "t")', "sqlite:///../a.db"),
        ('sql("sqlite:////srv/a.db", "t")', None),
        ('sql("postgresql://127.0.0.1/a", "t")', None),
        ('sql("host=127.0.0.1 dbname=a", "t")', None),
        ('file("day=1/a.csv")', "../day=1/a.csv"),
        ('file("/srv/a.csv")', None),
        ('file("s3://bucket/a.csv")', None),
        ('table("a.duckdb", "t")', "../a.duckdb"),
    ],
)
def test_only_a_relative_path_is_moved(project, given, moved):
    spec = project.write("specs/d.3wd", HEAD + BODY)
    places = f"sources.rows = '{given}'\noutputs.\"out/all.csv\" = '{given}'"
    project.write("threeway.toml", f"[profiles.prod.d]\n{places}")
    policy = load_spec(spec, profile="prod").policy
    for place in (policy.items.source, policy.outputs[0].destination):
        assert getattr(place, place.positional[0]) == (moved or given.split('"')[1])


def test_a_profile_reads_and_writes_a_database_that_a_variable_names(staged, monkeypatch):
    monkeypatch.setenv("LIVE", str(staged.folder / "live.db"))
    with closing(sqlite3.connect(staged.folder / "live.db")) as database:
        database.executescript("create table open as select 'a' as id, 0.9 as score")
        staged.write(
            "threeway.toml",
            """
            [profiles.prod.d]
            sources.rows = 'sql(env("LIVE"), "select * from open")'
            outputs."out/all.csv" = 'sql(env("LIVE"), "decided")'
            more_outputs = ['changes sql(env("LIVE"), "events")']
            """,
        )
        staged.run(profile="prod")
        for table in ("decided", "events"):
            rows = database.execute(f"select id, decision from {table}").fetchall()
            assert rows == [("a", "accept")]


def test_a_challenger_learns_from_the_profiles_history(project):
    learned = """
        history past = file("absent.csv") good when paid
        stage s {
            evaluate rough(past, on: [kind], min_support: 1)
            accept >= 0.8
            reject <= 0.2
        }
        """
    project.define(learned + 'challenger "next/c.3wd"', "id,kind\n1,x\n")
    project.write("next/c.3wd", 'decision c\nitems rows = file("../items.csv") key id\n' + learned)
    project.write("live.csv", "kind,paid\nx,true\ny,false\n")
    project.write("threeway.toml", "[profiles.prod.d]\nsources.past = 'file(\"live.csv\")'")
    assert project.run(profile="prod").challenger.problem is None
    assert threeway.monitor(project.spec, profile="prod").challengers


@pytest.mark.parametrize(
    "text, key, cause",
    [
        ("[profiles.prod.d", "threeway.toml", "is not TOML"),
        ("[profile.prod.d]", "profile:", "did you mean `profiles`"),
        ("profiles = 1", "profiles:", "should be a table"),
        ("[profiles.prd.d]", "no profile `prod`", "did you mean `prd`"),
        ("[profiles.prod.e]", "profiles.prod:", "nothing of the decision `d`"),
        ('[profiles."../x".d]', 'profiles."../x"', "a profile's name"),
        ("[profiles.prod]\nledger = 'a.duckdb'", "profiles.prod.ledger:", "no decision's table"),
        ("[profiles.prod.d]\n[profiles.prod.sources]", "prod.sources:", "no decision's table"),
        ("[profiles.prod.d]\n[profiles.prod.D]", "profiles.prod.D", "another letter case"),
        ("[profiles.prod.d]", 'outputs."out/all.csv"', "does not say where this output goes"),
        (KEPT + "source.rows = 'x'", "prod.d.source:", "did you mean `sources`"),
        (KEPT + "ledger = 'folder'", "prod.d.ledger:", "the ledger's file"),
        (KEPT + "sources.row = 'file(\"a.csv\")'", "d.sources.row:", "did you mean `rows`"),
        (KEPT + "sources.rows = 'live/a.csv'", "d.sources.rows:", "as a spec does"),
        (KEPT + "sources.rows = 3", "d.sources.rows:", "a source in quotes"),
        (KEPT + "sources.rows = 'fiel(\"a\")'", "d.sources.rows:1:1", "did you mean `file`"),
        (KEPT + "outputs.out.csv = true", "d.outputs.out:", "needs quotes"),
        (KEPT + "outputs.'out/al.csv' = true", 'outputs."out/al.csv"', "no such output"),
        (KEPT + "more_outputs = ['changes file(\"c.csv\")']", "more_outputs[1]", "{run}"),
        (KEPT + "more_outputs = [\"file('c.csv')\\nreconsider\"]", "more_outputs[1]", "no more"),
        (KEPT + "settings.bra = 1", "d.settings.bra:", "did you mean `bar`"),
        (KEPT + "settings.bar = 'high'", "d.settings.bar:", "expected a number"),
        (KEPT + "settings.bar = nan", "d.settings.bar:", "expected a number"),
        (KEPT + "settings.bar = [1]", "d.settings.bar:", "should be a number"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cause(staged, text, key, cause):
    staged.write("threeway.toml", text)
    result = staged.cli("run", "--profile", "prod")
    assert result.exit_code == 2
    assert [part for part in ("threeway.toml", key, cause) if part not in result.stderr] == []
    assert list(staged.folder.glob("*.duckdb")) == []


def test_a_profile_that_is_not_there_is_never_taken_for_none(project):
    project.define(BODY, "id,score\na,1\n")
    assert "there is no threeway.toml" in project.cli("run", "--profile", "prod").stderr
    assert "has no name" in project.cli("run", "--profile", "").stderr
    assert not project.ledger.exists()


def test_the_environment_gives_the_command_its_profile(staged):
    words = ["run", str(staged.spec), "--json"]
    result = CliRunner().invoke(main, words, env={"THREEWAY_PROFILE": "prod"})
    assert json.loads(result.stdout)["profile"] == "prod"


def test_check_warns_of_an_edit_that_breaks_a_profile(staged):
    assert not [w for w in threeway.check(staged.spec).warnings if "threeway.toml" in w.text]
    staged.define(BODY.replace("bar", "limit"))
    [warning] = [w for w in threeway.check(staged.spec).warnings if "threeway.toml" in w.text]
    assert "profiles.prod.d.settings.bar" in warning.message


def test_a_service_follows_an_edit_of_the_profile(staged):
    edits = SpecEdits(staged.spec)
    served = ServedSpec("d", str(staged.spec), "x.duckdb", {}, {}, threeway.Resources(), "prod")
    assert edits.has_news() and not edits.has_news()
    staged.write("threeway.toml", PROD.replace("live/items", "live/others"))
    assert edits.has_news()
    request = ServedSpec.from_json(served.to_json()).request()
    assert request.spec.policy.items.source.path == "live/others.csv"
    assert request.spec.policy == load_spec(staged.spec, profile="prod").policy


def test_every_command_that_takes_a_spec_takes_a_profile():
    takers = []
    for name in set(threeway.COMMANDS) - {"fmt"}:
        names = {one.name for one in main.get_command(click.Context(main), name).params}
        if names & {"spec", "specs"}:
            takers.append(name)
            assert "profile" in names & set(inspect.signature(getattr(threeway, name)).parameters)
    assert len(takers) > 20


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, paths are always Unicode")
def test_a_path_that_the_locale_cannot_spell_is_a_plain_error(staged):
    staged.write("threeway.toml", f'[profiles.prod]\nledgers = "dépôt"\n{PROD}')
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = staged.start("run", "--profile", "prod", env=os.environ | ascii_only)
    message = process.communicate()[1]
    assert (process.returncode, "PYTHONUTF8=1" in message) == (2, True), message
