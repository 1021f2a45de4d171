"""`scorecard` and `boosted`, and what they share with `logistic`."""

import json
import math
import os
import subprocess

import numpy as np
import pytest
from sklearn.metrics import log_loss

import threeway
from tests.support import THREEWAY, Project
from tests.threeway.training.histories import PAST, as_csv, cases, column, goods, set_up, stage
from threeway import SpecError
from threeway_core.errors import DataError, ThreewayError

CUTS = "accept >= 0.7\n reject <= 0.3"
BINNED = ["scorecard", "boosted"]
ALL = [*BINNED, "logistic"]
ON = "numbers: [a, b, d], categories: [kind]"


def scoring(kind, options="", cuts=CUTS, on=ON):
    return stage(f"{kind}(past, {on}, {options})", cuts)


def scores(project, items):
    found = project.decisions("score")
    return np.array([found[item["id"]] for item in items])


def notes(project, key):
    return threeway.explain(project.spec, key).events[-1].stages[0].notes


@pytest.mark.parametrize("kind", BINNED)
def test_it_comes_close_to_the_true_chance_and_its_points_add_up(project, kind):
    items = cases(1500, seed=1)
    set_up(project, scoring(kind), cases(2000), items).run()
    found, best = scores(project, items), column(items, "score").clip(0.005, 0.995)
    assert log_loss(goods(items), found) < 1.08 * log_loss(goods(items), best)
    assert abs(found.mean() - best.mean()) < 0.03
    [(key, reason)] = project.query(
        "SELECT id, reason FROM decisions WHERE decision = 'reject' ORDER BY id LIMIT 1"
    )
    told = notes(project, key).items()
    [average] = [value for name, value in told if "average" in name]
    each = {name[11:]: value for name, value in told if name.startswith("points for ")}
    chance = 1 / (1 + math.exp(-average - sum(each.values())))
    assert chance == pytest.approx(project.decisions("score")[key], abs=1e-7)
    assert reason.split(", ") == [name for name in sorted(each, key=each.get) if each[name] < 0][:3]


def test_the_points_table_is_all_that_it_takes_to_score_an_item(project):
    past, items = cases(400), cases(100, seed=1)
    for row in past[:40] + items[:5]:
        row["b"] = ""
    set_up(project, scoring("scorecard", "bins: 5"), past, items).run()
    [sheet] = threeway.model(project.spec).models

    def holds(row, value):
        if value == "" or row["bin"] == "empty":
            return value == "" and row["bin"] == "empty"
        if isinstance(value, str):
            return f'"{value}"' in row["bin"]
        bounds = map(str.split, row["bin"].split(", "))
        return all((value < float(cut)) == (sign == "<") for sign, cut in bounds)

    for item, found in zip(items, scores(project, items), strict=True):
        rows = [row for row in sheet.table if holds(row, item[row["attribute"]])]
        assert len(rows) == 4
        odds = sheet.stored["average"] + sum(row["points"] for row in rows)
        assert found == pytest.approx(1 / (1 + math.exp(-odds)), abs=1e-12)
    for row in sheet.table:
        inside = [case for case in past if holds(row, case[row["attribute"]])]
        assert (row["cases"], row["bad"]) == (len(inside), (~goods(inside)).sum())
    assert sum(row["attribute"] == "a" for row in sheet.table) == 5


def test_trees_find_what_only_two_attributes_together_tell(project):
    rows = cases(1200)
    for row in rows:
        row["outcome"] = "good" if row["b"] * row["d"] > 0 else "bad"
    set_up(project, scoring("boosted", "trees: 60, reasons: 1"), rows[:1000], rows[1000:]).run()
    assert ((scores(project, rows[1000:]) > 0.5) == goods(rows[1000:])).mean() > 0.93
    reasons = [
        why for what, why in project.decisions("decision, reason").values() if what == "reject"
    ]
    assert sum(reason in ("b", "d") for reason in reasons) > 0.95 * len(reasons) > 50


@pytest.mark.parametrize("kind", BINNED)
def test_monotone_holds_against_the_data(project, kind):
    past = cases(1000)
    for row in past:
        row["outcome"] = "good" if 0.5 < row["b"] < 1 else row["outcome"]
    items = [past[0] | {"id": str(n), "a": 5000, "b": n / 10} for n in range(-25, 25)]
    for option, is_falling in (("", False), ('monotone: {b: "down", a: 1}', True)):
        own = Project(project.folder / str(is_falling))
        set_up(own, scoring(kind, option), past, items).run()
        steps = np.diff(scores(own, items))
        assert (steps.max() <= 1e-12) == is_falling
        assert steps.min() < 0


@pytest.mark.parametrize("kind", ALL)
def test_weights_undo_a_history_that_kept_few_of_its_good_cases(project, kind):
    past = [row for n, row in enumerate(cases(2400)) if row["outcome"] == "bad" or n % 4 == 0]
    items = cases(500, seed=1)
    weight = 'weight: case when outcome = "good" then 4 else 1 end'
    unlabelled = [{name: item[name] for name in ("id", "a", "b", "d", "kind")} for item in items]
    set_up(project, scoring(kind, weight), past, unlabelled).run()
    assert abs(scores(project, items).mean() - column(items, "score").mean()) < 0.04
    assert threeway.check(project.spec).errors == []
    [error] = threeway.check(project.define(PAST + scoring(kind, "weight: wieght")).spec).errors
    assert "`wieght`" in error.message


