"""Dominance and interval granules, against their definitions."""

import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.threeway_core.roughsets.tables import (
    attributes_of,
    cases_of,
    flagged,
    meeting,
    quick,
    tables,
)
from threeway_core import roughsets as rs
from threeway_core.errors import ThreewayError
from threeway_core.roughsets.cones import cone_counts

incomplete = tables(values=(0, 1, 2, 3, None), max_attributes=3)
measures = st.sampled_from([{}, {"consistency": 0.7}, {"epsilon": 0.25}])


def dominates(data, x, y, cost=()):
    pairs = [(data[n][x], data[n][y])[:: -1 if n in cost else 1] for n in attributes_of(data)]
    return all(a is None or b is None or a >= b for a, b in pairs)


def holds(data, cases, members, consistency=1, epsilon=None):
    if epsilon is None:
        return len(cases & members) / len(cases) >= consistency
    return len(cases - members) <= epsilon * (len(data["d"]) - len(members))


def bounds_of(rule):
    """The rule's conditions as one-sided bounds."""
    bounds = []
    for c in rule.conditions:
        low, high = c.value if c.relation == "between" else (c.value, c.value)
        bounds += [replace(c, relation=">=", value=low)] * (c.relation != "<=")
        bounds += [replace(c, relation="<=", value=high)] * (c.relation != ">=")
    return bounds


def checked_cover(data, rule, **measure):
    """Checks that the rule holds and that no bound can go or move out. Gives its cases."""
    members, bounds = meeting(data, [rule.conclusion]), bounds_of(rule)
    cases = meeting(data, bounds)
    assert (rule.matched, rule.support) == (len(cases), len(cases & members))
    assert holds(data, cases, members, **measure)
    for bound in bounds:
        others = [other for other in bounds if other is not bound]
        assert not holds(data, meeting(data, others), members, **measure)
        for case in meeting(data, others) & members - cases:
            wider = meeting(data, [*others, replace(bound, value=data[bound.attribute][case])])
            assert not holds(data, wider, members, **measure)
    return cases


@quick
@given(incomplete, measures)
def test_unions_and_their_rules(data, measure):
    table = rs.OrderedTable(data, "d", gain=attributes_of(data)[1:], cost=["a0"])
    rules = rs.dominance_rules(table, **measure)
    for (relation, value), concept in rs.approximate_dominance(table, **measure).concepts.items():
        union = rs.Condition("d", relation, value)
        members, way = meeting(data, [union]), 1 if relation == ">=" else -1
        cones = {
            x: {y for y in cases_of(data) if dominates(data, *(y, x)[::way], cost=["a0"])}
            for x in members
        }
        lower = {x for x in members if holds(data, cones[x], members, **measure)}
        assert flagged(concept.lower) == lower
        covers = [checked_cover(data, r, **measure) for r in rules if r.conclusion == union]
        assert lower <= set().union(*covers)
        for cover in covers:
            assert lower & cover - set().union(*(other for other in covers if other is not cover))


@quick
@given(tables(values=(0, 1, 2, 3), max_attributes=3, max_cases=10), st.data())
def test_the_lower_approximation_is_the_union_of_the_intervals_inside(data, draw):
    table = rs.OrderedTable(data, "d")
    classes = tuple(sorted(draw.draw(st.sampled_from(data["d"])) for _ in range(2)))
    members = {x for x in cases_of(data) if classes[0] <= data["d"][x] <= classes[1]}
    lower = set()
    for x, y in product(cases_of(data), repeat=2):
        granule = {z for z in cases_of(data) if dominates(data, z, x) and dominates(data, y, z)}
        assert set(rs.interval_granule(table, x, y)) == granule
        lower |= granule if granule <= members else set()
    assert flagged(rs.approximate_intervals(table, classes).concepts[classes].lower) == lower
    rules = rs.interval_rules(table, classes=classes)
    assert set().union(*(checked_cover(data, rule) for rule in rules)) == lower


@quick
@given(incomplete)
def test_interval_rules_cover_each_class(data):
    table = rs.OrderedTable(data, "d")
    covers = [(r.conclusion.value, checked_cover(data, r)) for r in rs.interval_rules(table)]
    for value, concept in rs.approximate_intervals(table).concepts.items():
        assert flagged(concept.lower) <= set().union(*(c for then, c in covers if then == value))


