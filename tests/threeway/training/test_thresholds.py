import json
import random
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

import threeway
from tests.benchmarks import risk_control
from tests.threeway.training.histories import ATTRIBUTES, COSTS, as_csv, cases, goods, set_up, stage
from threeway_core.errors import ThreewayError
from threeway_core.thresholds.capacity import Capacity
from threeway_core.thresholds.entropy import Entropy
from threeway_core.thresholds.game import Game, equilibria, played
from threeway_core.thresholds.grid import MOST_RUNGS, ThresholdGrid

METHODS = [
    "guarantee(past, accept_error: 0.2, reject_error: 0.2)",
    "entropy(past)",
    "game(past, min_accuracy: 0.9)",
    "capacity(past, costs, defer_share: 0.2)",
]
SMALL = st.lists(st.tuples(st.integers(0, 10), st.booleans()), min_size=1, max_size=30)


def learning(method, evaluate="chance of good score"):
    return COSTS + stage(evaluate, f"thresholds from {method}")


def learned(summary):
    return next(one.learned for one in summary.stages if one.name == "card")


def regions(scores, accept, reject):
    accepted = scores >= (np.inf if accept is None else accept)
    rejected = ~accepted & (scores <= (-np.inf if reject is None else reject))
    return accepted, rejected, ~accepted & ~rejected


def all_cuts():
    return [(a / 10, r / 10) for a, r in product(range(12), range(-1, 11)) if r < a]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SMALL)