def test_for_logistic_a_weight_is_a_number_of_copies(project):
    past = [row | {"copies": n % 3} for n, row in enumerate(cases(300))]
    copied = Project(project.folder / "copied")
    set_up(copied, scoring("logistic"), [r for r in past for _ in range(r["copies"])], past).run()
    summary = set_up(project, scoring("logistic", "weight: copies"), past).run()
    assert scores(project, past) == pytest.approx(scores(copied, past), abs=1e-6)
    assert (summary.models[0].cases, summary.models[0].left_out) == (200, 100)


@pytest.mark.parametrize("wrong", ["", -1])
def test_each_case_needs_a_weight(project, wrong):
    past = [row | {"w": 1 if n else wrong} for n, row in enumerate(cases(50))]
    with pytest.raises(DataError, match=r"the weight `past.w` is empty, negative"):
        set_up(project, scoring("scorecard", "weight: w"), past).run()


@pytest.mark.parametrize("kind", BINNED)
def test_an_empty_cell_is_a_value_where_twenty_cases_had_it(project, kind):
    past = cases(500)
    for name, rows in {"a": past[:20], "b": past[20:39], "kind": past[40:70]}.items():
        for row in rows:
            row |= {name: "", "outcome": "bad"}
    item = past[-1] | {"a": 5500, "b": 0, "d": 0, "kind": "y"}
    changes = {"a": {"a": ""}, "b": {"b": ""}, "kind": {"kind": ""}, "new": {"kind": "w"}}
    items = [item | change | {"id": key} for key, change in (changes | {"all": {}}).items()]
    assert set_up(project, scoring(kind), past, items).run().models[0].cases == 500
    found = project.decisions("score, reason")
    assert (found["b"], found["new"]) == ((None, "missing: b"), (None, "unknown level: kind"))
    assert max(found["a"][0], found["kind"][0]) < found["all"][0]


@pytest.mark.parametrize("kind", BINNED)
@pytest.mark.parametrize(("on", "used"), [("bureau.b", 300), ("bureau.b, bureau.d", 270)])
def test_evidence_that_has_not_come_is_no_empty_cell(project, kind, on, used):
    past = cases(300)
    for n, row in enumerate(past[:60]):
        row |= {"b": "", "d": ""} if n % 2 else {"b": ""}
    body = 'evidence bureau = file("bureau.csv") key id\n' + scoring(kind, on=f"numbers: [a, {on}]")
    set_up(project, body, past, [{"id": "thin", "a": 9000}, {"id": "late", "a": 9000}])
    assert project.run(1).models[0].cases == used
    assert set(project.decisions("score").values()) == {None}
    project.write("bureau.csv", "id,b,d\nthin,,1\n")
    project.run(2)
    found = project.decisions("decision, reason")
    assert found["thin"] == ("accept", None)
    assert found["late"] == ("defer", f"missing: {on}")
    project.assert_sound()


@pytest.mark.parametrize("kind", ALL)
def test_codes_name_the_reasons_and_a_later_because_may_use_them(project, kind):
    codes = 'codes: {a: "R1 Low income", b: "R2 It\'s debt", d: "R2 It\'s debt"}'
    body = scoring(kind, codes, "reject <= 0.001")
    body += 'stage last {\n reject when card.score < 0.9 because concat("No: ", card.reasons)\n}\n'
    body += 'resolve {\n after 1 day: reject because coalesce(card.reasons, "unscored")\n}\n'
    item = {"a": 6000, "b": -1, "d": 1, "kind": "z'; --"}
    changes = {"a": {"a": 3500}, "b": {"a": 5500, "b": 2, "d": -2}, "none": {"a": ""}}
    items = [item | change | {"id": key} for key, change in changes.items()]
    set_up(project, body, cases(600), items).run(1)
    project.run(3)
    assert project.decisions("decided_by, reason") == {
        "a": ("last", "No: R1 Low income"),
        "b": ("last", "No: R2 It's debt"),
        "none": ("resolve", "unscored"),
    }
    project.assert_sound()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (scoring("scorecard", 'codes: {knd: "R1"}'), "names `knd`.*did you mean `kind`"),
        (scoring("scorecard", 'codes: {a: "R1", A: "R2"}'), "names `A` twice"),
        (scoring("scorecard", "codes: [a]"), "`codes` takes"),
        (scoring("boosted", 'monotone: {kind: "up"}'), "not one of its `numbers`"),
        (scoring("boosted", 'monotone: {a: "high"}'), "'up', 'down'"),
        (scoring("logistic", 'monotone: {a: "up"}'), "no option `monotone`"),
        (scoring("logistic", 'saved: "{}"'), "no option `saved`"),
        (
            scoring("scorecard", "weight: case when waited > 1 day then 2 else 1 end"),
            "a past case has no `waited`",
        ),
        (scoring("scorecard", 'pinned: "none.json"'), "cannot read none.json"),
        (stage("a", "reject < 1 because card.reasons"), "no reasons of its own"),
        (scoring("logistic", cuts="accept > length(card.reasons)"), "before there is one"),
    ],
)
def test_mistakes_in_the_call(project, body, cause):
    with pytest.raises(SpecError, match=cause):
        threeway.model(project.define(PAST + body).spec)


