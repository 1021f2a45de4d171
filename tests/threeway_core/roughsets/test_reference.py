"""Results that R RoughSets, Rseslib and ruleLearn computed on public tables."""

import pytest

from tests.threeway_core.roughsets.tables import flagged, reference_result, reference_table
from threeway_core import roughsets as rs

NOMINAL = ["car", "german_credit", "mushroom", "vote", "windsor_nominal", "zoo"]


@pytest.mark.parametrize("name", NOMINAL)
def test_approximations(name):
    data, expected = reference_table(name), reference_result(name)
    for subset in expected["subsets"]:
        found = rs.approximate(rs.DecisionTable(data, expected["decision"], subset["attributes"]))
        assert {value: c.lower.sum() for value, c in found.concepts.items()} == subset["lower"]
        assert {value: c.upper.sum() for value, c in found.concepts.items()} == subset["upper"]
        assert found.positive.sum() == subset["positive_region"]
        assert found.dependency == pytest.approx(subset["dependency"])


@pytest.mark.parametrize("name", NOMINAL)
def test_significance_core_and_reducts(name):
    expected = reference_result(name)
    table = rs.DecisionTable(reference_table(name), expected["decision"], expected["conditions"])
    positive = rs.approximate(table).positive.sum()
    assert rs.significance(table) == {
        attribute: pytest.approx((positive - left) / len(table))
        for attribute, left in expected["positive_region_without"].items()
    }
    assert set(rs.core(table)) == set(expected["core"])
    reducts = sorted(map(sorted, expected["all_reducts_rseslib"]["reducts"]))
    assert sorted(map(sorted, rs.all_reducts(table))) == reducts
    assert sorted(rs.reduct(table)) in reducts
    assert sorted(rs.reduct(table, "discernibility")) in reducts


@pytest.mark.parametrize("name", ["students_drsa", "windsor_drsa", "windsor_mv_drsa"])
@pytest.mark.parametrize(("variant", "epsilon"), [("classical", None), ("vc_epsilon_0.1", 0.1)])
def test_unions_and_quality(name, variant, epsilon):
    expected = reference_result(name)
    data = reference_table(expected["dataset"])
    data = {key: [None if v == "?" else v for v in data[key]] for key in data if key != "student"}
    table = rs.OrderedTable(data, list(data)[-1], order=expected["order_worst_to_best"])
    found = rs.approximate_dominance(table, epsilon=epsilon)
    assert found.dependency == pytest.approx(expected[variant]["quality"])
    assert len(found.concepts) == len(expected[variant]["unions"])
    for union in expected[variant]["unions"]:
        value = float(union["class"]) if union["class"].isdigit() else union["class"]
        concept = found.concepts[">=" if union["type"] == "at-least" else "<=", value]
        sizes = concept.members.sum(), concept.lower.sum(), concept.upper.sum()
        assert sizes == (union["size"], union["lower"], union["upper"])
        if "lower_rows" in union:
            assert {case + 1 for case in flagged(concept.lower)} == set(union["lower_rows"])
            assert {case + 1 for case in flagged(concept.upper)} == set(union["upper_rows"])
