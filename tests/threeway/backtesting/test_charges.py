import re
from html import unescape

import numpy as np
import pytest
from scipy import stats

import threeway
from tests.support import Project
from tests.threeway.backtesting import shop
from tests.threeway.backtesting.shop import cases, evidence, losses, resolve, set_up, stage

MISTAKES = {("accept", "bad"): 6, ("reject", "good"): 4}
BAND = "accept >= 0.8\n reject <= 0.35"
FIRST = stage("screen", "chance of good p", BAND)
SECOND = stage("closer", "chance of good bureau.q", BAND)
SETTLE = resolve("after 7 days: min_cost(closer, costs)")


def cost(decision, row):
    return MISTAKES.get((decision, row["outcome"]), 0)


def cheaper(chance):
    return "accept" if 6 * (1 - chance) <= 4 * chance else "reject"


def is_in_band(chance):
    return 0.35 < chance < 0.8


def test_the_days_played_out_as_real_runs_cost_what_the_backtest_says(tmp_path):
    body = (
        evidence("bureau", "0.1 + 0.02 * margin")
        + evidence("visit", 0.15)
        + losses("6 * amount", "4 * amount", "0.8 * amount")
        + shop.SCREEN
        + shop.CLOSER.replace("from costs", shop.LOOKAHEAD)
        + shop.CLOSEST
        + resolve("after 7 days when a > 0: min_cost(closest, costs)", "after 20 days: reject")
        + shop.requests("bureau", "visit")
    )
    past, future = cases(600), cases(600, seed=1)
    both = [row | {"year": year} for year, rows in enumerate((past, future)) for row in rows]
    trial = set_up(Project(tmp_path / "backtest"), body, both)
    result = threeway.backtest(trial.spec, split_by="year", folds=2)

    project = set_up(Project(tmp_path / "runs"), body, past, future)
    orders = shop.play_days(project, future, bureau=["b"], visit=["c"])
    decided, by_id = project.decisions(), {row["id"]: row for row in future}
    paid = sum(0.1 + 0.02 * by_id[key]["margin"] for key in orders["bureau"])
    paid += 0.15 * len(orders["visit"])
    lost = sum(cost(decided[row["id"]], row) * row["amount"] for row in future)

    assert shop.ordered(project, "bureau", 1) == orders["bureau"]
    assert 30 < len(orders["visit"]) < len(orders["bureau"]) < 570
    assert "resolve" in project.decisions("decided_by").values()
    assert result.purchases == {name: len(keys) / 600 for name, keys in orders.items()}
    assert result.spent == pytest.approx(paid / 600)
    assert result.mean_loss == pytest.approx((paid + lost) / 600)
    project.assert_sound()


@pytest.mark.parametrize(("price", "fee"), [(0.25, 0.25), (None, 1)])
def test_the_three_losses_and_the_interval_are_those_of_plain_python(project, price, fee):
    past = cases(500)
    body = evidence("bureau", price) + losses() + FIRST + SECOND + SETTLE
    result = threeway.backtest(set_up(project, body, past).spec)
    never = np.array([cost(cheaper(row["p"]), row) for row in past])
    always = np.array([fee + cost(cheaper(row["q"]), row) for row in past])
    buys = np.array([is_in_band(row["p"]) for row in past])
    ours = np.where(buys, always, never)
    found = result.mean_loss, result.never_buy, result.always_buy, result.bought
    assert found == pytest.approx((ours.mean(), never.mean(), always.mean(), buys.mean()))
    interval = stats.norm.interval(0.95, (ours - never).mean(), stats.sem(ours - never))
    assert result.differences["never_buy"].interval == pytest.approx(interval)
    assert result.priced_by_defer_row == ([] if price else ["bureau"])


def test_a_cut_on_the_later_score_pays_for_its_evidence(project):
    def best(price):
        body = evidence("bureau", price) + losses() + FIRST + SECOND
        return threeway.backtest(set_up(project, body, cases(400)).spec).two_way

    assert (best(0).stage, best(0.1).stage, best(5).stage) == ("closer", "closer", "screen")
    assert best(0.1).mean_loss == pytest.approx(best(0).mean_loss + 0.1)


