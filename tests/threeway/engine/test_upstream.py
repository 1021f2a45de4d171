import json
import shutil
import subprocess
from datetime import datetime

import pytest
from click.testing import CliRunner
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import threeway
from tests.support import SCREEN, THREEWAY, Project, day
from threeway.cli import main
from threeway.service.watch import Watch
from threeway.sources.feeds import resolver_for
from threeway.specs import load_spec
from threeway_core.sql.database import Database

KYC = f"""decision kyc
items people = file("people.csv") key id
expect max(score) <= 1
{SCREEN}
resolve {{
    review()
}}
"""
HEAD = """decision d
items rows = file("items.csv") key id
evidence kyc = decisions("kyc.3wd") key id on person
"""
# It never commits, and so always shows what it knows.
MIRROR = """
stage s {
    defer when not arrived(kyc) because "none"
    defer when true because kyc.decision
}
"""
FOLLOW = """
stage s {
    reject when kyc.decision = "reject"
    accept when kyc.decision = "accept"
}
"""
PEOPLE = "id,score\nann,0.9\nbob,0.5\ncy,0.1\n"
ITEMS = "id,person\n1,ann\n2,bob\n3,cy\n4,dee\n"


def chain(project, body=FOLLOW):
    project.write("people.csv", PEOPLE)
    project.kyc = project.write("kyc.3wd", KYC)
    return project.define(body, ITEMS, HEAD)


def answer(project, key, decision, on):
    file = project.write("answers.txt", f"id,decision,reason\n{key},{decision},seen\n")
    threeway.review(project.kyc, file, by="Desk", override=True, as_of=day(on))


def reader(project, name, source):
    text = (
        f"decision {name}\nitems rows = {source} key id\nstage s {{\n accept when score > 0\n}}\n"
    )
    return project.write(f"{name}.3wd", text)


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_it_is_unknown_until_the_first_run_and_then_records_the_seal(project):
    assert chain(project).run(1).totals == {"accept": 0, "reject": 0, "defer": 4}
    upstream = threeway.run(project.kyc, as_of=day(1))
    [read] = project.run(2).upstream
    assert (read.decision, read.run, read.seal) == ("kyc", 1, upstream.seal)
    assert project.decisions() == {"1": "accept", "2": "defer", "3": "reject", "4": "defer"}
    [(details,)] = project.query("SELECT details FROM ledger_runs WHERE run = 2")
    assert json.loads(details)["upstream"][0]["seal"] == upstream.seal
    assert project.run(3).sources[1].unchanged

    (project.folder / "kyc.ledger.duckdb").unlink()
    with pytest.raises(threeway.DataError, match="there is no file"):
        project.run(4)
    project.kyc.unlink()
    project.assert_sound()
    assert "kyc.3wd" in threeway.explain(project.spec, "1").events[-1].upstream[0].problem


@pytest.mark.parametrize("segment_rows", ["", "2"])
def test_each_change_upstream_reaches_the_open_items(project, monkeypatch, segment_rows):
    if segment_rows:
        monkeypatch.setenv("THREEWAY_SEGMENT_ROWS", segment_rows)
    kyc = chain(project, MIRROR).kyc

    def seen(on):
        project.run(on)
        return " ".join(reason for _, reason in sorted(project.decisions("reason").items()))

    threeway.run(kyc, as_of=day(1))
    assert seen(1) == "accept defer reject none"
    answer(project, "ann", "reject", 2)
    assert seen(2) == "reject defer reject none"
    project.write("people.csv", "id,score\nbob,0.9\ndee,0.9\n")
    threeway.run(kyc, as_of=day(3))
    assert seen(3) == "reject accept reject accept"
    threeway.revert(kyc, to=2, reason="a wrong file", as_of=day(4))
    assert seen(4) == "reject defer reject none"
    threeway.withdraw(kyc, "bob", reason="left", as_of=day(5))
    threeway.erase(kyc, "cy", as_of=day(5))
    assert seen(5) == "reject withdrawn none none"
    project.assert_sound()

    links = [event.upstream[0] for event in threeway.explain(project.spec, "2").events]
    assert [link.event.decision for link in links] == ["defer", "accept", "defer", "withdrawn"]
    assert [link.event.reverted for link in links] == [False, True, False, False]
    assert "erased" in threeway.explain(project.spec, "3").events[0].upstream[0].problem


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([0.1, 0.5, 0.9])), max_size=4))
def test_a_chain_agrees_with_plain_python(tmp_path_factory, news):
    project = chain(Project(tmp_path_factory.mktemp("chain")))
    project.write("items.csv", "id,person\na,a\nb,b\nc,c\n")
    expected = dict.fromkeys("abc", "defer")
    for on, (person, score) in enumerate([("a", 0.5), *news], 1):
        project.write("people.csv", f"id,score\n{person},{score}\n")
        threeway.run_all(project.folder, as_of=day(on))
        if expected[person] == "defer":
            expected[person] = {0.1: "reject", 0.5: "defer", 0.9: "accept"}[score]
        assert project.decisions() == expected


