"""The monitor's figures, against scikit-learn, SciPy, numpy and brute force."""

import itertools
import json
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

import threeway
from tests.support import SCREEN, Project, day
from tests.threeway.reporting.ledgers import report_of
from tests.threeway.reporting.loans import loan_book
from threeway.monitoring import cohorts, groups
from threeway.monitoring.calibration import EDGES
from threeway.monitoring.discrimination import measure_gini
from threeway.monitoring.estimates import gini_estimate, proportion, ratio, stability_noise
from threeway.monitoring.realised_loss import measure_loss
from threeway.reporting import sample
from threeway_core import sql
from threeway_core.sql.database import Database

OUTCOMES = 'outcomes later = file("later.csv") key id bad when late\n'


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("loans"))
    loans = loan_book(project)
    return project, loans, threeway.monitor(project.spec)


@pytest.fixture(scope="module")
def database():
    with Database() as opened:
        yield opened


def each_cohort(book):
    _, loans, found = book
    regions, ages = found.groupings
    yield found.overall, loans
    for week, period in enumerate(found.periods):
        yield period, [loan for loan in loans if loan["week"] == week]
    for group, region in zip(regions.groups, ["isles", "north", "south", ""], strict=True):
        yield group, [loan for loan in loans if loan["region"] == region]
    for group, span in zip(ages.groups, [range(25), range(25, 60), range(60, 99)], strict=True):
        yield group, [loan for loan in loans if loan["age"] in span]


def known_of(loans):
    return [loan for loan in loans if loan["late"] is not None]


def column(loans, name):
    return np.array([loan[name] for loan in loans], dtype=float)


def table_of(names, rows):
    values = ", ".join(f"({', '.join(map(sql.literal, row))})" for row in rows)
    return f"(SELECT * REPLACE (good::BOOLEAN AS good) FROM (VALUES {values}) t({names}))"


def test_groups_are_named_and_counted_with_wilsons_intervals(book):
    names = [[group.name for group in grouping.groups] for grouping in book[2].groupings]
    assert names == [
        ["isles", "north", "south", "(no value)"],
        ["under 25", "25 to under 60", "60 or more"],
    ]
    for cohort, loans in each_cohort(book):
        for action in ("accept", "reject", "defer"):
            count = sum(loan["decision"] == action for loan in loans)
            interval = binomtest(count, len(loans)).proportion_ci(method="wilson")
            expected = [count / len(loans), *interval]
            assert [*vars(cohort.shares[action]).values()] == pytest.approx(expected, abs=1e-6)
        assert cohort.counts["deferred_first"] == sum(1 / 6 < x["risk"] < 0.5 for x in loans)


def test_ratios_are_to_the_group_that_is_most_often_accepted(book):
    regions = book[2].groupings[0]
    by_name = {group.name: group for group in regions.groups}
    best = max(regions.groups[:3], key=lambda group: group.shares["accept"].value)
    assert regions.best_treated == best.name
    for rate, found in by_name["south"].ratios.items():
        share, reference = (g.counts[rate] / g.items for g in (by_name["south"], best))
        assert found.low < found.value == pytest.approx(share / reference)
    assert by_name["south"].ratios["accept"].high < 0.8
    weekly = [
        sum(
            x["region"] == "south" and x["week"] == w and x["decision"] == "accept" for x in book[1]
        )
        for w in range(4)
    ]
    assert [counts["accept"] for counts in by_name["south"].periods] == weekly


def test_gini_is_scikit_learns(book):
    for cohort, loans in each_cohort(book):
        known, gini = known_of(loans), cohort.outcomes["later"].gini["model"]
        expected = 2 * roc_auc_score(column(known, "late"), column(known, "risk")) - 1
        assert gini.among_known.value == pytest.approx(expected)
        truth = 2 * roc_auc_score(column(loans, "is_bad"), column(loans, "risk")) - 1
        assert gini.bounds.least <= truth <= gini.bounds.most


def test_calibration_is_numpys_and_its_bounds_hold_the_truth(book):
    for cohort, loans in each_cohort(book):
        fit = cohort.outcomes["later"].calibration["model"]
        places = np.digitize(column(loans, "risk"), EDGES[1:-1])
        parts = [
            [x for x, p in zip(loans, places, strict=True) if p == n] for n in sorted({*places})
        ]
        assert fit.chance_of == "bad"
        for band, inside in zip([fit.overall, *fit.bands], [loans, *parts], strict=True):
            known, bounds = known_of(inside), band.observed.bounds
            assert band.expected == pytest.approx(column(inside, "risk").mean())
            assert bounds.least == pytest.approx(np.mean([x["late"] is True for x in inside]))
            assert bounds.most == pytest.approx(np.mean([x["late"] is not False for x in inside]))
            if known:
                assert band.expected_among_known == pytest.approx(column(known, "risk").mean())
                assert band.observed.among_known.value == pytest.approx(
                    column(known, "late").mean()
                )


