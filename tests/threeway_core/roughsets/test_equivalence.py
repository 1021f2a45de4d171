"""Approximations, reducts and rules of equal cases, against brute force."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.threeway_core.roughsets.tables import (
    attributes_of,
    block,
    cases_of,
    flagged,
    is_pure,
    positive_region,
    quick,
    subsets,
    tables,
)
from threeway_core import roughsets as rs
from threeway_core.errors import ThreewayError
from threeway_core.roughsets import discernibility, granular
from threeway_core.roughsets.partitions import DistinctRows

METHODS = ["significance", "discernibility"]
XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "same": [7] * 4, "d": [0, 1, 1, 0]}


def brute_reducts(data):
    names = attributes_of(data)
    full = positive_region(data, names)
    keeping = [set(each) for each in subsets(names) if positive_region(data, each) == full]
    return sorted(sorted(each) for each in keeping if not any(other < each for other in keeping))


def brute_rules(data, min_support):
    """Each minimal rule's conditions, with its class and its cases."""
    rules = {}
    for names, case in product(subsets(attributes_of(data)), cases_of(data)):
        cases = block(data, names, case)
        shorter = [block(data, set(names) - {name}, case) for name in names]
        minimal = is_pure(data, cases) and not any(is_pure(data, each) for each in shorter)
        if minimal and len(cases) >= min_support:
            rules[tuple((name, data[name][case]) for name in names)] = data["d"][case], cases
    return rules


def covered_by(rules, expected):
    """Checks that each rule is an expected one, listed once, and gives the cases they cover."""
    keys = [tuple((c.attribute, c.value) for c in rule.conditions) for rule in rules]
    assert len(set(keys)) == len(keys)
    for key, rule in zip(keys, rules, strict=True):
        assert (rule.conclusion.value, rule.support) == (expected[key][0], len(expected[key][1]))
    return set().union(*(expected[key][1] for key in keys))


@quick
@given(tables(values=(0, 1, None)), st.sampled_from([(1, 0), (0.75, 0.25), (0.5, 0.4)]))
def test_approximations_follow_the_share_of_each_block(data, thresholds):
    alpha, beta = thresholds
    found = rs.approximate(rs.DecisionTable(data, "d"), alpha, beta)
    assert set(found.concepts) == set(data["d"])
    for value, concept in found.concepts.items():
        blocks = [block(data, attributes_of(data), case) for case in cases_of(data)]
        shares = [sum(data["d"][x] == value for x in each) / len(each) for each in blocks]
        assert flagged(concept.lower) == {x for x, p in enumerate(shares) if p >= alpha}
        assert flagged(concept.boundary) == {x for x, p in enumerate(shares) if beta < p < alpha}
        assert flagged(concept.negative) == {x for x, p in enumerate(shares) if p <= beta}


@quick
@given(tables(values=(0, 1, None), max_attributes=7))
def test_reducts_are_the_minimal_sets_that_keep_the_positive_region(data):
    table, expected = rs.DecisionTable(data, "d"), brute_reducts(data)
    assert sorted(map(list, rs.all_reducts(table))) == expected
    assert set(rs.core(table)) == set.intersection(*map(set, expected))
    for method in METHODS:
        assert list(rs.reduct(table, method)) in expected


@pytest.mark.parametrize("seed", range(4))
def test_all_reducts_of_tables_where_the_search_must_learn_as_it_goes(seed):
    columns = np.random.default_rng(seed).integers(0, 3, (10, 30)).tolist()
    data = dict(zip([*"abcefghij", "d"], columns, strict=True))
    assert sorted(map(list, rs.all_reducts(rs.DecisionTable(data, "d")))) == brute_reducts(data)


def test_discernibility_scores_each_pair_across_tiles_and_rescans(monkeypatch):
    monkeypatch.setattr(discernibility, "TILE_ROWS", 2)
    monkeypatch.setattr(discernibility, "TILE_COLUMNS", 7)
    monkeypatch.setattr(discernibility, "SHORTEST_KEPT", 2)
    cells = np.random.default_rng(1).integers(0, 3, (20, 60))
    table = rs.DecisionTable({f"a{n}": row for n, row in enumerate(cells)}, "a19")
    expected = np.zeros(19)
    for x, y in combinations(cells.T, 2):
        if x[-1] != y[-1]:
            expected += (x != y)[:-1] * 19 / (x != y)[:-1].sum()
    rows = DistinctRows.of(table)
    assert discernibility._scan(rows, np.arange(60), [])[0] == pytest.approx(expected)
    assert rs.reduct(table, "discernibility") in rs.all_reducts(table, limit=50_000)