def test_the_rows_are_those_of_the_seal_whatever_is_committed_meanwhile(project):
    first = threeway.run(chain(project).kyc, as_of=day(1))
    spec = load_spec(project.spec)
    with Database() as database:
        source = spec.policy.evidence[0].source
        [found] = resolver_for(spec, database, None).origins("kyc", source, required=True)
        answer(project, "bob", "accept", 2)
        rows = database.rows(f"SELECT id, decision FROM {found.open([]).relation}")
    assert (found.sha256, dict(rows)["bob"]) == (first.seal, "defer")


def test_times_and_terms_keep_their_meaning_in_another_zone(project):
    chain(project).write("kyc.3wd", KYC + "terms {\n cap = 1000 * score\n}\n")
    body = (
        'timezone "Asia/Tokyo"\nstage s {\n accept when kyc.decided_at = as_of and kyc.cap = 900\n}'
    )
    project.define(body, head=HEAD)
    threeway.run_all(project.folder, as_of="2026-03-01T12:00Z")
    assert project.decisions()["1"] == "accept"
    assert threeway.explain(project.spec, "1").events[0].decided_at == datetime(2026, 3, 1, 12)


def test_explain_follows_two_links_and_says_what_has_changed(project):
    chain(project)
    last = reader(project, "a_last", 'decisions("d.3wd")')
    last.write_text(last.read_text().replace("score > 0", 'decision = "accept"'))
    done = threeway.run_all(project.folder, as_of=day(1)).runs
    assert [run.summary.decision for run in done] == ["kyc", "d", "a_last"]
    answer(project, "ann", "reject", 2)
    [middle] = threeway.explain(last, "1").events[0].upstream
    [first] = middle.event.upstream
    assert (first.key, first.event.values, first.now) == ({"id": "ann"}, {"score": 0.9}, "reject")
    assert "it has changed since, to reject" in command("explain", last, "1").stdout
    assert json.loads(command("explain", last, "1", "--json").stdout)["events"][0]["upstream"]

    (project.folder / "kyc.ledger.duckdb").unlink()
    threeway.run(project.kyc, as_of=day(9))
    assert "that seal" in threeway.explain(project.spec, "1").events[0].upstream[0].problem


def test_a_query_reads_them_and_a_ledger_can_stand_for_the_spec(project):
    threeway.run(chain(project).kyc, as_of=day(1))
    query = """query("from k where decision = 'accept'", k: decisions("kyc.ledger.duckdb"))"""
    spec = reader(project, "accepted", query)
    project.kyc.unlink()
    assert threeway.run(spec).totals == {"accept": 1, "reject": 0, "defer": 0}
    assert threeway.explain(spec, "ann").events[0].upstream[0].run == 1


def test_a_ledger_with_no_items_left_is_an_empty_source(project):
    threeway.run_all(chain(project, MIRROR).folder, as_of=day(1))
    threeway.erase(project.kyc, "ann", "bob", "cy", as_of=day(2))
    project.run(2)
    assert set(project.decisions("reason").values()) == {"none"}


@pytest.mark.parametrize(
    "people, status, exit_status", [("ann,7", "stopped", 1), ("ann,high", "failed", 2)]
)
def test_what_reads_a_bad_run_is_skipped_and_the_rest_go_on(project, people, status, exit_status):
    reader(chain(project), "apart", 'file("apart.csv")')
    reader(project, "last", 'decisions("d.3wd")')
    project.write("apart.csv", PEOPLE)
    threeway.run_all(project.folder, as_of=day(1))
    project.write("people.csv", f"id,score\n{people}\nnew,{people[4:]}\n")
    before, result = project.contents(), command("run", project.folder, "--json")
    fared = {
        run["spec"].rpartition("/")[2]: run["status"] for run in json.loads(result.stdout)["runs"]
    }
    assert fared == {
        "apart.3wd": "done",
        "kyc.3wd": status,
        "d.3wd": "skipped",
        "last.3wd": "skipped",
    }
    assert (result.exit_code, project.contents()) == (exit_status, before)


def test_a_stop_upstream_stops_a_later_run_until_it_is_mended(project):
    threeway.run_all(chain(project).folder, as_of=day(1))
    project.write("people.csv", "id,score\nnew,7\n")
    assert command("run", project.kyc, "--as-of", day(2)).exit_code == 1
    with pytest.raises(threeway.RunStoppedError, match=r"the last run of kyc\.3wd was stopped"):
        project.run(2)
    assert project.run(2, force=True, by="Risk").checks[0].status == "forced"
    project.write("people.csv", "id,score\nnew,0.7\n")
    threeway.run(project.kyc, as_of=day(3))
    assert project.run(3).checks == []


