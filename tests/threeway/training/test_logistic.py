import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import threeway
from tests.threeway.training.histories import (
    ATTRIBUTES,
    as_csv,
    cases,
    column,
    goods,
    set_up,
    stage,
)
from threeway_core.errors import ThreewayError
from threeway_core.evaluators.logistic import Logistic

CARD = stage(f"logistic(past, {ATTRIBUTES})", "accept >= 0.7\n reject <= 0.3")


def reference(past):
    scaler = StandardScaler().fit(column(past, "a", "b", "c"))
    encoder = OneHotEncoder(sparse_output=False).fit(column(past, "kind"))

    def matrix(rows):
        numbers = scaler.transform(column(rows, "a", "b", "c"))
        return np.hstack([numbers, encoder.transform(column(rows, "kind"))])

    return LogisticRegression().fit(matrix(past), goods(past)), matrix


@pytest.mark.parametrize("kinds", [("x", "y", "z'; --"), [f"k{n}" for n in range(70)]])
def test_scores_and_reasons_are_scikit_learns_on_every_row(project, kinds):
    past, items = cases(1500, kinds=kinds), cases(500, seed=1, kinds=kinds)
    set_up(project, CARD, past, items).run()
    model, matrix = reference(past)
    found = project.decisions("score, decision, reason")
    parts = (matrix(items) - matrix(past).mean(axis=0)) * model.coef_[0]
    chances = model.predict_proba(matrix(items))[:, 1]
    for item, chance, part in zip(items, chances, parts, strict=True):
        score, decision, reason = found[item["id"]]
        assert score == pytest.approx(chance, abs=1e-9)
        assert decision == ("accept" if chance >= 0.7 else "reject" if chance <= 0.3 else "defer")
        if decision == "reject":
            points = sorted(zip([*part[:3], part[3:].sum()], ["a", "b", "c", "kind"], strict=True))
            assert reason == ", ".join(name for value, name in points[:3] if value < 0)
    project.assert_sound()


def test_what_it_cannot_know_is_never_decided(project):
    [item] = cases(1, seed=1)
    odd = {"empty": {"a": ""}, "unseen": {"kind": "new"}, "vast": {"b": -1.7e308, "c": 1.7e308}}
    items = [item | {"id": key} | cells for key, cells in odd.items()]
    set_up(project, CARD, cases(300), items).run()
    assert project.decisions("decision, reason[:10]") == {
        "empty": ("defer", "missing: a"),
        "unseen": ("defer", "unknown le"),
        "vast": ("defer", "boundary"),
    }
    assert "no past case has this: kind" in project.cli("explain", "unseen").stdout


def test_equal_reasons_are_both_given_and_a_vast_value_is_no_trouble(project):
    past = [row | {"twin": row["a"]} for row in cases(200)]
    body = stage("logistic(past, numbers: [a, twin])", "reject <= 0.99")
    items = [{"id": "far", "a": -1e300, "twin": -1e300}, {"id": "fair", "a": 5500, "twin": 5500}]
    set_up(project, body, past, items).run()
    assert project.decisions("reason") == {"far": "a, twin", "fair": "low score"}


def test_because_replaces_the_default_reason(project):
    set_up(project, CARD.replace("0.3", '0.3 because "LOW"'), cases(100)).run()
    assert project.query("SELECT DISTINCT reason FROM decisions WHERE decision = 'reject'") == [
        ("LOW",)
    ]


def test_an_unchanged_history_is_not_fitted_again(project, monkeypatch):
    fits, fit = [], Logistic.fit
    monkeypatch.setattr(Logistic, "fit", lambda *given: fits.append(1) or fit(*given))
    body = stage(f"logistic(past, {ATTRIBUTES})", "thresholds from entropy(past)")
    set_up(project, body, cases(200)).run()
    assert len(fits) == 6  # once whole, and once without each fold
    assert project.run(2).events == 0
    assert threeway.diff(project.spec).changes == []
    threeway.explain(project.spec, "0-0")
    project.assert_sound()
    assert len(fits) == 6
    project.write("past.csv", as_csv(cases(201)))
    project.run(3)
    assert len(fits) == 12


@pytest.mark.parametrize(
    ("attributes", "change", "message"),
    [
        ("numbers: [a]", {"a": ""}, "0 good and 0 bad cases have every attribute"),
        ("numbers: [a]", {"a": 1e300}, "too large to learn from"),
        ("numbers: [a]", {"outcome": "fine"}, "all 1,100 of its cases are bad"),
        ("categories: [id]", {}, "more than 1,000 different values"),
        ("numbers: [a, a]", {}, "listed twice"),
        ("penalty: 2", {}, "something to learn from"),
    ],
)
def test_refusals(project, attributes, change, message):
    body = stage(f"logistic(past, {attributes})", "accept >= 0.5")
    set_up(project, body, [row | change for row in cases(1100)])
    with pytest.raises(ThreewayError, match=message):
        project.run()
    assert project.contents() is None
