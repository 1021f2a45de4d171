from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.threeway_core.roughsets.tables import (
    attributes_of,
    cases_of,
    flagged,
    quick,
    subsets,
    tables,
)
from threeway_core import roughsets as rs
from threeway_core.errors import ThreewayError
from threeway_core.roughsets import tolerance

incomplete = tables(values=(0, 1, 2, 3, None), max_attributes=3, max_cases=9)


def alike(data, within, x, y):
    pairs = [(data[name][x], data[name][y], within.get(name, 0)) for name in attributes_of(data)]
    return all(a is None or b is None or abs(a - b) <= distance for a, b, distance in pairs)


def distances(data, choices):
    return {name: d for name, d in zip(attributes_of(data), choices, strict=False) if d is not None}


some_distances = st.lists(st.sampled_from([None, 0, 1, 2]), max_size=3)


@quick
@given(incomplete, some_distances)
def test_tolerance_classes(data, choices):
    table, within = rs.DecisionTable(data, "d"), distances(data, choices)
    classes = [[y for y in cases_of(data) if alike(data, within, x, y)] for x in cases_of(data)]
    assert [rs.tolerance_class(table, x, within) for x in cases_of(data)] == classes
    for value, concept in rs.approximate_tolerance(table, within).concepts.items():
        fits = [[data["d"][y] == value for y in each] for each in classes]
        assert concept.lower.tolist() == list(map(all, fits))
        assert concept.upper.tolist() == list(map(any, fits))


@quick
@given(incomplete, some_distances)
def test_blocks_are_the_maximal_cliques(data, choices):
    table, within = rs.DecisionTable(data, "d"), distances(data, choices)
    cliques = [
        set(cases)
        for cases in subsets(cases_of(data))
        if all(alike(data, within, x, y) for x, y in combinations(cases, 2))
    ]
    blocks = [each for each in cliques if not any(each < other for other in cliques)]
    assert rs.consistent_blocks(table, within) == sorted(map(sorted, blocks))
    for concept in rs.approximate_tolerance(table, within, "block").concepts.values():
        members = flagged(concept.members)
        assert flagged(concept.lower) == set().union(*(b for b in blocks if b <= members))
        assert flagged(concept.upper) == set().union(*(b for b in blocks if b & members))


def test_distances_agree_with_arithmetic_on_paper():
    table = rs.DecisionTable({"x": [0.7, 0.8, 0.9001], "d": [0, 1, 1]}, "d")
    assert rs.consistent_blocks(table, {"x": 0.1}) == [[0, 1], [2]]
    assert rs.approximate_tolerance(table, {"x": 0.1}).positive.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("within", "message"),
    [({"y": 1}, "no attribute `y`"), ({"x": -1}, "0 or more"), ({"t": 1}, "`t` must hold numbers")],
)
def test_bad_distances(within, message):
    with pytest.raises(ThreewayError, match=message):
        rs.approximate_tolerance(rs.DecisionTable({"x": [1], "t": ["a"], "d": [1]}, "d"), within)


def test_too_many_blocks_are_refused():
    cases = range(tolerance.MAX_BLOCKS + 1)
    with pytest.raises(ThreewayError, match="more than 50,000 blocks"):
        rs.consistent_blocks(rs.DecisionTable({"x": list(cases), "d": [0] * len(cases)}, "d"))
