"""`expect`: its figures against plain Python, and what a failed one does."""

import json
import math
import statistics
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

import threeway
from tests.support import Project, day
from tests.threeway.guards.days import HEAD, STAGES, as_csv, checks_of, figures, loans, statuses
from threeway_dsl.checks.lints import warnings_in
from threeway_dsl.formatting.formatter import formatted

BUREAU = """
evidence bureau = file("bureau/*.csv") key id
stage second {
 evaluate bureau.rating
 accept >= 700
 reject <= 500
}
"""


def define(project, *expectations, more=""):
    return project.define(STAGES + more + "".join(f"\nexpect {e}" for e in expectations), head=HEAD)


def psi(before, now):
    cuts = np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf")
    p, q = (np.bincount(np.searchsorted(cuts, values)) for values in (before, now))
    return pytest.approx(entropy(p, q) + entropy(q, p), abs=1e-8)


def column(rows, name):
    return [row[name] for row in rows]


AMOUNTS = st.none() | st.integers(-(10**6), 10**6).map(lambda cents: cents / 100)


@settings(max_examples=12)
@given(st.lists(st.tuples(AMOUNTS, st.sampled_from([0.1, 0.5, 0.9])), min_size=1, max_size=30))
def test_aggregates_agree_with_python(tmp_path_factory, cells):
    functions = {"sum": math.fsum, "mean": statistics.mean, "median": statistics.median}
    functions |= {"min": min, "max": max}
    labels = {f'{name}(amount when decision = "accept")': f for name, f in functions.items()}
    project = Project(tmp_path_factory.mktemp("sums"))
    counts = ["count()", 'count(decision = "defer")', 'share(decision = "accept" when risk < 0.7)']
    define(project, *(f"{label} < 1e12 else warn" for label in [*labels, *counts]))
    rows = [{"id": n, "amount": amount, "risk": risk} for n, (amount, risk) in enumerate(cells)]
    accepted = [amount for amount, risk in cells if risk == 0.1 and amount is not None]
    low = sum(risk < 0.7 for _, risk in cells)
    wanted = {
        label: f(accepted) if accepted or "sum" in label else None for label, f in labels.items()
    }
    deferred = sum(amount is None or risk == 0.5 for amount, risk in cells)
    wanted |= dict(
        zip(counts, [len(cells), deferred, len(accepted) / low if low else None], strict=True)
    )
    assert figures(project, 1, rows) == pytest.approx(wanted)


@pytest.mark.parametrize("segment_rows", [3, 50_000])
def test_each_decision_is_measured_with_its_own_items_values(project, monkeypatch, segment_rows):
    """Through repeated rows, rows seen before, evidence, and both ways of storing them."""
    monkeypatch.setattr("threeway.ledger.segments._SEGMENT_ROWS", segment_rows)
    wrong = 'count((decision = "accept") != (risk <= 0.4)) = 0'
    project.define(f"{STAGES}{BUREAU}expect {wrong}", head=HEAD.replace("id", "id latest by sent"))
    for number in (1, 2, 3):
        rows = loans(number, 30, sent=1) + loans(number - 1, 9, sent=0) + loans(number, 5, sent=2)
        assert statuses(project, number, rows[::-1]) == ["held"]
        if number == 2:
            project.write("bureau/1.csv", "id,rating\n3-7,600\n")


def test_only_items_with_new_data_are_measured(project):
    more = BUREAU + 'resolve { after 2 days: reject because "LATE" }'
    define(project, "count() > 0", 'share(reason = "LATE") < 0.7', "mean(amount) > 0", more=more)
    rows = [{"id": name, "amount": n, "risk": 0.5} for n, name in enumerate("abcd", 1)]
    assert statuses(project, 1, rows) == ["held"] * 3
    assert statuses(project, 2) == ["skipped"] * 3
    project.write("bureau/1.csv", "id,rating\nb,800\n")
    found = figures(project, 5, [{"id": "e", "amount": 10, "risk": 0.1}])
    assert Counter(project.decisions().values()) == {"accept": 2, "reject": 3}
    assert list(found.values()) == [2, 0, 6]


def test_a_column_that_only_an_expectation_reads_and_scores_and_times(project):
    lines = "max(sent) > as_of - 1 day", "mean(screen.score) = mean(score)", 'min(grade) >= "B"'
    define(project, *lines, more='column grade: ordered("C", "B", "A")\ncolumn sent: timestamp')
    rows = loans(1, 3, sent="2026-02-28 12:00", grade="A") + loans(2, 1, sent=None, grade="B")
    assert statuses(project, 1, rows) == ["held"] * 3
    found = checks_of(project, 2, loans(3, 3, sent="2026-02-28 12:00", grade="C"))
    assert [check.status for check in found] == ["failed", "held", "failed"]
    assert found[0].figures[0].value == datetime(2026, 2, 28, 12)


