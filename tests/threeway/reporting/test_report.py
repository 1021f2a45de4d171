"""The report's numbers, against counts made by hand or row by row."""

import random
import tempfile
from collections import Counter
from dataclasses import astuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import threeway
from tests.support import SCREEN, Project, day
from tests.threeway.reporting.ledgers import MIN_COST, TWO, lending, page_of, report_of
from threeway.reporting import sample, trend


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return report_of(lending(Project(tmp_path_factory.mktemp("lending"))))


def flow_of(report):
    return {s.name: (s.reached, s.accept, s.reject, s.held) for s in report.flow}


def test_flow_follows_each_item_to_its_decider(report):
    assert list(flow_of(report).items()) == [
        ("policy", (11, 0, 1, 1)),
        ("screen", (9, 2, 1, 0)),
        ("bureau_check", (6, 1, 0, 3)),
        (MIN_COST, (6, 1, 1, 0)),
        ("after 20 days: reject", (4, 0, 1, 0)),
        ("review", (3, 1, 1, 0)),
    ]
    assert report.totals == {"accept": 5, "reject": 5, "defer": 1}


def test_scores_are_those_of_every_stage_that_an_item_reached(report):
    screen, bureau = report.scores
    assert sum((Counter(one.counts) for one in screen.bins), Counter()) == {
        "accept": 3,
        "reject": 1,
        "defer": 5,
    }
    cuts = [(t.action, t.operator, round(t.least, 9), round(t.most, 9)) for t in screen.thresholds]
    assert cuts == [("accept", ">=", 0.8, 0.8), ("reject", "<=", 0.4, 0.4)]
    filled = [(one.start, one.counts) for one in bureau.bins if any(one.counts.values())]
    assert filled == [
        (600, {"accept": 0, "defer": 1, "reject": 0}),
        (750, {"accept": 1, "defer": 0, "reject": 0}),
    ]


def test_loss_lines_are_the_means_over_the_items(report):
    [lines] = report.losses
    mean = (200 + 60 + 20 + 1 + 5 + 6 * 10) / 11
    assert lines.good == pytest.approx({"accept": 0, "defer": mean, "reject": 4 * mean})
    assert lines.bad == pytest.approx({"accept": 6 * mean, "defer": 2 * mean, "reject": 0})
    assert astuple(lines.cuts) == pytest.approx((0.8, 0.4, 0.6, True))


def test_outcomes_by_decider(report):
    [later] = report.outcomes
    found = {
        (r.line or r.decided_by, r.decision): (r.good, r.bad, r.unknown, r.errors, r.loss)
        for r in later.results
    }
    assert found == {
        ("screen", "accept"): (1, 1, 0, 1, 120),
        ("bureau_check", "accept"): (0, 0, 1, 0, None),
        (MIN_COST, "accept"): (0, 1, 0, 1, 60),
        ("review", "accept"): (0, 0, 1, 0, None),
        ("policy", "reject"): (0, 0, 1, 0, None),
        ("screen", "reject"): (1, 0, 0, 1, 40),
        (MIN_COST, "reject"): (0, 0, 1, 0, None),
        ("after 20 days: reject", "reject"): (0, 1, 0, 0, 0),
        ("review", "reject"): (1, 0, 0, 1, 4),
        (None, "defer"): (1, 0, 0, 0, 5),
    }
    assert (later.unknown, later.unmatched) == (4, 1)


def test_runs_have_their_totals_and_their_new_items(report):
    assert [(tuple(p.totals.values()), sum(p.new.values())) for p in report.runs] == [
        ((3, 2, 5), 10),
        ((4, 2, 4), 0),
        ((4, 3, 3), 0),
        ((5, 4, 1), 0),
        ((5, 5, 1), 1),
        ((5, 5, 1), 0),
    ]


def test_the_page_names_no_item_and_no_words_of_a_reviewer(project):
    lending(project)
    threeway.reopen(project.spec, "poor", reason="she phoned", as_of=day(24))
    assert ("review", "reopened") in [(g.decided_by, g.reason) for g in report_of(project).backlog]
    assert not [word for word in ("middling", "the family", "phoned") if word in page_of(project)]


def test_an_erased_item_leaves_the_counts(project):
    threeway.erase(lending(project).spec, "middling", as_of=day(24))
    report = report_of(project)
    assert flow_of(report)[MIN_COST] == (5, 0, 1, 0)
    assert (report.scores[1].scored, report.outcomes[0].unmatched) == (1, 2)


def test_a_strategy_is_found_by_the_spec_and_the_values_of_its_own_run(project):
    lines = "resolve {\n when score > 0.6: accept\n after 1 days: reject\n}\n"
    project.define(SCREEN + lines, "id,score\na,0.7\nb,0.5\nc,0.9\n").run(on=1)
    project.run(on=2)
    renamed = SCREEN.replace("screen", "triage") + "resolve {\n reject\n}\n"
    project.define(renamed, "id,score\na,0.3\nd,0.7\n").run(on=3)
    settled = {name: step[1:3] for name, step in flow_of(report_of(project)).items()}
    assert settled == {
        "triage": (0, 0),
        "screen": (1, 0),
        "at once: reject": (0, 1),
        "when score > 0.6: accept": (1, 0),
        "after 1 day: reject": (0, 1),
    }