def test_the_calibration_curve_is_scikit_learns(project):
    draw = np.random.default_rng(0)
    chances = draw.uniform(0.04, 0.96, 500)
    good = draw.random(500) < chances**2
    project.write("later.csv", "id,late\n" + "".join(f"{n},{not g}\n" for n, g in enumerate(good)))
    stage = SCREEN.replace("evaluate", "evaluate chance of good")
    rows = "id,score\n" + "".join(f"{n},{chance}\n" for n, chance in enumerate(chances))
    project.define(OUTCOMES + stage, rows).run()
    bands = threeway.monitor(project.spec).overall.outcomes["later"].calibration["screen"].bands
    observed, expected = calibration_curve(good, chances, n_bins=10)
    assert [band.observed.among_known.value for band in bands] == pytest.approx(observed)
    assert [band.expected for band in bands] == pytest.approx(expected)


def test_loss_is_the_cell_that_came_true(book):
    def loss(loan, bad):
        cells = {"accept": 0.6 * bad, "defer": 0.1, "reject": 0.2 * (1 - bad)}
        return cells[loan["decision"]] * loan["amount"]

    for cohort, loans in each_cohort(book):
        found, known = cohort.outcomes["later"].loss, known_of(loans)
        ends = [[loss(x, b) for b in (0, 1) if x["late"] in (None, b)] for x in loans]
        assert (found.expected, found.among_known.value, *vars(found.bounds).values()) == (
            pytest.approx(
                (
                    np.mean([loss(x, x["risk"]) for x in loans]),
                    np.mean([loss(x, x["late"]) for x in known]),
                    np.mean([min(both) for both in ends]),
                    np.mean([max(both) for both in ends]),
                )
            )
        )


def test_drift_is_numpys(book):
    def index(first, before, now):
        cuts = np.quantile(first, np.arange(1, 10) / 10, method="inverted_cdf")
        q, p = (np.bincount(np.searchsorted(cuts, x), minlength=10) / len(x) for x in (before, now))
        return np.sum((p - q) * np.log(p / q))

    _, loans, found = book
    assert found.baseline == [found.periods[0].name] and found.periods[0].drift == {}
    for label, name in {"amount": "amount", "risk": "risk", "model.score": "risk"}.items():
        weeks = [column([x for x in loans if x["week"] == w], name) for w in range(4)]
        expected = [index(weeks[0], weeks[0], week) for week in weeks[1:]]
        assert [p.drift[label].index for p in found.periods[1:]] == pytest.approx(expected)
        north = [[x for x in loans if (x["week"], x["region"]) == (w, "north")] for w in (0, 3)]
        expected = index(weeks[0], *(column(part, name) for part in north))
        assert found.groupings[0].groups[1].drift[label].index == pytest.approx(expected)
    assert {label: drift.size for label, drift in found.overall.drift.items()} == {
        "risk": "large",
        "amount": None,
        "model.score": "large",
    }


def test_since_moves_the_baseline_and_the_command_prints_the_same(book):
    project = book[0]
    before = project.contents()
    found = project.json("monitor", "--since", 3)
    json.dumps(found, allow_nan=False)
    assert (found["overall"]["items"], found["baseline"]) == (600, ["run 3, 2026-03-15 00:00"])
    printed = project.cli("monitor").output
    assert f"{book[2].overall.outcomes['later'].gini['model'].among_known.value:.2f} (" in printed
    assert "there is no such run" in project.cli("monitor", "--since", 9).output
    assert project.contents() == before


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.booleans()), min_size=1, max_size=7))
def test_ginis_bounds_are_the_extremes_of_every_way_to_turn_out(database, items):
    rows = table_of("cohort, score, good", [(0, *item) for item in items])
    bounds = measure_gini(database, rows, "score")[0].bounds
    ginis = []
    for goods in itertools.product(*([g] if g is not None else [True, False] for _, g in items)):
        sides = [[s for (s, _), g in zip(items, goods, strict=True) if g == x] for x in (1, 0)]
        if signs := [np.sign(a - b) for a, b in itertools.product(*sides)]:
            ginis.append(np.mean(signs))
    assert (bounds and (bounds.least, bounds.most)) == (
        pytest.approx((min(ginis), max(ginis))) if ginis else None
    )


@pytest.mark.parametrize(("good", "bad"), [(4, 2), (30, 3), (100, 100)])
def test_ginis_interval_covers_the_truth_in_small_groups(good, bad):
    draw, truth = np.random.default_rng(1), math.erf(1.2 / 2)
    areas = [(draw.normal(1.2, 1, (good, 1)) > draw.normal(0, 1, bad)).mean() for _ in range(500)]
    found = [gini_estimate(area, good, bad) for area in areas]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.93
    assert np.mean([one.high - one.low for one in found]) < 2.5 / math.sqrt(bad)


@pytest.mark.parametrize("items", [3, 20, 400])
def test_a_ratios_interval_covers_the_truth_in_small_groups(items):
    draw = np.random.default_rng(2)
    counts = zip(draw.binomial(items, 0.3, 2000), draw.binomial(200, 0.6, 2000), strict=True)
    found = [ratio(proportion(a, items), proportion(b, 200)) for a, b in counts]
    assert 0.93 <= np.mean([one.low <= 0.5 <= one.high for one in found]) < 0.99


