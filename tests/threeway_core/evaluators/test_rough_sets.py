"""The evaluators `rules`, `tolerance`, `dominance` and `interval`, run from a spec."""

import random
from datetime import date, timedelta

import pyarrow as pa
import pytest

import threeway
from tests.support import HEAD
from tests.threeway_core.roughsets.tables import meets
from threeway_core import roughsets as rs
from threeway_core.errors import ThreewayError
from threeway_core.evaluators import tolerance

CALLS = {
    "rules": "rules(past, on: [a, b, c], min_support: 2)",
    "tolerance": "tolerance(past, on: [a, b, c], within: {a: 1, b: 2}, min_support: 12)",
    "dominance": "dominance(past, gain: [a, b], cost: [c], min_support: 2)",
    "vc": "dominance(past, gain: [a, b], cost: [c], consistency: 0.8, min_support: 2)",
    "interval": "interval(past, on: [a, b, c], min_support: 2)",
}


def define(project, call, declarations=""):
    head = HEAD + f'history past = file("past.csv") good when ok = "yes"\n{declarations}\n'
    project.define(f"stage s {{\n evaluate {call}\n accept >= 0.8\n reject <= 0.2\n}}", head=head)


def decide(project, call, past, items, declarations=""):
    """Each item's decision, reason and score, in order."""
    define(project, call, declarations)
    ids = [str(n) for n in range(len(next(iter(items.values()))))]
    project.run(sources={"past": pa.table(past), "rows": pa.table(items | {"id": ids})})
    decisions = project.decisions("decision, reason, score")
    return [decisions[key] for key in ids]


def generated(seed, count, values):
    draw = random.Random(seed)
    data = {
        name: [None if draw.random() < 0.03 else draw.choice(values) for _ in range(count)]
        for name in "abc"
    }
    sums = [(a or 0) + (b or 0) - (c or 0) for a, b, c in zip(*data.values(), strict=True)]
    return data | {"ok": ["yes" if total + draw.gauss(0, 1) > 2 else "no" for total in sums]}


def rows_of(data):
    return [dict(zip(data, cells, strict=True)) for cells in zip(*data.values(), strict=True)]


def fits(item, rule):
    return all(meets(item[c.attribute], c) and c.value is not None for c in rule.conditions)


def shows(case, rule):
    return all(case[c.attribute] is not None for c in rule.conditions) and fits(case, rule)


def library_rules(kind, past):
    # The evaluators sort their cases, and which rules cover them depends on that order.
    data = {name: past[name] for name in "abc"} | {"good": [ok == "yes" for ok in past["ok"]]}
    data = pa.table(data).sort_by([(name, "ascending") for name in data])
    if kind == "rules":
        return rs.minimal_rules(rs.DecisionTable(data, "good"), 2)
    if kind == "interval":
        return rs.interval_rules(rs.OrderedTable(data, "good"), 2)
    table = rs.OrderedTable(data, "good", gain=["a", "b"], cost=["c"])
    if kind == "dominance":
        return rs.dominance_rules(table, 2)
    kept, cases = [], data.to_pylist()
    for rule in sorted(
        rs.dominance_rules(table, 2, 0.8), key=lambda r: (-r.confidence, -r.support)
    ):
        side = rule.conclusion.value
        surer = [other for other in kept if other.conclusion.value == side]
        gained = [c for c in cases if shows(c, rule) and not any(shows(c, one) for one in surer)]
        if gained and sum(c["good"] == side for c in gained) / len(gained) >= 0.8:
            kept.append(rule)
    return kept


