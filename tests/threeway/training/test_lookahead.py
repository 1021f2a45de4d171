import numpy as np
import pytest

import threeway
from tests.benchmarks import lookahead, out_of_sample
from tests.support import REFERENCE_DATA
from tests.threeway.backtesting.shop import (
    CLOSER,
    HEAD,
    LOOKAHEAD,
    SCREEN,
    cases,
    chance,
    evidence,
    losses,
    requests,
    resolve,
    set_up,
    stage,
)
from tests.threeway.training.histories import as_csv
from threeway_core.errors import DataError
from threeway_dsl import SpecError, parse

TRUE_SCREEN = stage("screen", "chance of good p", LOOKAHEAD)
TRUE_CLOSER = stage("closer", "chance of good bureau.q")
AT_ONCE = resolve("min_cost(closer, costs)")
STEPS, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)


def committing(good, bad_accept, good_reject):
    return np.minimum((1 - good) * bad_accept, good * good_reject)


def after_learning(value, odds):
    """The mean of `value` once one more term of the log-odds is known."""
    return value(np.add.outer(odds, 1.5 * STEPS)) @ WEIGHTS / WEIGHTS.sum()


def true_gain(row, bad_accept=6, good_reject=4):
    def later(odds):
        return committing(chance(odds, 1.5), bad_accept, good_reject)

    return committing(row["p"], bad_accept, good_reject) - after_learning(later, row["a"])


def passed(project):
    project.run()
    return {key for key, by in project.decisions("decided_by").items() if by != "screen"}


def regret(items, chosen, surplus):
    """The share of the best possible saving that the choice of items forgoes."""
    gains = {row["id"]: surplus(row) for row in items}
    return 1 - sum(gains[key] for key in chosen) / sum(max(gain, 0) for gain in gains.values())


def test_it_passes_where_the_true_gain_is_above_the_price(project):
    items = cases(300, seed=1)
    body = evidence("bureau", 0.2) + losses() + TRUE_SCREEN + TRUE_CLOSER + AT_ONCE
    chosen = passed(set_up(project, body, cases(6000), items))
    assert regret(items, chosen, lambda row: true_gain(row) - 0.2) < 0.02
    decided = project.decisions()
    kept = [row for row in items if row["id"] not in chosen]
    assert all((decided[row["id"]] == "accept") == (row["p"] >= 0.6) for row in kept)

    row = min(items, key=lambda row: abs(row["p"] - 0.5))
    notes = project.json("explain", row["id"])["events"][-1]["stages"][0]["notes"]
    assert notes["expected gain from bureau"] == pytest.approx(true_gain(row), abs=0.06)
    assert notes["price of bureau"] == pytest.approx(0.2)


def test_losses_and_prices_that_differ_by_item_are_the_items_own(project):
    items = cases(400, seed=1)
    table = losses("6 * amount", "4 * amount * margin")
    body = evidence("bureau", "0.1 + 0.05 * margin") + table + TRUE_SCREEN + TRUE_CLOSER + AT_ONCE

    def surplus(row):
        return row["amount"] * true_gain(row, 6, 4 * row["margin"]) - 0.1 - 0.05 * row["margin"]

    assert regret(items, passed(set_up(project, body, cases(4000), items)), surplus) < 0.04


def test_evidence_that_is_worthless_alone_is_bought_for_what_follows_it(project):
    items = cases(300, seed=1)
    prices = evidence("bureau", 0.1) + evidence("visit", 0.1)
    stages = stage("closer", "chance of good bureau.p", LOOKAHEAD)
    stages += stage("closest", "chance of good visit.q") + resolve("min_cost(closest, costs)")
    chosen = passed(set_up(project, prices + losses() + TRUE_SCREEN + stages, cases(6000), items))
    assert regret(items, chosen, lambda row: true_gain(row) - 0.2) < 0.03


def test_it_values_what_the_later_stages_really_do(project):
    wasteful = stage("closer", "chance of good bureau.q", "accept >= 0.999")
    body = evidence("bureau", 0.01) + losses() + TRUE_SCREEN + wasteful
    set_up(project, body + resolve("after 7 days: reject"), cases(2000), cases(200, seed=1))
    assert passed(project) == set()


def test_a_low_defer_row_is_no_reason_to_buy(project):
    items = cases(300, seed=1)
    body = evidence("bureau", 0.2) + losses(defer=0.01) + TRUE_SCREEN + TRUE_CLOSER
    chosen = passed(set_up(project, body, cases(4000), items))
    assert regret(items, chosen, lambda row: true_gain(row) - 0.2) < 0.03


def test_a_later_rule_is_worth_what_it_knows(project):
    items = cases(300, seed=1)
    rules = "stage closer {\n accept when a + bureau.b > 0.55\n reject when true\n}\n"
    set_up(project, evidence("bureau", 0.2) + losses() + TRUE_SCREEN + rules, cases(6000), items)
    assert regret(items, passed(project), lambda row: true_gain(row) - 0.2) < 0.05