def test_a_strategy_is_found_by_the_model_of_its_own_run(project):
    spec = """history past = file("past.csv") good when ok
    losses even {
               | good | bad
        accept | 0    | 9
        defer  | 1    | 1
        reject | 9    | 0
    }
    stage screen {
        evaluate rough(past, on: [kind], min_support: 1)
        thresholds from even
    }
    resolve {
        when screen.score > 0.5: accept
        min_cost(screen, even)
    }
    """
    project.write("past.csv", "kind,ok\nx,true\nx,true\nx,false\n")
    project.define(spec, "id,kind\na,x\n").run(on=1)
    project.write("past.csv", "kind,ok\nx,true\nx,false\nx,false\n")
    project.define(spec, "id,kind\nb,x\nc,x\n").run(on=2)
    assert [(step.accept, step.reject) for step in report_of(project).flow[1:]] == [(1, 0), (0, 2)]


def test_backlog_keeps_the_largest_reasons_and_loses_no_item(project):
    rows = [f"{n}-{k},why {n}" for n in range(1, 14) for k in range(n)]
    project.define("stage s {\n defer when true because why\n}\n", "\n".join(["id,why", *rows]))
    project.run(on=1)
    project.write("items.csv", "id,why\nnew,why 13\n")
    project.run(on=8)
    backlog = report_of(project).backlog
    assert [(group.reason, list(group.ages.values())) for group in backlog] == [
        ("why 13", [1, 0, 13, 0]),
        *((f"why {n}", [0, 0, n, 0]) for n in range(12, 3, -1)),
        (None, [0, 0, 6, 0]),
    ]


@pytest.mark.parametrize(
    ("resolve", "ages"),
    [
        (
            "after 30 minutes: review()\nafter 2 hours: reject",
            ["5 minutes", "30 minutes", "2 hours"],
        ),
        ("after 7 days: review()\nafter 28 days: reject", ["1 day", "7 days", "28 days"]),
        ("review()", ["1 minute", "5 minutes", "15 minutes"]),
    ],
)
def test_backlog_ages_are_on_the_specs_own_scale(project, resolve, ages):
    project.define(f"{SCREEN}resolve {{\n{resolve}\n}}\n", "id,score\na,0.5\n")
    for time in ("09:00", "09:40"):
        threeway.run(project.spec, as_of=f"2026-03-02T{time}")
    [group] = report_of(project).backlog
    assert [age.split(" to ")[0].removesuffix(" or more") for age in group.ages][1:] == ages
    [waiting] = threeway.status(project.spec).waiting
    assert (group.oldest, sum(group.ages.values())) == (waiting.oldest, waiting.count)


def test_the_page_says_that_the_last_attempt_was_stopped(project):
    project.define(SCREEN + "expect backlog = 0\n", TWO).run(on=1)
    project.write("items.csv", "id,score\nc,0.5\n")
    assert project.cli("run", "--as-of", day(2)).exit_code == 1
    assert report_of(project).stopped and "2026-03-02 00:00 UTC, was stopped" in page_of(project)


def test_many_runs_are_drawn_as_fewer_periods(project, monkeypatch):
    monkeypatch.setattr(trend, "_MOST_PERIODS", 2)
    for number in range(1, 6):
        project.define(items=f"id,score\n{number},0.9\n").run(on=number)
    periods = [(p.name, p.totals["accept"], p.new["accept"]) for p in report_of(project).runs]
    assert periods == [("1–3", 3, 3), ("4–5", 5, 2)]


def test_a_large_ledger_samples_only_its_scores_and_says_so(project, monkeypatch):
    draw = random.Random(0).random
    project.define(items="id,score\n" + "".join(f"{n},{draw()}\n" for n in range(5000))).run()
    whole = report_of(project)
    assert whole.sampled == 5000 and "random sample" not in page_of(project)
    monkeypatch.setattr(sample, "MOST_ITEMS", 1000)
    part = report_of(project)
    assert 900 < part.sampled == part.scores[0].scored < 1100
    assert sum(one.counts["accept"] for one in part.scores[0].bins) == pytest.approx(200, abs=40)
    assert part.flow == whole.flow
    assert f"random sample of {part.sampled:,} of the 5,000" in page_of(project)


@settings(max_examples=12)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30))
@example([1.7e308, -1.7e308])
@example([0.7, 0.3, 0.6, 0.8, 0.2])
@example([0.5] * 200 + [1e9])
def test_each_score_is_in_its_own_bin(scores):
    with tempfile.TemporaryDirectory() as folder:
        rows = "".join(f"{n},{score!r}\n" for n, score in enumerate(scores))
        project = Project(folder).define(items="id,score\n" + rows)
        project.run()
        [found] = report_of(project).scores
    assert len(found.bins) <= 52 and found.bins[0].start <= 0.2 < 0.8 < found.bins[-1].end
    slack = 1e-9 * (found.bins[0].end - found.bins[0].start)
    expected = Counter(
        (
            sum(score + slack >= one.start for one in found.bins[1:]),
            "accept" if score >= 0.8 else "reject" if score <= 0.2 else "defer",
        )
        for score in scores
    )
    counted = {(n, a): c for n, one in enumerate(found.bins) for a, c in one.counts.items() if c}
    assert counted == expected


def test_thresholds_on_a_chance_of_bad_are_turned_round(project):
    spec = """losses l {
               | good | bad
        accept | 0    | cost
        defer  | 1    | 2
        reject | 4    | 0
    }
    stage s {
        evaluate chance of bad risk
        thresholds from l
    }
    """
    project.define(spec, "id,risk,cost\na,0.1,6\nb,0.9,11\nc,0.5,11\n").run()
    accept, reject = map(astuple, report_of(project).scores[0].thresholds)
    assert accept == pytest.approx(("accept", "<=", 0.1, 0.1, 0.2))
    assert reject == pytest.approx(("reject", ">=", 0.6, 0.6, 0.6))