@quick
@given(tables(values=(0, 1, None)), st.integers(1, 3))
def test_rules_are_certain_minimal_and_cover_all_that_can_be(data, min_support):
    table, expected = rs.DecisionTable(data, "d"), brute_rules(data, min_support)
    everything = rs.all_minimal_rules(table, min_support)
    coverable = covered_by(everything, expected)
    assert len(everything) == len(expected)
    assert covered_by(rs.minimal_rules(table, min_support), expected) == coverable
    assert min_support > 1 or coverable == positive_region(data, attributes_of(data))


@quick
@given(tables(), st.sampled_from([0, 4_000, 20_000]))
def test_rules_stay_minimal_and_complete_when_subsets_are_too_many_to_try(data, work):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(granular, "MAX_WORK", work)
        rules = rs.minimal_rules(rs.DecisionTable(data, "d"))
    assert covered_by(rules, brute_rules(data, 1)) == positive_region(data, attributes_of(data))


def test_a_subset_that_makes_up_a_whole_class_goes_first():
    data = {"wide": list("ppqqqqp"), "whole": list("xxxxxxy"), "d": list("ACCCCCD")}
    rules = rs.minimal_rules(rs.DecisionTable(data, "d"))
    assert [str(rule) for rule in rules] == ["if whole = y then d = D", "if wide = q then d = C"]


@pytest.mark.parametrize("method", METHODS)
def test_xor_needs_both_attributes_even_when_none_is_core(method):
    assert rs.reduct(rs.DecisionTable(XOR, "d"), method) == ("a", "b")
    doubled = rs.DecisionTable(XOR | {"a2": XOR["a"], "b2": XOR["b"]}, "d")
    assert rs.core(doubled) == ()
    assert rs.reduct(doubled, method) == ("a", "b")


@pytest.mark.parametrize("on", [None, []])
def test_one_class_needs_no_attribute(on):
    table = rs.DecisionTable(XOR | {"d": ["yes"] * 4}, "d", on)
    assert rs.approximate(table).dependency == 1
    assert [rs.reduct(table, method) for method in METHODS] == [(), ()]
    assert rs.all_reducts(table) == [()]
    assert [str(rule) for rule in rs.minimal_rules(table)] == ["if true then d = yes"]


def test_many_attributes_with_many_values_do_not_overflow():
    data = {f"a{n}": [0, 0, *range(1, 255)] for n in range(70)}
    data = {"first": [0, 1] + [0] * 254} | data | {"d": [0, 1] + [0] * 254}
    table = rs.DecisionTable(data, "d")
    assert rs.approximate(table).dependency == 1
    assert [rs.reduct(table, method) for method in METHODS] == [("first",), ("first",)]


def test_too_many_reducts_or_rules_are_refused():
    pairs = np.repeat(np.eye(15, dtype=int)[:14], 2, axis=0)
    data = {f"a{n}": row for n, row in enumerate(pairs)} | {"d": [0] * 14 + [1]}
    table = rs.DecisionTable(data, "d")
    with pytest.raises(ThreewayError, match="more than 10,000 reducts"):
        rs.all_reducts(table)
    assert len(rs.all_reducts(table, limit=20_000)) == 2**14
    with pytest.raises(ThreewayError, match="28 attributes have too many subsets"):
        rs.all_minimal_rules(table)
    assert len(rs.all_minimal_rules(table, max_length=2)) == 28


@pytest.mark.parametrize(("alpha", "beta"), [(0.4, 0.6), (0.5, 0.5), (1.1, 0), (float("nan"), 0)])
def test_thresholds_must_be_in_order(alpha, beta):
    with pytest.raises(ThreewayError, match="beta < alpha"):
        rs.approximate(rs.DecisionTable(XOR, "d"), alpha, beta)