@pytest.mark.parametrize("kind", ["rules", "dominance", "vc", "interval"])
def test_a_stage_scores_by_the_strongest_rule_and_passes_on_none_or_a_conflict(project, kind):
    past, items = generated(1, 150, range(6)), generated(2, 400, range(-1, 7))
    rules, seen = library_rules(kind, past), set()
    for item, found in zip(rows_of(items), decide(project, CALLS[kind], past, items), strict=True):
        if missing := [name for name in "abc" if item[name] is None]:
            assert found == ("defer", f"missing: {', '.join(missing)}", None)
            continue
        fitting = [rule for rule in rules if fits(item, rule)]
        sides = {rule.conclusion.value for rule in fitting}
        seen.add(len(sides))
        if len(sides) == 1:
            confidence = max(rule.confidence for rule in fitting)
            assert found[2] == pytest.approx(confidence if True in sides else 1 - confidence)
        else:
            new = [name for name in "abc" if kind == "rules" and item[name] not in past[name]]
            reason = f"unknown level: {', '.join(new)}" if new else "boundary"
            assert found == ("defer", reason, None)
    assert 1 in seen and len(seen) > 1
    project.assert_sound()


def test_tolerance_scores_the_good_share_of_like_cases(project):
    past, items = generated(3, 300, range(4)), generated(4, 300, [-2, -1, 0, 0.5, 1, 2, 3, 5, 9])
    distances, scores = {"a": 1, "b": 2, "c": 0}, []
    for item in rows_of(items):
        like = [
            case["ok"] == "yes"
            for case in rows_of(past)
            if all(
                None in (case[name], item[name]) or abs(case[name] - item[name]) <= distance
                for name, distance in distances.items()
            )
        ]
        is_blank = all(item[name] is None for name in distances)
        scores.append(sum(like) / len(like) if len(like) >= 12 and not is_blank else None)
    found = decide(project, CALLS["tolerance"], past, items)
    assert [score for *_, score in found] == scores
    assert None in scores
    assert {reason for _, reason, _ in found} == {None, "boundary", "unknown level: c"}
    project.assert_sound()


def test_tolerance_knows_nothing_of_an_item_with_no_values(project):
    project.write("past.csv", "a,ok\nx,1\nx,1\nx,1\ny,0\n")
    spec = """
        history past = file("past.csv") good when ok
        stage like {
            evaluate tolerance(past, on: [a], min_support: 1)
            accept >= 0.7
        }"""
    project.define(spec, "id,a\nblank,\nknown,x\n").run()
    assert project.decisions() == {"blank": "defer", "known": "accept"}


@pytest.mark.parametrize("kind", CALLS)
def test_the_model_does_not_depend_on_the_order_of_the_cases(project, kind):
    past, items = generated(5, 80, range(4)), generated(6, 100, range(4))
    first = decide(project, CALLS[kind], past, items)
    project.ledger.unlink()
    assert decide(project, CALLS[kind], {n: past[n][::-1] for n in past}, items) == first


@pytest.mark.parametrize(
    ("call", "note"),
    [
        ("rules(past, on: [x], min_support: 1)", "x = 5 (true of 1 of its 1 past cases)"),
        ("dominance(past, cost: [x], min_support: 1)", "x <= 1 (true of 1 of its 1 past cases)"),
        ("interval(past, on: [x], min_support: 2)", "x between 4 and 6 (true of 3 of its 3"),
        ("tolerance(past, on: [x], within: {x: 2}, min_support: 1)", "like cases"),
    ],
)
def test_explain_names_the_rule_or_granule(project, call, note):
    past = {"x": [1, 3, 4, 5, 6, 9], "ok": ["yes", "no", "yes", "yes", "yes", "no"]}
    decide(project, call, past, {"x": [0 if "dominance" in call else 5]})
    assert note in project.cli("explain", "0").stdout


def test_levels_dates_and_booleans_are_ordered(project):
    days = [date(2026, 1, 1) + timedelta(n) for n in range(4)]
    past = {
        "grade": ["high", "low", "high", "high"],
        "since": [days[1], days[1], days[2], days[1]],
        "sure": [True, True, True, False],
        "ok": ["yes", "no", "no", "no"],
    }
    items = {"grade": ["top", "low", "mid"], "since": [days[0]] * 3, "sure": [True] * 3}
    call = "dominance(past, gain: [grade, sure], cost: [since], min_support: 1)"
    types = 'column grade: ordered("low", "mid", "high", "top")\ncolumn since: date\n'
    found = decide(project, call, past, items, types + "column sure: boolean")
    assert [decision for decision, *_ in found] == ["accept", "reject", "defer"]
    rule = "grade >= high and sure >= true and since <= 2026-01-02"
    assert rule in project.cli("explain", "0").stdout


