"""`model(…)`: a team's own trees score as they do in their library."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

import threeway
from tests.support import SCREEN
from tests.threeway.training.histories import cases, stage
from threeway import SpecError
from threeway_core.learning.ensembles.xgboost_json import _last_below

CUTS = "accept >= 0.7\n reject <= 0.3"
QUIET = {"n_estimators": 15, "n_jobs": 1}


def table(count=600, seed=0):
    """`b` and `kind` have empty cells; `branch` is a category that is written as a number."""
    frame = pd.DataFrame(cases(count, seed, kinds=("x", "y", "z'; --", "Z", "v", "w")))
    frame["b"] = frame["b"].round(1).mask(frame["c"] > 1)
    frame["kind"] = frame["kind"].mask(frame["c"] < -1.2).astype("category")
    frame["branch"] = (10 * frame["d"].round().clip(-1, 2)).astype(int).astype("category")
    return frame[["a", "b", "kind", "branch"]], frame["outcome"] == "good"


def run_on(project, features, call, on=1, before=""):
    project.define(before + stage(call, CUTS), features.to_csv(index_label="id")).run(on)
    found = project.decisions("score")
    return np.array([found[str(key)] for key in features.index], dtype=float)


def lightgbm_file(project, features, good, **options):
    fitted = lightgbm.LGBMClassifier(verbose=-1, min_data_per_group=5, **QUIET | options)
    fitted.fit(features, good).booster_.save_model(project.folder / "risk.txt")
    return fitted


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigmoid": 0.7, "num_leaves": 200, "min_child_samples": 1},
        {"zero_as_missing": True},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        {"boosting_type": "dart", "objective": "cross_entropy"},
    ],
    ids=str,
)
def test_lightgbm(project, options):
    fitted, (items, _) = lightgbm_file(project, *table(), **options), table(300, seed=1)
    # Some items lie on the very thresholds.
    cuts = fitted.booster_.trees_to_dataframe().query("split_feature == 'a'")["threshold"][:50]
    items.loc[: len(cuts) - 1, "a"] = cuts.to_numpy(float)
    told = ", empty: [kind]" * ("zero_as_missing" in options)
    found = run_on(project, items, f'chance of good model("risk.txt"{told})')
    assert found == pytest.approx(fitted.predict_proba(items)[:, 1], abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [{}, {"booster": "dart", "rate_drop": 0.3}, {"early_stopping_rounds": 2, "learning_rate": 1}],
    ids=str,
)
def test_xgboost(project, options):
    fitted = xgboost.XGBClassifier(enable_categorical=True, **QUIET | options)
    items, good = table(300, seed=1)
    fitted.fit(*table(), eval_set=[(items, good)], verbose=False)
    fitted.save_model(project.folder / "risk.json")
    found = run_on(project, items, 'chance of good model("risk.json")')
    assert found == pytest.approx(fitted.predict_proba(items)[:, 1], abs=1e-6)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.floats(-(2.0**100), 2.0**100, width=32))
def test_a_threshold_parts_the_numbers_as_it_does_in_32_bits(threshold):
    last = _last_below(threshold)
    assert np.float32(last) < np.float32(threshold) <= np.float32(np.nextafter(last, np.inf))


@pytest.mark.parametrize("library", ["lightgbm", "hist", "exact"])
def test_an_empty_cell_that_it_was_not_trained_with_holds_the_item(project, library):
    features, good = table()
    features, name = features[["a", "b"]], "risk.txt" if library == "lightgbm" else "risk.json"
    if library == "lightgbm":
        fitted = lightgbm_file(project, features, good)
    else:
        fitted = xgboost.XGBClassifier(tree_method=library, **QUIET).fit(features, good)
        fitted.save_model(project.folder / name)
    items = pd.DataFrame({"a": [None, 5000], "b": [0, None]})
    found = run_on(project, items, f'chance of good model("{name}")')
    assert list(np.isnan(found)) == [True, False]
    assert project.decisions("reason")["0"] == "missing: a"
    told = run_on(project, items, f'chance of good model("{name}", empty: [a])', on=2)
    assert told[0] == pytest.approx(fitted.predict_proba(items)[0, 1], abs=1e-6)


def test_a_chance_of_bad_has_the_same_reasons_and_an_unknown_level_no_score(project):
    features, good = table()
    fitted = lightgbm_file(project, features, ~good)
    items = pd.DataFrame({"a": [3000, 7000], "b": -1, "kind": ["w", "new"], "branch": 10})
    body = stage('chance of bad model("risk.txt", codes: {a: "R1"}, reasons: 1)', "reject >= 0.3")
    project.define(body, items.to_csv(index_label="id")).run()
    chance = fitted.predict_proba(items.astype({"kind": "category", "branch": "category"}))[0, 1]
    assert project.decisions("reason, score") == {
        "0": ("R1", pytest.approx(chance)),
        "1": ("unknown level: kind", None),
    }


def test_a_feature_is_a_let_or_a_column_of_evidence_or_of_the_items(project):
    features, good = table()
    features = features[["a", "b"]].assign(case=features["a"] % 7, unused=0)
    features.columns = ["my income", "bureau.b", "case", "unused"]
    fitted = lightgbm_file(project, features, good)
    project.write("bureau.csv", features["bureau.b"][1:].rename("b").to_csv(index_label="id"))
    before = 'evidence bureau = file("bureau.csv") key id\nlet my_income = `my income`\n'
    items = features[["my income", "case"]]
    found = run_on(project, items, 'chance of good model("risk.txt")', before=before)
    assert found[1:] == pytest.approx(fitted.predict_proba(features)[1:, 1], abs=1e-12)
    assert project.decisions("reason, waiting_for")["0"] == ("missing: bureau.b", "bureau")
    assert not any("my_income" in one.message for one in threeway.check(project.spec).warnings)


def test_old_runs_keep_their_model_when_the_file_is_replaced_or_gone(project):
    features, good = table()
    call = 'chance of good model("risk.txt")'
    lightgbm_file(project, features[["a"]], good)
    first = run_on(project, features[:50], call)
    threeway.withdraw(project.spec, "49", by="ann", reason="left", as_of="2026-03-01")
    fitted = lightgbm_file(project, features[["b", "a"]], good)
    assert threeway.diff(project.spec).refitted == ["card"]
    second = run_on(project, features[:100], call, on=2)
    assert second[50:] == pytest.approx(fitted.predict_proba(features[["b", "a"]])[50:100, 1])
    (project.folder / "risk.txt").unlink()
    project.assert_sound()
    assert threeway.explain(project.spec, "0").events[0].stages[0].score == first[0]
    project.define(SCREEN.replace("score", "b")).run(3)


def test_files_that_are_refused(project):
    features, good = table()
    path = project.folder / "risk.txt"

    def refused(cause, call='chance of good model("risk.txt")'):
        with pytest.raises(SpecError, match=f"d.3wd:4(?s:.*){cause}"):
            project.define(stage(call, CUTS), "id\n").run()

    refused("cannot read risk.txt")
    fitted = lightgbm_file(project, features, good)
    refused("what its score is the chance of", 'model("risk.txt")')
    refused("no tree of risk.txt reads `e`", 'chance of bad model("risk.txt", empty: [e])')
    text = path.read_text()
    for content, cause in {
        text[: len(text) // 2].encode(): "cut short",
        text.replace("left_child=", "left_child=0 ").encode(): "splits deep",
        text.replace("leaf_value=", "value=").encode(): "damaged",
        b'{"learner": {}}': "damaged",
        pickle.dumps(fitted): "neither LightGBM's text nor XGBoost's JSON",
    }.items():
        path.write_bytes(content)
        refused(cause)
    lightgbm.LGBMRegressor(verbose=-1, **QUIET).fit(features, good * 1).booster_.save_model(path)
    refused("objective is `regression`")
    lightgbm_file(project, features[["a"]], good, linear_tree=True)
    refused("linear models")
    assert not project.ledger.exists()
