"""Current decisions, and changes that a consumer takes exactly once."""

import csv

import duckdb
import pytest

import threeway
from tests.support import SCREEN, day
from threeway.outputs import Delivery

CHANGES = SCREEN + 'output changes file("out/{run}.csv")\n'


def read(path, *columns):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def consume(project):
    taken = []
    for path in sorted(project.folder.glob("out/[0-9]*.csv")):
        taken += read(path, "id", "decision")
        path.unlink()
    return taken


def test_each_change_of_outcome_is_delivered_once(project):
    project.define(CHANGES, "id,score\na,0.9\nb,0.5\nc,0.5\n").run(1)
    assert consume(project) == [("a", "accept"), ("b", "defer"), ("c", "defer")]
    project.write("items.csv", "id,score\nb,0.1\nc,0.6\n")
    project.run(2)
    threeway.review(
        project.spec, project.write("r.csv", "id,decision\nc,accept\n"), by="x", as_of=day(3)
    )
    project.run(4)
    assert consume(project) == [("b", "reject"), ("c", "accept")]


def test_when_and_with_see_the_values_that_were_decided_on(project):
    output = (
        'output file("out.csv") when decision = "accept" and amount > 1 with [amount, score, fee]'
    )
    spec = f"{SCREEN}let fee = amount / 10\n{output}"
    project.define(spec, "id,score,amount\na,0.9,50\nb,0.9,1\nc,0.1,50\nd,0.9,\n").run(1)
    project.write("items.csv", "id,score,amount\na,1,9000\n")
    project.run(2)
    [row] = read(project.folder / "out.csv", "id", "amount", "input_score", "fee")
    assert (row[0], *map(float, row[1:])) == ("a", 50, 0.9, 5)


def test_tables_are_outputs_too(project):
    spec = SCREEN + 'output table("o.duckdb", "now")\noutput changes table("o.duckdb", "c{run}")'
    project.define(spec, "id,score\na,0.5\n").run(1)
    project.define(spec, "id,score\na,0.9\nb,0.5\n").run(2)
    with duckdb.connect(project.folder / "o.duckdb") as out:
        counts = [len(out.execute(f"FROM {name}").fetchall()) for name in ("now", "c1", "c2")]
    assert counts == [2, 1, 2]


def test_the_next_run_delivers_what_a_failure_after_the_commit_left(project, monkeypatch):
    def fail(_):
        raise OSError(5, "Input/output error")

    project.define(CHANGES, "id,score\na,0.9\n")
    with monkeypatch.context() as patch:
        patch.setattr(Delivery, "publish", fail)
        assert "run 1 is committed" in project.cli("run", "--as-of", day(1)).stderr
    assert consume(project) == []
    project.define(SCREEN).run(2)
    assert consume(project) == [("a", "accept")]


@pytest.mark.parametrize("obstacle", ["out", "out/2.csv"])
def test_an_output_that_cannot_be_written_undoes_the_run(project, obstacle):
    project.define(items="id,score\na,0.5\n").run(1)
    project.define(CHANGES, "id,score\na,0.9\n")
    blocker, before = project.write(obstacle, "mine"), project.contents()
    assert project.cli("run", "--as-of", day(2)).exit_code == 2
    assert (project.contents(), blocker.read_text()) == (before, "mine")
    blocker.unlink()
    project.run(2)
    assert consume(project) == [("a", "accept")]


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_an_output_replaces_only_a_table_of_decisions(project, kind):
    with duckdb.connect(project.folder / "o.duckdb") as out:
        out.execute(f"CREATE {kind} loans AS SELECT 7 AS amount")
    project.define(SCREEN + 'output table("o.duckdb", "Loans")', "id,score\na,0.5\n")
    with pytest.raises(threeway.ThreewayError, match="a view or a table of other data"):
        project.run()
    with duckdb.connect(project.folder / "o.duckdb") as out:
        assert (out.execute("FROM loans").fetchall(), project.contents()) == ([(7,)], None)


def test_an_output_table_may_be_in_a_schema(project):
    project.define(SCREEN + 'output table("o.duckdb", "risk.now")', "id,score\na,0.5\n").run()
    project.write("items.csv", "id,score\na,0.9\n")
    project.run(2)
    with duckdb.connect(project.folder / "o.duckdb") as out:
        assert out.execute("SELECT decision FROM risk.now").fetchall() == [("accept",)]


def test_a_second_ledger_cannot_deliver_changes_in_place_of_the_first(project):
    project.define(CHANGES, "id,score\na,0.9\n").run()
    assert consume(project) == [("a", "accept")]
    with pytest.raises(threeway.SpecError, match=r"trial\.duckdb cannot write to it too"):
        project.run(ledger=project.folder / "trial.duckdb")
    assert consume(project) == []