def test_an_unknown_figure_fails_where_an_empty_one_is_skipped(project):
    lines = ["mean(cost) > 0", "share(cost > 5) < 0.5", "sum(amount when cost > 5) < 9"]
    lines += ["count() / count(risk > 1) > 0", "staleness(bureau) < 1 day", "rows(bureau) > 0"]
    lines += [
        "mean(amount when risk > 1) > 0",
        "drift(amount) < 1",
        "drift(amount) < 1 and backlog < 0",
    ]
    define(project, *lines, more=BUREAU)
    assert statuses(project, 1, loans(1, 5, cost=None)) == ["failed"] * 6 + ["skipped"] * 2 + [
        "failed"
    ]


def test_rows_counts_what_has_come_since_the_last_run(project):
    define(project, "rows(loans) between 3 and 6")
    assert (
        figures(project, 1, loans(1, 5)) == figures(project, 2, loans(2, 5)) == {"rows(loans)": 5}
    )
    assert statuses(project, 3) == ["skipped"]
    define(
        project, "rows(loans) between 3 and 6", 'share(region = "X") = 0'
    )  # reads every file again
    assert statuses(project, 3) == ["skipped", "skipped"]
    patch = project.write("fix.csv", as_csv(loans(1, 1, amount=7)))
    assert statuses(project, 4, patches={"loans": patch}) == ["skipped", "held"]
    assert statuses(project, 5, loans(5, 2)) == ["failed", "held"]


def test_staleness_and_backlog_are_measured_on_a_quiet_day_too(project):
    define(project, "staleness(bureau) < 2 days else warn", "backlog < 2 else warn", more=BUREAU)
    project.write("bureau/1.csv", "id,rating\n1-0,800\n")
    assert list(figures(project, 1, loans(1, 3, risk=0.5)).values()) == [timedelta(0), 2]
    project.write("bureau/1.csv", "id,rating\n1-0,800.0\n")  # the same rows, exported again
    assert list(figures(project, 4).values()) == [timedelta(3), 2]
    assert "staleness(bureau) is 3 days" in project.query("SELECT details FROM ledger_runs")[-1][0]
    project.write("bureau/2.csv", "id,rating\n1-1,800\n")
    assert statuses(project, 5) == ["held", "held"]


def test_drift_is_against_the_history_and_then_against_earlier_runs(project):
    more = 'history past = file("past.csv") good when outcome = "good"\n'
    define(project, "drift(amount) < 9", "drift(screen.score) < 9", "drift(age) < 9", more=more)
    past = loans(0, 300, outcome="good")
    project.write("past.csv", as_csv(past))
    days = [loans(1), loans(2, unit=1.5), loans(3, 150, unit=2)]
    for number, rows in enumerate(days):
        for row in rows:
            row["age"] = row["risk"] * 60 + number
        before = [row for earlier in days[:number] for row in earlier]
        assert figures(project, number + 1, rows) == {
            "drift(amount)": psi(column(before or past, "amount"), column(rows, "amount")),
            "drift(screen.score)": psi(column(before or past, "risk"), column(rows, "risk")),
            "drift(age)": psi(column(before, "age"), column(rows, "age")) if before else None,
        }


