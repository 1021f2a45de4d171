import random
import re
from collections import Counter

import pytest
from scipy.stats import binomtest

import threeway
from tests.benchmarks import out_of_sample
from tests.support import REFERENCE_DATA, ROOT
from tests.threeway.training.histories import ATTRIBUTES, COSTS, as_csv, cases, set_up, stage
from threeway_core.errors import ThreewayError

LOSS = {("accept", "bad"): 6, ("reject", "good"): 4, ("defer", "good"): 1, ("defer", "bad"): 1}
RULE = "stage first {\n reject when b > 1.5 because name\n}\n"
BY_HAND = stage("chance of good score", "accept >= 0.8\n reject <= 0.3")
CARD = COSTS + stage(f"logistic(past, {ATTRIBUTES})", "thresholds from costs")
BY_NAME = stage("rough(past, on: [id], min_support: 1)", "accept >= 1\n reject <= 0")


def mean_loss(decisions, past):
    pairs = zip(decisions, past, strict=True)
    return sum(LOSS.get((decision, row["outcome"]), 0) for decision, row in pairs) / len(past)


def test_figures_are_those_of_a_run_over_the_same_rows(project):
    past = [row | {"score": ""} if n % 50 == 0 else row for n, row in enumerate(cases(400))]
    unknown = cases(1)[0] | {"outcome": ""}
    items = [row | {"name": "x"} for row in past]
    set_up(project, COSTS + RULE + BY_HAND, [*past, unknown], items)
    result = threeway.backtest(project.spec)
    assert project.contents() is None
    summary = project.run()
    found = project.decisions()
    decisions = [found[row["id"]] for row in past]
    counts = Counter(zip(decisions, (row["outcome"] for row in past), strict=True))
    assert (result.rows, result.left_out, result.totals) == (400, 1, summary.totals)
    assert result.accept_error == counts["accept", "bad"] / summary.totals["accept"]
    wilson = binomtest(counts["reject", "good"], summary.totals["reject"]).proportion_ci(
        0.95, "wilson"
    )
    assert result.reject_error_interval == pytest.approx(wilson, abs=1e-4)
    assert result.mean_loss == pytest.approx(mean_loss(decisions, past))
    ruled = sum(row["b"] > 1.5 for row in past)
    assert (result.stages["first"].totals["reject"], result.stages["card"].rows) == (
        ruled,
        400 - ruled,
    )

    def two_way(cut, unscored):
        for row in past:
            by_score = unscored if row["score"] == "" else row["score"] >= cut
            yield "accept" if by_score and row["b"] <= 1.5 else "reject"

    losses = [mean_loss(two_way(n / 100, way), past) for n in range(102) for way in (True, False)]
    assert result.two_way.mean_loss == pytest.approx(min(losses))


def test_a_risk_score_is_cut_the_right_way_round(project):
    past = [row | {"risk": 1 - row["score"]} for row in cases(200)]
    plain = threeway.backtest(set_up(project, BY_HAND, past).spec).two_way
    risky = threeway.backtest(set_up(project, stage("risk", "accept <= 0.2"), past).spec).two_way
    assert (risky.error_rate, risky.mean_loss) == (plain.error_rate, None)
    assert risky.cut == pytest.approx(1 - plain.cut)


@pytest.mark.parametrize("options", [{}, {"split_by": "d"}])
@pytest.mark.parametrize(
    "body",
    [
        BY_NAME,
        "stage s {\n reject when false\n}\nresolve {\n pca_tree(past, categories: [id])\n}\n",
        BY_HAND.replace("0.8", "0.5").replace("card", "s when d > 9")
        + "resolve {\n pca_tree(committed, categories: [id])\n}\n",
    ],
)
def test_nothing_is_fitted_on_the_rows_it_is_judged_on(project, body, options):
    result = threeway.backtest(set_up(project, body, cases(100)).spec, **options)
    assert result.totals == {"accept": 0, "reject": 0, "defer": 80 if options else 100}


def test_the_future_is_judged_by_the_past(project):
    def year(number, good, bad):
        outcomes = [(good, "good"), (bad, "bad")]
        return [{"id": k, "on": f"01/02/{number}", "outcome": o} for k, o in outcomes * 10]

    past = year(2025, "y", "x") * 3 + year(2024, "x", "y")
    set_up(project, 'column past.on: date("%d/%m/%Y")\n' + BY_NAME, past)
    result = threeway.backtest(project.spec, split_by="on")
    assert (result.rows, result.folds, result.accept_error, result.reject_error) == (60, 1, 1, 1)