def test_evidence_that_never_comes_is_paid_for_and_left_to_the_deadline(project):
    past = [row | {"q": ""} if n % 2 else row for n, row in enumerate(cases(200))]
    lines = resolve("min_cost(closer, costs)", "after 9 days: reject")
    body = evidence("bureau", 0.25) + losses() + FIRST + SECOND + lines
    result = threeway.backtest(set_up(project, body, past).spec)

    def loss(row):
        if not is_in_band(row["p"]):
            return cost(cheaper(row["p"]), row)
        return 0.25 + cost("reject" if row["q"] == "" else cheaper(row["q"]), row)

    assert result.mean_loss == pytest.approx(np.mean([loss(row) for row in past]))
    assert result.unanswered == sum(is_in_band(row["p"]) and row["q"] == "" for row in past)


def test_a_stage_that_does_not_wait_for_priced_evidence_never_gets_it(project):
    lenient = stage("closer", "chance of good coalesce(bureau.q, 0)", BAND)
    past = cases(200)
    body = evidence("bureau", 0.25) + losses() + FIRST + lenient
    result = threeway.backtest(set_up(project, body, past).spec)
    assert result.bought == 0
    assert result.totals["accept"] == sum(row["p"] >= 0.8 for row in past)


def test_evidence_without_a_price_is_at_hand_unless_a_later_stage_waits_for_it(project):
    listed = "stage listed {\n reject when arrived(bureau)\n}\n"
    past = [row | {"arrived(bureau)": row["b"] < 0} for row in cases(200)]
    result = threeway.backtest(
        set_up(project, evidence("bureau") + losses() + FIRST + listed, past).spec
    )
    expected = sum(is_in_band(row["p"]) and row["b"] < 0 for row in past)
    assert (result.purchases, result.stages["listed"].totals["reject"]) == ({}, expected)
    first = threeway.backtest(set_up(project, evidence("bureau") + losses() + SECOND, past).spec)
    assert (first.purchases, first.always_buy) == ({}, None)


def test_a_case_with_an_unknown_price_is_in_no_mean(project):
    past = [row | {"margin": ""} if n < 50 else row for n, row in enumerate(cases(200))]
    body = evidence("bureau", "margin") + losses() + FIRST + SECOND + SETTLE
    whole = threeway.backtest(set_up(project, body, past).spec)
    known = threeway.backtest(set_up(project, body, past[50:]).spec)
    assert whole.unpriced == 50
    assert (whole.mean_loss, whole.always_buy) == pytest.approx((known.mean_loss, known.always_buy))


@pytest.mark.parametrize(
    ("price", "pays", "words"), [(0.01, True, "Deferring pays"), (3, False, "does not pay")]
)
def test_the_page_says_all_that_the_text_does(project, price, pays, words):
    set_up(project, evidence("bureau", price) + losses() + FIRST + SECOND + SETTLE, cases(1500))
    page = project.folder / "page.html"
    *lines, _ = project.cli("backtest", "--folds", 2, "--out", page).stdout.splitlines()
    shown = re.sub(r"(?s)<script.*?</script>|<style.*?</style>|<.*?>", " ", page.read_text())
    shown = " ".join(unescape(shown).split())
    assert [line for line in lines if " ".join(line.split()) not in shown] == []
    assert words in shown
    assert project.json("backtest", "--folds", 2)["deferring_pays"] is pays


def test_the_curve_starts_no_higher_than_never_buying_and_charges_the_price(project):
    set_up(project, evidence("bureau", 3) + losses() + FIRST + SECOND + SETTLE, cases(400))
    page = project.folder / "page.html"
    result = threeway.backtest(project.spec, out=page)
    table = page.read_text().rpartition("<tbody>")[2].partition("</tbody>")[0]
    cells = np.array(re.findall(r">([\d.]+)%?<", table), float).reshape(-1, 3)
    assert cells[0, 2] <= result.never_buy
    assert cells[-1, 2] == pytest.approx(result.always_buy, rel=0.1)