def test_entropy_is_the_least_of_all_cuts(pairs):
    scores, good = np.array([n / 10 for n, _ in pairs]), np.array([g for _, g in pairs])

    def bits(*cuts):
        parts = [good[region] for region in regions(scores, *cuts) if region.any()]
        return sum(len(part) * entropy([part.sum(), (~part).sum()], base=2) for part in parts)

    model = Entropy(history="h").choose(ThresholdGrid.of(scores, good))
    least = min(bits(a, r) for a, r in all_cuts() if r < 0.5 <= a)
    assert bits(model["accept"], model["reject"]) == pytest.approx(least)
    assert (model["reject"] or 0) < 0.5 <= (1 if model["accept"] is None else model["accept"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SMALL, st.sampled_from([0, 0.1, 0.3, 1]))
def test_capacity_is_the_least_loss_that_fits(pairs, share):
    scores, good = np.array([n / 10 for n, _ in pairs]), np.array([g for _, g in pairs])
    size = 1 + np.arange(len(good)) % 3
    costs = [6 * size * ~good, 4 * size * good, size]

    def outcome(*cuts):
        parts = regions(scores, *cuts)
        fits = parts[2].sum() <= share * len(good) + 1e-9
        return sum(c[part].sum() for c, part in zip(costs, parts, strict=True)) if fits else np.inf

    kind = Capacity(history="h", losses="l", defer_share=share)
    model = kind.choose(ThresholdGrid.of(scores, good, costs))
    assert outcome(model["accept"], model["reject"]) == min(outcome(*c) for c in all_cuts())


def test_prisoners_confess():
    silent, confess = 0, 1
    payoffs = [[(-1, -1), (-10, 0)], [(0, -10), (-5, -5)]]
    assert equilibria(payoffs) == [(confess, confess)]
    assert played(payoffs) != (silent, silent)


def test_no_equilibrium_and_several():
    pennies = [[(1, 0), (0, 1)], [(0, 1), (2, 0)]]
    assert (equilibria(pennies), played(pennies)) == ([], (1, 1))
    meeting = [[(1, 1), (0, 0)], [(0, 0), (2, 2)]]
    assert (equilibria(meeting), played(meeting)) == ([(0, 0), (1, 1)], (1, 1))


def test_a_games_payoffs_are_those_of_the_cases_even_on_a_long_ladder():
    scores, good = risk_control.history(20 * MOST_RUNGS, seed=1)
    kind = Game(history="h", min_accuracy=0.9)
    model = kind.choose(ThresholdGrid.of(scores, good, marks=kind.marks))

    def payoffs(alpha, beta):
        accepted, rejected, deferred = regions(scores, alpha, beta)
        right = (accepted & good) | (rejected & ~good)
        return right[~deferred].mean(), 1 - deferred.mean()

    first = model["rounds"][0]
    assert first["from"] == (1, 0)
    assert first["payoffs"][0][1] == pytest.approx(payoffs(0.95, 0.05))
    assert first["payoffs"][2][2] == pytest.approx(payoffs(0.9, 0.1))
    row, column = model["rounds"][-1]["played"]
    refused = model["rounds"][-1]["payoffs"][row][column]
    assert refused[0] < 0.9 <= payoffs(model["accept"], model["reject"])[0]


def test_a_game_stops_before_a_move_that_costs_more_than_it_gains():
    scores = np.repeat([1, 0.95, 0.5, 0.05, 0], [10, 4, 72, 4, 10])
    good = np.repeat([True, False, True, True, False], [10, 4, 72, 4, 10])
    model = Game(history="h").choose(ThresholdGrid.of(scores, good))
    assert (model["accept"], model["reject"]) == (1, 0)
    assert "coverage would gain less than accuracy lost" in model["how"]


def test_guarantee_holds_over_200_histories():
    broken, committed = risk_control.simulate(risk_control.ours, 500)
    assert broken <= 1 - risk_control.CONFIDENCE
    assert committed > 0.4


def test_guarantee_commits_about_as_many_as_mapie():
    pytest.importorskip("mapie")
    ours, theirs = (
        risk_control.simulate(method, 1000, histories=20)[1]
        for method in (risk_control.ours, risk_control.mapie)
    )
    assert ours >= 0.97 * theirs > 0


@pytest.mark.parametrize(("clean", "cut"), [(58, None), (59, 0.9)])
def test_guarantee_needs_59_clean_cases_for_5_percent(project, clean, cut):
    past = [{"id": n, "score": 0.9, "outcome": "good"} for n in range(clean)]
    past += [{"id": f"b{n}", "score": 0.1, "outcome": "bad"} for n in range(20)]
    summary = set_up(project, learning("guarantee(past, accept_error: 0.05)"), past).run()
    assert (learned(summary)["accept"], learned(summary)["reject"]) == (cut, None)
    assert summary.totals["accept"] == (clean if cut else 0)
    assert ("no accept cut qualifies" in summary.stages[0].thresholds) == (cut is None)


def test_a_guarantee_is_proved_on_cases_that_the_model_in_use_has_not_seen(project):
    body = learning(METHODS[0], "rough(past, on: [id], min_support: 1)")
    summary = set_up(project, body, cases(400)).run()
    assert learned(summary)["cases"] == 0  # a model that knows cases by name can score no other
    assert 160 < project.query("SELECT count(score) FROM decisions")[0][0] < 240
    assert summary.totals["defer"] == 400


def test_other_methods_score_out_of_sample_too(project):
    set_up(project, learning("entropy(past)", "rough(past, on: [id], min_support: 1)"), cases(99))
    with pytest.raises(ThreewayError, match="0 good and 0 bad cases reach the stage"):
        project.run()


@pytest.mark.parametrize("method", METHODS)
def test_cuts_are_shown_and_applied_and_do_not_depend_on_row_order(project, method):
    past = cases(600)
    body = learning(method, f"logistic(past, {ATTRIBUTES})")
    model = learned(set_up(project, body, past).run())
    decisions, scores = zip(*project.query("SELECT decision, score FROM decisions"), strict=True)
    expected = regions(np.array(scores), model["accept"], model["reject"])
    assert list(decisions) == np.select(expected, ["accept", "reject", "defer"], "").tolist()
    assert set(decisions) == {"accept", "reject", "defer"}
    assert model["how"] in project.cli("explain", "0-0").stdout
    project.write("past.csv", as_csv(random.Random(1).sample(past, len(past))))
    again = project.run(2)
    assert (json.dumps(learned(again)), again.events) == (json.dumps(model), 0)
    project.assert_sound()


def test_only_cases_that_reach_the_stage_count(project):
    past = cases(300)
    rule = "stage first {\n reject when b > 0 because name\n}\n"
    items = [row | {"name": "x"} for row in past]
    summary = set_up(project, rule + learning("entropy(past)"), past, items).run()
    assert learned(summary)["cases"] == sum(row["b"] <= 0 for row in past)


def test_a_chance_of_bad_and_losses_that_differ_by_case(project):
    past = [row | {"risk": round(1 - row["score"], 2)} for row in cases(300)]
    body = learning("capacity(past, costs, defer_share: 0.1)", "chance of bad risk")
    summary = set_up(project, body.replace("| 6", "| a / 1000"), past).run()
    found = project.decisions()
    decisions = np.array([found[row["id"]] for row in past])
    loss = sum(row["a"] / 1000 for row in np.array(past)[(decisions == "accept") & ~goods(past)])
    loss += 4 * ((decisions == "reject") & goods(past)).sum() + summary.totals["defer"]
    assert 0 < summary.totals["defer"] <= 30
    assert f"the least mean loss, {loss / 300:.4g}," in learned(summary)["how"]


@pytest.mark.parametrize("method", METHODS)
def test_one_class_or_too_few_cases_never_give_a_cut(project, method):
    set_up(project, learning(method), [row | {"outcome": "good"} for row in cases(100)])
    with pytest.raises(ThreewayError, match="all 100 of its cases are good"):
        project.run()
    set_up(project, learning(method), cases(8))
    if method.startswith("guarantee"):
        assert project.run().totals["defer"] == 8
    else:
        with pytest.raises(ThreewayError, match=r"d\.3wd:\d+: .* needs 20 cases"):
            project.run()


def test_a_past_chance_above_1_is_an_error(project):
    set_up(project, learning("entropy(past)"), [*cases(50), cases(1)[0] | {"score": 7}], cases(5))
    with pytest.raises(ThreewayError, match=r"for a case of `past`: .* but it is 7"):
        project.run()


def test_a_past_case_needs_its_own_clock(project):
    body = 'stage first {\n reject when as_of < "2020-01-01"\n}\n' + learning("entropy(past)")
    with pytest.raises(ThreewayError, match="give the history a column `as_of`"):
        set_up(project, body, cases(60)).run()
    past = [row | {"as_of": f"{2019 + n % 2}-06-01"} for n, row in enumerate(cases(60))]
    assert learned(set_up(project, body, past).run())["cases"] == 30


def test_without_the_history_compile_says_so_and_diff_uses_the_ledger(project):
    set_up(project, learning("entropy(past)", f"logistic(past, {ATTRIBUTES})"), cases(100)).run()
    (project.folder / "past.csv").unlink()
    assert threeway.compile(project.spec).not_fitted == ["card", "card.thresholds"]
    assert threeway.diff(project.spec).unchanged == 100
    project.spec.write_text(project.spec.read_text().replace("entropy", "game"))
    with pytest.raises(ThreewayError, match=r"past\.csv"):
        threeway.diff(project.spec)


def test_capacity_does_not_accept_scores_below_any_that_it_has_seen(project):
    past = [
        {"score": 0.94 + n % 6 / 100, "outcome": "good" if n % 31 else "bad"} for n in range(300)
    ]
    body = COSTS + stage(
        "chance of good score", "thresholds from capacity(past, costs, defer_share: 0)"
    )
    set_up(project, body, past, [{"id": "usual", "score": 0.95}, {"id": "lost", "score": 0}]).run()
    assert project.decisions() == {"usual": "accept", "lost": "defer"}