@pytest.mark.parametrize(
    "call",
    [
        "dominance(past, gain: [a + b], min_support: 1)",
        "tolerance(past, on: [a], within: {a: 0.1}, min_support: 1)",
    ],
)
def test_bounds_agree_with_arithmetic_on_paper(project, call):
    past = {"a": [0.8, 0.1], "b": [0, 0], "ok": ["yes", "no"]}
    found = decide(project, call, past, {"a": [0.7, 0.6999], "b": [0.1, 0.1]})
    assert [decision for decision, *_ in found] == ["accept", "defer"]


@pytest.mark.parametrize("kind", CALLS)
def test_a_history_without_knowledge_passes_every_item(project, kind):
    past = {name: pa.array([None, None], pa.float64()) for name in "abc"} | {"ok": ["yes", "no"]}
    found = decide(project, CALLS[kind], past, {name: [1] for name in "abc"})
    reasons = {"rules": "unknown level: a, b, c", "tolerance": "unknown level: c"}
    assert found == [("defer", reasons.get(kind, "boundary"), None)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("rules(past, on: [a])", "needs `min_support`"),
        ("dominance(past, min_support: 1)", "needs `gain: […]`, `cost: […]` or both"),
        ("dominance(past, gain: [a], cost: [a], min_support: 1)", "both a gain and a cost"),
        ("dominance(past, gain: [a], consistency: 0.5, min_support: 1)", "greater than 0.5"),
        ("tolerance(past, on: [a], within: {b: 1}, min_support: 1)", "must be in `on` too"),
        ("tolerance(past, on: [a], within: {a: -1}, min_support: 1)", "greater than or equal to 0"),
        ("tolerance(past, on: [a], within: [a], min_support: 1)", "such as {age: 5}"),
        ("interval(past, on: [lower(t)], min_support: 1)", "needs an order for `lower(t)`"),
    ],
)
def test_a_bad_call_names_its_cause(project, call, message):
    past = {"a": [1, 2], "t": ["x", "y"], "ok": ["yes", "no"]}
    with pytest.raises(ThreewayError) as error:
        decide(project, call, past, past)
    assert message in str(error.value)


@pytest.mark.parametrize("limit", ["MAX_DISTINCT_CASES", "MAX_INDEX_BYTES"])
def test_a_history_too_large_for_tolerance_is_refused(project, monkeypatch, limit):
    monkeypatch.setattr(tolerance, limit, 10)
    with pytest.raises(threeway.DataError, match="too large for `tolerance`"):
        decide(project, CALLS["tolerance"], generated(1, 80, range(4)), generated(1, 1, [1]))


@pytest.mark.parametrize(
    "call",
    [
        "tolerance(past, on: [a], within: {a: 5}",
        "dominance(past, gain: [a]",
        "interval(past, on: [a]",
    ],
)
def test_blank_past_cases_are_no_support(project, call):
    past = {"a": [1, 2, 50, *[None] * 12], "ok": ["no", "no", *["yes"] * 13]}
    assert decide(project, f"{call}, min_support: 10)", past, {"a": [50]}) == [
        ("defer", "boundary", None)
    ]


def test_the_rules_of_a_consistency_level_hold_it_together(project):
    past = generated(5, 1500, range(12))
    past["ok"] = [
        random.Random(n).choice(["yes", "no"]) if n % 3 == 0 else ok
        for n, ok in enumerate(past["ok"])
    ]
    decided = decide(project, CALLS["vc"], past, {name: past[name] for name in "abc"})
    accepted = [
        ok for ok, (decision, *_) in zip(past["ok"], decided, strict=True) if decision == "accept"
    ]
    assert accepted.count("yes") / len(accepted) >= 0.795