@pytest.mark.parametrize("items", [8, 100])
def test_a_loss_interval_covers_the_truth_in_small_groups(database, items):
    stakes = np.random.default_rng(3).lognormal(0, 0.7, items)
    bads = np.random.default_rng(4).random((300, items)) < 0.08
    rows = database.register(
        pa.table(
            {
                "cohort": np.repeat(np.arange(300), items),
                "good": ~bads.ravel(),
                "if_bad": np.tile(stakes, 300),
            }
        )
    )
    found = measure_loss(database, f"(SELECT *, 0e0 AS if_good, 0.92e0 AS chance FROM {rows})")
    covers = [x.among_known.low <= x.expected <= x.among_known.high for x in found.values()]
    assert 0.92 <= np.mean(covers) < 1


def test_the_noise_of_drift_is_chi_squareds_quantile():
    for bins in (2, 10, 22):
        expected = chi2.ppf(0.95, bins - 1) * (1 / 100 + 1 / 400)
        assert stability_noise(100, 400, bins) == pytest.approx(expected, rel=0.03)


def test_a_score_is_judged_as_it_was_given_and_not_as_refitted(project):
    spec = f"""{OUTCOMES}history past = file("past.csv") good when ok
    stage screen {{
        evaluate rough(past, on: [kind], min_support: 1)
        accept >= 0.5
        reject < 0.5
    }}"""
    project.write("past.csv", "kind,ok\nx,true\ny,false\n")
    project.define(spec, "id,kind\na,x\nb,y\n").run(on=1)
    project.write("past.csv", "kind,ok\nx,false\ny,true\n")
    project.run(on=2)
    project.write("later.csv", "id,late\na,true\nb,false\n")
    gini = threeway.monitor(project.spec).overall.outcomes["later"].gini["screen"].among_known
    assert gini.value == -1 and gini.high > 0.5


def test_a_tiny_group_is_not_the_best_treated_and_rare_values_go_together(project, monkeypatch):
    monkeypatch.setattr(groups, "MOST_GROUPS", 3)
    sizes = {"big": (40, 20), "fair": (30, 18), "tiny": (2, 2), "x": (1, 1), "y": (1, 0)}
    rows = [f"{g}{n},{g},{int(n < a)}\n" for g, (size, a) in sizes.items() for n in range(size)]
    project.define("monitor by shop\n" + SCREEN, "id,shop,score\n" + "".join(rows)).run()
    [shops] = threeway.monitor(project.spec).groupings
    assert shops.best_treated == "fair"
    assert [(g.name, g.items, g.ratios["defer"]) for g in shops.groups] == [
        ("big", 40, None),
        ("fair", 30, None),
        ("tiny", 2, None),
        ("(other values)", 2, None),
    ]
    tiny = shops.groups[2].ratios["accept"]
    assert tiny.low < 0.8 < 1 < tiny.value


def test_groups_of_each_type_are_in_their_own_order(project):
    spec = """column grade: ordered("low", "high")
    column born: date
    column new: boolean
    let cut = 10
    let size = band(amount, [cut])
    monitor by grade, born, new, size, amount > 5
    """
    rows = "id,score,grade,born,new,amount\na,1,high,2001-02-03,yes,20\nb,0,low,1999-01-01,no,1\n"
    project.define(spec + SCREEN, rows).run()
    found = threeway.monitor(project.spec).groupings
    assert [[group.name for group in grouping.groups] for grouping in found] == [
        ["low", "high"],
        ["1999-01-01", "2001-02-03"],
        ["false", "true"],
        ["under 10", "10 or more"],
        ["false", "true"],
    ]
    assert {grouping.groups[1].counts["accept"] for grouping in found} == {1}


def test_many_runs_make_calendar_periods_and_only_the_report_samples(project, monkeypatch):
    monkeypatch.setattr(cohorts, "MOST_PERIODS", 2)
    monkeypatch.setattr(sample, "MOST_ITEMS", 400)
    for number in (6, 7, 9, 10):
        rows = "".join(f"{number}-{n},{n / 200}\n" for n in range(200))
        project.define(items="id,score\n" + rows).run(on=number)
    found = threeway.monitor(project.spec)
    assert [(p.name, p.items) for p in found.periods] == [("2026-W10", 400), ("2026-W11", 400)]
    drawn = report_of(project).monitoring
    assert (found.one_in, drawn.one_in) == (1, 2) and 150 < drawn.overall.drift["score"].items < 250
    assert "a random 1 in 2 of the items" in (project.folder / "report.html").read_text()


def test_withdrawn_and_erased_items_are_in_no_figure(project):
    project.define("monitor by shop\n" + SCREEN, "id,shop,score\na,x,1\nb,y,1\nc,z,0\n").run()
    threeway.withdraw(project.spec, "b", reason="twice", override=True, as_of=day(2))
    threeway.erase(project.spec, "c", as_of=day(2))
    assert [group.name for group in threeway.monitor(project.spec).groupings[0].groups] == ["x"]
    threeway.erase(project.spec, "a", as_of=day(2))
    assert "no item to monitor" in project.cli("monitor").output