def test_evidence_drifts_when_it_comes_and_its_items_do_not(project):
    lines = "drift(amount) < 0.25", "drift(score) < 0.25", "drift(bureau.rating) < 9"
    define(project, *lines, "drift(second.score) < 9", more=BUREAU)
    assert statuses(project, 1, loans(1, 400, risk=0.5)) == ["skipped"] * 4
    ratings = [{"id": f"1-{n}", "rating": n * 37 % 400 + 400 + n // 9} for n in range(400)]
    assert statuses(project, 2, ratings[:200], to="bureau/1.csv") == ["skipped"] * 4
    wanted = psi(column(ratings[:200], "rating"), column(ratings[200:], "rating"))
    found = figures(project, 3, ratings[200:], to="bureau/2.csv")
    assert list(found.values()) == [None, None, wanted, wanted]


def test_rows_stored_before_a_column_was_read_are_no_baseline(project):
    define(project).write("in/01.csv", as_csv(loans(1)))
    project.run(1)
    (project.folder / "in/01.csv").unlink()
    define(project, "drift(region) < 0.25", more="column region: text")
    assert [statuses(project, n, loans(n)) for n in (2, 3)] == [["skipped"], ["held"]]
    assert statuses(project, 4, loans(4, region="N")) == ["failed"]


def test_a_stopped_run_uses_up_nothing_and_leaves_a_record(project, tmp_path):
    more = 'output changes file("out/{run}.csv")\nlet most = 50_000\n'
    twin = define(Project(tmp_path / "twin"), "max(amount) < most", more=more)
    define(project, "max(amount) < most", more=more)
    for one in (project, twin):
        checks_of(one, 1, loans(1, 5))
    before = project.contents()
    project.write("in/02.csv", as_csv(loans(2, 5, amount=987654)))
    stopped = project.cli("run", "--as-of", day(9))
    assert stopped.exit_code == 1
    assert "max(amount) < most (line 13): max(amount) is 987,654, most is 50,000" in stopped.stderr
    assert project.json("run", "--as-of", day(9))["checks"][0]["figures"][0]["value"] == 987654
    assert project.contents() == before
    assert [path.name for path in project.folder.glob("out/*.csv")] == ["1.csv"]
    record = (project.folder / "d.ledger.duckdb.stopped").read_text()
    assert [json.loads(line)["as_of"] for line in record.splitlines()] == [
        "2026-03-09T00:00:00Z"
    ] * 2
    assert "987654" not in record and "987,654" not in record
    assert (project.cli("status").exit_code, project.cli("status", "--check").exit_code) == (0, 1)
    assert "was stopped:\n  expect max(amount) < most" in project.cli("status").stdout

    for one in (project, twin):
        assert statuses(one, 2, loans(2, 5)) == ["held"]
    assert project.query("SELECT seal FROM runs") == twin.query("SELECT seal FROM runs")
    assert project.cli("status", "--check").exit_code == 0


def test_a_stopped_first_run_makes_no_ledger_and_force_is_recorded(project):
    define(project, "count() > 9", "min(amount) < 0", "backlog < 99")
    assert statuses(project, 1, loans(1, 3, amount=4321)) == ["failed", "failed", "held"]
    assert not project.ledger.exists()
    assert project.cli("status", "--check").exit_code == 1
    forced = project.cli("run", "--force", "--by", "night shift")
    assert "Forced  expect count() > 9 (line 11): count() is 3" in forced.stdout
    [(actor, details)] = project.query("SELECT actor, details FROM ledger_runs")
    assert actor == "night shift" and "4321" not in details and "4,321" not in details
    rules = [check["rule"] for check in json.loads(details)["checks"]]
    assert rules == ["expect count() > 9", "expect min(amount) < 0"]
    project.assert_sound()


def test_figures_of_large_runs_are_right_at_any_thread_count(project):
    define(project, "sum(amount) > 0", "mean(amount) > 0", "drift(amount) < 0.25")
    project.spec.write_text(project.spec.read_text().replace("*.csv", "*.parquet"))
    chance, count = np.random.default_rng(1), 300_000
    amounts = [np.sort(chance.lognormal(6 + n / 5, 1, count)) for n in range(2)]
    (project.folder / "in").mkdir()
    for n, amount in enumerate(amounts):
        table = {"id": np.arange(count) + n * count, "amount": amount, "risk": amount % 1}
        pq.write_table(pa.table(table), project.folder / f"in/{n}.parquet", row_group_size=20_000)
        if n == 0:
            assert statuses(project, 1) == ["held", "held", "skipped"]
    found = [
        figures(project, 2, dry_run=True, resources=threeway.Resources(threads=n)) for n in (1, 4)
    ]
    assert found[0] == found[1]
    assert found[0]["sum(amount)"] == pytest.approx(math.fsum(amounts[1]), rel=1e-11)
    assert found[0]["drift(amount)"] == pytest.approx(psi(*amounts).expected, abs=1e-4)
    table["amount"] = amounts[1] * 100
    pq.write_table(pa.table(table), project.folder / "in/1.parquet")
    define(project).spec.write_text(project.spec.read_text().replace("*.csv", "*.parquet"))
    assert figures(project, 2)["the median now"] == pytest.approx(np.median(table["amount"]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("expect amount > 3", "`amount` belongs to an item, not to the run"),
        ("expect backlgo < 3", "did you mean `backlog`?"),
        ("expect maen(amount) > 3", "did you mean `mean`?"),
        ("expect sum() > 3", 'should look like `sum(amount when decision = "accept")`'),
        ("expect rows(lons) > 3", "did you mean `loans`?"),
        ("expect staleness(loans) < 2", "give the number a unit"),
        ("expect share(amount) > 0", "true or false"),
        ("expect count()", "true or false"),
        ("expect drift(1) < 1", "should look like `drift(income)`"),
        ("expect sum(max(amount)) < 1", "there is no function called `max`"),
        ("let a = abs(amount when risk > 1)", "expected a single value here"),
    ],
)
def test_a_wrong_expectation_is_an_error_at_its_line(line, message):
    with pytest.raises(threeway.SpecError) as raised:
        threeway.parse(f"{HEAD}{STAGES}{line}")
    assert message in str(raised.value) and "<spec>:10:" in str(raised.value)


def test_the_new_words_are_still_names_and_lines_are_laid_out_and_linted():
    threeway.parse(
        f"{HEAD}let expect = warn + count\nstage warn {{ accept when expect > backlog }}"
    )
    line = 'expect sum(amount when decision = "accepted") < 20_000 else warn\n'
    assert formatted('EXPECT sum ( amount WHEN decision="accepted" )<20_000 ELSE Warn') == line
    spec = threeway.parse(HEAD + STAGES + line)
    assert '`decision` is never "accepted"' in [found.message for found in warnings_in(spec)]