def test_intervals_handle_a_best_case_in_the_worst_class():
    data = {"a": [1, 2, 3, 4, 5, 9], "b": [1, 2, 3, 4, 5, 9], "d": [0, 0, 1, 1, 1, 0]}
    table = rs.OrderedTable(data, "d")
    assert not rs.approximate_dominance(table).concepts[">=", 1].lower.any()
    assert flagged(rs.approximate_intervals(table).concepts[1].lower) == {2, 3, 4}
    assert "if a between 3 and 5 then d = 1" in map(str, rs.interval_rules(table))


def test_intervals_find_a_healthy_middle_range_among_noise():
    random = np.random.default_rng(0)
    pulse = random.integers(30, 140, 2_000)
    data = {"noise": random.random(2_000), "pulse": pulse, "well": (pulse >= 60) & (pulse <= 100)}
    table = rs.OrderedTable(data, "well")
    assert rs.approximate_dominance(table).dependency < 0.4
    assert sorted(map(str, rs.interval_rules(table))) == [
        "if pulse <= 59 then well = false",
        "if pulse >= 101 then well = false",
        "if pulse between 60 and 100 then well = true",
    ]


@pytest.mark.parametrize(
    ("kind", "cells", "text", "rule"),
    [
        ("interval", [[2, 9], [3, 5], [3, 9]], ["[2, 9]", "3;5", "[3,9]"],
         "if x[low] >= 3 and x[high] >= 9 then d >= 1"),
        ("set", [["a"], ["b"], ["a", "b"]], ["a", "{b}", "{a, b}"],
         "if x includes a and x includes b then d >= 1"),
        ("fuzzy", [0.2, 0.5, 0.7], ["0.2", "0.5", "0.7"], "if x >= 0.7 then d >= 1"),
        ("fuzzy", [{"p": 0.9}, {"q": 0.9}, {"p": 0.5, "q": 0.4}],
         ["{p: 0.9}", "q: .9", "{p: 0.5, q: 0.4}"], "if x[p] >= 0.5 and x[q] >= 0.4 then d >= 1"),
    ],
)  # fmt: skip
def test_interval_set_and_fuzzy_criteria(kind, cells, text, rule):
    for column in cells, text:
        table = rs.OrderedTable({"x": column, "d": [0, 0, 1]}, "d", valued={"x": kind})
        assert rs.approximate_dominance(table).dependency == 1
        assert str(rs.dominance_rules(table)[0]) == rule
        with_gap = rs.OrderedTable(
            {"x": [*column, None], "d": [0, 0, 1, 0]}, "d", valued={"x": kind}
        )
        assert not rs.approximate_dominance(with_gap).concepts[">=", 1].lower.any()


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["low", "high"], {}, "`x` must hold numbers.*\n.*give the order"),
        (["low", "high"], {"order": {"x": ["low"]}}, "'high', which its order does not list"),
        (["low", "low"], {"order": {"x": ["low", "low"]}}, "lists a value twice"),
        ([1, 2], {"gain": ["x"], "cost": ["x"]}, "both a gain and a cost"),
        (["[1, 2]", "[3, 1]"], {"valued": {"x": "interval"}}, "`x` of case 2"),
        ([0.5, 1.5], {"valued": {"x": "fuzzy"}}, "a degree from 0 to 1"),
    ],
)
def test_bad_criteria(cells, options, message):
    with pytest.raises(ThreewayError, match=message):
        rs.OrderedTable({"x": cells, "d": [0, 1]}, "d", **options)


def test_cones_are_counted_across_tiles_without_a_square_matrix():
    random = np.random.default_rng(0)
    points = random.integers(0, 500, (3, 50_000)).astype(float)
    points[random.random(points.shape) < 0.05] = np.nan
    labels = random.integers(0, 3, 50_000)
    tracemalloc.start()
    counts = cone_counts(points, labels, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000**2 / 8 / 10
    for case in range(0, 50_000, 499):
        inside = ~(points < points[:, [case]]).any(axis=0)
        assert counts[case].tolist() == np.bincount(labels[inside], minlength=3).tolist()