def test_cases_count_by_the_weight_that_the_score_gave_them(project):
    past = [row | {"w": 1} for row in cases(12_000)]
    thinned = [row if row["outcome"] == "bad" else row | {"w": 5} for row in past]
    thinned = [row for n, row in enumerate(thinned) if row["w"] == 1 or n % 5 == 0]
    stages = (SCREEN + CLOSER).replace("])", "], weight: w)")
    items = cases(300, seed=1)
    set_up(project, evidence("bureau", 0.2) + losses() + stages + AT_ONCE, thinned, items)
    assert regret(items, passed(project), lambda row: true_gain(row) - 0.2) < 0.03


def test_evidence_in_hand_is_read_and_an_unknown_price_holds(project):
    sure, unpriced = (row | {"p": 0.999} for row in cases(2, seed=1))
    items = [sure, sure | {"id": "other"}, unpriced | {"margin": ""}]
    body = evidence("bureau", "margin") + losses() + TRUE_SCREEN + TRUE_CLOSER + AT_ONCE
    project.write("bureau/1.csv", as_csv([{"id": sure["id"], "q": 0.01}]))
    set_up(project, body, cases(500), items).run()
    assert project.decisions("decision, decided_by, reason") == {
        sure["id"]: ("reject", "closer", None),
        "other": ("accept", "screen", None),
        unpriced["id"]: ("defer", "screen", "missing: margin"),
    }


def test_a_new_price_decides_the_deferred_again(project):
    body = "let fee = 5\n" + evidence("bureau", "fee") + losses() + SCREEN + CLOSER + AT_ONCE
    set_up(project, body, cases(500), cases(50, seed=1))
    assert project.run(1, settings={"fee": 0.01}).totals["defer"] > 30
    assert project.run(2).totals["defer"] == 0
    project.assert_sound()


def test_later_thresholds_learn_from_the_cases_that_are_passed_on(project):
    later = stage("closer", "chance of good bureau.q", "from entropy(past)")
    past = cases(1000)
    set_up(project, evidence("bureau", 0.3) + losses() + TRUE_SCREEN + later + AT_ONCE, past)
    summary = project.run()
    used = {model.name: model.cases for model in summary.models}
    assert used["closer.thresholds"] == summary.totals["defer"] < used["screen.thresholds"] == 1000


@pytest.mark.parametrize(
    ("past", "lines", "message"),
    [
        (cases(19), AT_ONCE, "needs 20 cases, some good and some bad"),
        ([row | {"q": ""} for row in cases(99)], AT_ONCE, "order bureau and get it"),
        (cases(99), resolve("min_cost(screen, costs)"), "no line of `resolve` that settles"),
        ([row | {"q": 2} for row in cases(99)], AT_ONCE, "is a chance, from 0 to 1"),
    ],
)
def test_a_history_that_cannot_teach_it_is_refused(project, past, lines, message):
    set_up(project, evidence("bureau", 1) + losses() + TRUE_SCREEN + TRUE_CLOSER + lines, past)
    with pytest.raises(DataError) as caught:
        project.run()
    assert message in f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (evidence("bureau") + SCREEN + CLOSER, "end the line of `bureau` with its price"),
        (evidence("bureau", 1) + CLOSER + SCREEN, "no later stage reads new evidence"),
        (evidence("bureau", -1) + CLOSER, "is below 0"),
        (evidence("bureau", "1 / 0") + CLOSER, "is unknown"),
        (evidence("bureau", "bureau.fee") + CLOSER, "cannot depend on `bureau.fee`"),
        (evidence("bureau", '"dear"') + CLOSER, "number"),
        (evidence("bureau", "1 costs 2") + CLOSER, "at most one `costs`"),
    ],
)
def test_a_price_that_makes_no_sense_is_an_error(body, message):
    with pytest.raises(SpecError, match=message):
        parse(HEAD + losses() + body)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (" defer | 1 | 1\n", ""),
        ("costs 1", "costs nothing(1)"),
        ("bureau.b]", "bureau.b], no: 1"),
        ('file("bureau', 'fil("bureau'),
        ("good when", "good when 1 +"),
        ("min_cost(closer", "min_cost(other"),
    ],
)
def test_check_reports_a_mistake_in_any_part_that_it_reads(project, right, wrong):
    body = evidence("bureau", 1) + losses() + SCREEN + CLOSER + AT_ONCE + requests("bureau")
    set_up(project, body, cases(30))
    project.spec.write_text(project.spec.read_text().replace(right, wrong))
    assert project.cli("check").exit_code == 2


def test_its_words_are_still_names():
    line = 'evidence requests = file("r.csv") key costs on costs costs costs snapshot\n'
    policy = parse(HEAD + line + "stage costs {\n accept when requests.costs > 1\n}\n").policy
    assert (policy.evidence[0].on, policy.prices["requests"].name) == (("costs",), "costs")


@pytest.mark.skipif(not REFERENCE_DATA.exists(), reason="the reference data is not there")
def test_on_spambase_it_beats_never_and_always_buying():
    result = lookahead.backtest(out_of_sample.Table(REFERENCE_DATA, "spambase"), 0.1, "logistic")
    assert max(gap.interval[1] for gap in result.differences.values()) < 0


def test_it_beats_both_on_cases_that_it_has_not_seen(project):
    body = evidence("bureau", 0.3) + losses() + SCREEN + CLOSER + AT_ONCE
    result = threeway.backtest(set_up(project, body, cases(4000)).spec, folds=2)
    assert result.mean_loss < min(result.never_buy, result.always_buy) - 0.03