def test_what_cannot_be_learned_from(project):
    with pytest.raises(DataError, match="needs 5 good and 5 bad"):
        set_up(project, scoring("boosted"), cases(8)).run()
    with pytest.raises(DataError, match="no case of `past` has a value for `b`"):
        set_up(project, scoring("scorecard"), [row | {"b": ""} for row in cases(50)]).run()


@pytest.mark.parametrize("kind", BINNED)
def test_attributes_that_never_vary_give_the_good_share(project, kind):
    past = [row | {"a": 1, "b": 0, "d": -1e30, "kind": "x"} for row in cases(100)]
    set_up(project, scoring(kind), past).run()
    assert scores(project, past) == pytest.approx(goods(past).mean(), abs=0.01)


def test_a_fit_is_the_same_at_any_thread_count(project):
    weight = "weight: 1 + abs(c)"
    options = {"scorecard": weight, "boosted": f"{weight}, trees: 5", "logistic": weight}
    stages = (scoring(kind, options[kind]).replace("stage card", f"stage {kind}") for kind in ALL)
    set_up(project, "".join(stages), cases(12_000))
    fits = [
        subprocess.check_output(
            [THREEWAY, "model", project.spec, "--json"],
            env=os.environ | {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads},
        )
        for threads in ("1", "3")
    ]
    assert fits[0] == fits[1]
    assert [sheet["kind"] for sheet in json.loads(fits[0])["models"]] == ALL


@pytest.mark.parametrize("kind", ALL)
def test_a_pinned_model_outlasts_its_history(project, kind):
    items, saved = cases(40, seed=1), project.folder / "card.json"
    set_up(project, "reconsider\n" + scoring(kind), cases(300), items).run(1)
    before = scores(project, items)
    assert project.cli("model", "--out", saved).stdout.endswith("card.json, for `pinned:`.\n")
    pinned = "reconsider\n" + scoring(kind, 'pinned: "card.json"')
    later = [item | {"id": f"later {item['id']}"} for item in items]
    set_up(project, pinned, cases(300, seed=2), items + later)
    assert threeway.diff(project.spec).refitted == []
    (project.folder / "past.csv").unlink()
    assert "Model card: from card.json." in project.cli("run", "--as-of", "2026-03-02").stdout
    assert list(scores(project, later)) == list(before)
    threeway.withdraw(project.spec, later[0]["id"], by="ann", reason="left", override=True)
    saved.unlink()
    project.assert_sound()


def test_a_pinned_model_must_be_what_was_saved_for_that_call(project):
    saved = project.folder / "card.json"
    threeway.model(set_up(project, scoring("scorecard"), cases(200)).spec, out=saved)
    with pytest.raises(ThreewayError, match="already exists"):
        threeway.model(project.spec, out=saved)

    def error(kind="scorecard", options="", **more):
        project.define(PAST + scoring(kind, f'pinned: "card.json", {options}', **more))
        return " ".join(finding.message for finding in threeway.check(project.spec).errors)

    assert error(options='reasons: 1, codes: {a: "R1"}') == ""
    assert "fitted with `scorecard`" in error("boosted")
    assert "`numbers: [a, b, d]`" in error(on="numbers: [b, a, d], categories: [kind]")
    assert "no `monotone`" in error(options="monotone: {a: 1}")
    assert "nothing can be" in error(cuts="thresholds from guarantee(past, accept_error: 0.2)")
    saved.write_text(saved.read_text().replace('"average": ', '"average": 1e1, "was": '))
    assert "changed since it was saved" in error()
    saved.write_text("[]")
    assert "did not write it" in error()


def test_a_backtest_does_not_judge_a_pinned_model_on_what_it_learned(project):
    set_up(project, scoring("boosted", "trees: 20"), cases(200))
    fitted = threeway.backtest(project.spec, folds=2)
    threeway.model(project.spec, out=project.folder / "card.json")
    project.define(PAST + scoring("boosted", 'trees: 20, pinned: "card.json"'))
    assert threeway.backtest(project.spec, folds=2).totals == fitted.totals


def test_every_kind_of_model_is_shown(project):
    body = stage("rough(past, on: [kind], min_support: 2)", "thresholds from entropy(past)")
    body += stage("rules(past, on: [round(a, -3)], min_support: 2)", CUTS).replace("card", "mined")
    body += scoring("logistic").replace("card", "line")
    body += "resolve {\n pca_tree(past, numbers: [a])\n}"
    project.write("past.csv", as_csv(cases(200)))
    shown = project.define(PAST + body).cli("model").stdout
    for part in ("card: rough, from 200 cases", "3 classes", "by entropy", "each 1 above", "CART"):
        assert part in shown
    assert "mined: rules" in shown