def test_the_seed_alone_decides_the_folds(project):
    past = cases(300)
    first = threeway.backtest(set_up(project, CARD, past).spec, folds=3)
    project.write("past.csv", as_csv(random.Random(1).sample(past, len(past))))
    assert threeway.backtest(project.spec, folds=3) == first
    assert threeway.backtest(project.spec, folds=3, seed=1).two_way != first.two_way


def test_deadlines_fall_in_the_order_of_time(project):
    lines = "resolve {\n after 9 days: reject\n after 2 days when b > 0: min_cost(card, costs)\n}\n"
    past = cases(200)
    result = threeway.backtest(set_up(project, COSTS + BY_HAND + lines, past).spec)
    waited = project.run(1).totals["defer"]
    project.run(3)
    assert result.after_deadlines.totals == project.run(10).totals
    found = project.decisions()
    answers = mean_loss([found[row["id"]] for row in past], past)
    assert result.totals["defer"] == waited
    assert result.after_deadlines.mean_loss == pytest.approx(answers + waited / 200)


def test_the_command_prints_json_and_draws_the_curve(project):
    body = CARD.replace("from costs", "from guarantee(past, accept_error: 0.2)")
    page = set_up(project, body, cases(400)).folder / "curve.html"
    found = project.json("backtest", "--folds", 2, "--out", page)
    assert {"rows", "totals", "accept_error", "reject_error", "mean_loss"} <= set(found)
    assert (found["totals"]["reject"], found["reject_error"]) == (0, None)
    assert "Risk against deferral" in page.read_text()
    assert "Best two-way cut" in project.cli("backtest", "--folds", 2).stdout


def test_rules_alone_and_a_score_that_no_case_has(project):
    rules = set_up(project, "stage s {\n accept when b < 0\n}\n", cases(30)).json("backtest")
    assert (rules["rows"], rules["two_way"]) == (30, None)
    page = project.folder / "curve.html"
    unscored = set_up(project, BY_NAME, cases(30)).json("backtest", "--out", page)
    assert unscored["two_way"]["cut"] is None


TWIN = 'history twin = file("past.csv") good when outcome = "good"\n'


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (BY_HAND, {"folds": 1}, "from 2 to 100"),
        (BY_HAND, {"split_by": "nope"}, "nope"),
        (BY_HAND, {"split_by": "kind"}, "column `kind`"),
        (BY_HAND, {"split_by": "one"}, "only one value"),
        (BY_HAND, {"split_by": "blank"}, "empty in 30 of the cases"),
        (BY_HAND, {"losses": "costs"}, "no such losses"),
        (BY_HAND, {"out": "past.csv"}, "end its name in .html"),
        (BY_HAND.replace("good score", "good a"), {}, "is a chance, from 0 to 1"),
        (TWIN + BY_HAND, {}, "choose with --history"),
        (TWIN + BY_NAME, {"history": "twin"}, "has the same data as"),
    ],
)
def test_refusals(project, body, options, message):
    set_up(project, body, [row | {"one": 1, "blank": ""} for row in cases(30)])
    with pytest.raises(ThreewayError, match=message):
        threeway.backtest(project.spec, **options)


@pytest.mark.skipif(not REFERENCE_DATA.exists(), reason="the reference data is not there")
def test_the_manuals_figures_for_german_credit_are_todays():
    table = out_of_sample.Table(REFERENCE_DATA, "german_credit")
    manual = (ROOT / "docs" / "backtest.md").read_text(encoding="utf-8")
    assert next(out_of_sample.three_way_rows(table)) in manual


def test_the_curve_defers_the_cases_that_have_no_score(project):
    past = [row | {"score": ""} if n % 4 == 0 else row for n, row in enumerate(cases(400))]
    page = set_up(project, BY_HAND, past).folder / "curve.html"
    threeway.backtest(project.spec, out=page)
    points = re.findall(r'"risk": ?([\d.]+), ?"share": ?([\d.]+)', page.read_text())
    curve = sorted((float(share), float(risk)) for risk, share in points)
    assert curve[0][0] == 0.25
    assert curve[-1][1] < curve[0][1] / 2