def test_a_cycle_is_an_error_before_anything_runs(project):
    chain(project).write("kyc.3wd", KYC + 'evidence back = decisions("d.3wd") key id\n')
    reader(project, "apart", 'file("people.csv")')
    for words in (["run", project.folder], ["run", project.spec], ["check", project.spec]):
        result = command(*words)
        assert (result.exit_code, "d.3wd → kyc.3wd → d.3wd" in result.output) == (2, True)
    assert list(project.folder.glob("*.duckdb")) == []
    with pytest.raises(threeway.SpecError, match="reads its own decisions"):
        threeway.run(reader(project, "own", 'decisions("own.ledger.duckdb")'))


def test_a_cycle_through_ledgers_is_found_among_the_specs_given(project):
    specs = [reader(project, a, f'decisions("{b}.ledger.duckdb")') for a, b in ("ab", "ba")]
    with pytest.raises(threeway.ThreewayError, match="read each other's decisions"):
        threeway.run_all(*specs)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"reject"', '"rejected"', "did you mean `reject`"),
        ('"reject"', '"Reject"', "did you mean `reject`"),
        ("on person", "on person incremental", "is a snapshot"),
        ("kyc.3wd", "kcy.3wd", "did you mean `kyc.3wd`"),
        ("kyc.3wd", "people.csv", "should name a spec"),
        ('kyc.decision = "accept"', "kyc.scor > 0", "did you mean `score`"),
        ('decisions("kyc.3wd") key id', 'decisions("kyc.3wd") key who', "no column `who`"),
    ],
)
@pytest.mark.parametrize("has_run", [True, False])
def test_check_finds_a_mistake(project, old, new, message, has_run):
    chain(project).write("d.3wd", (HEAD + FOLLOW).replace(old, new))
    if has_run:
        threeway.run(project.kyc)
    assert message in "".join(error.text for error in threeway.check(project.spec).errors)


def test_a_profile_reads_the_other_specs_ledger_of_that_profile(project):
    chain(project).write("live.csv", "id,score\nann,0.1\n")
    profiles = "[profiles.prod.d]\n[profiles.prod.kyc]\nsources.people = 'file(\"live.csv\")'"
    project.write("threeway.toml", profiles)
    for profile, expected in ((None, "accept"), ("prod", "reject")):
        threeway.run_all(project.folder, profile=profile)
        explained = threeway.explain(project.spec, "1", profile=profile)
        assert explained.decision == explained.events[0].upstream[0].event.decision == expected
    project.write("threeway.toml", profiles + '\nledger = "kyc.ledger.duckdb"')
    with pytest.raises(threeway.DataError, match="not written with the profile `prod`"):
        project.run(profile="prod", dry_run=True)
    project.write("threeway.toml", "[profiles.prod.d]")
    with pytest.raises(threeway.DataError, match="nothing of the decision `kyc`"):
        project.run(profile="prod", dry_run=True)


def test_a_folder_leaves_out_challengers_and_options_go_where_they_belong(project):
    chain(project, FOLLOW + 'let bar = 1\nchallenger "next.3wd"')
    project.write("next.3wd", HEAD + FOLLOW)
    other = project.write("other.txt", "id,score\nann,0.1\n")
    runs = threeway.run_all(project.folder, sources={"people": other}, settings={"bar": 2}).runs
    assert [run.summary.decision for run in runs] == ["kyc", "d"]
    assert project.decisions()["1"] == "reject"
    for words, message in (
        (["--set", "bra=1"], "no spec has a `let`"),
        (["--force"], "is for one spec"),
        (["--dry-run"], "try each by itself"),
        ([project.folder / "next.3wd"], "would both write"),
    ):
        assert message in command("run", project.folder, *words).stderr


def test_a_commit_upstream_is_new_data(project):
    watch = Watch(load_spec(chain(project).spec), {})
    looks = [watch.look()]
    for change in (
        lambda: threeway.run(project.kyc, as_of=day(1)),
        lambda: answer(project, "bob", "accept", 2),
    ):
        change()
        assert watch.look() not in looks
        looks.append(watch.look())
    project.run(3)
    assert watch.look() == looks[-1]


def test_a_moved_folder_reads_its_own_ledger(project, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("THREEWAY_SEGMENT_ROWS", "2")
    threeway.run(chain(project).kyc)
    moved = Project(shutil.move(project.folder, tmp_path_factory.mktemp("moved")))
    assert moved.run(dry_run=True).totals == {"accept": 1, "reject": 1, "defer": 2}


def test_under_a_server_it_is_one_flow_that_fails_with_no_cell(project, prefect_server):
    chain(project).write("apart.csv", "id,score\nx,a-private-cell\n")
    reader(project, "apart", 'file("apart.csv")')
    words = [THREEWAY, "run", project.folder, "--json"]
    done = subprocess.run(words, env=prefect_server.environment, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["failed", "done", "done"]
    [parent] = prefect_server.find("flow_runs", flows={"name": {"any_": ["threeway"]}})
    children = prefect_server.find(
        "flow_runs", flow_runs={"parent_flow_run_id": {"any_": [parent["id"]]}}
    )
    assert parent["state_type"] == "FAILED"
    assert sorted(run["state_type"] for run in children) == ["COMPLETED", "COMPLETED", "FAILED"]
    assert b"a-private-cell" not in prefect_server.stored_bytes()
