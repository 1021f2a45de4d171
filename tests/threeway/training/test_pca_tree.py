import json

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import threeway
from tests.support import day
from tests.threeway.training.histories import as_csv, cases, column, goods, set_up
from threeway_core.errors import ThreewayError

FEATURES = "numbers: [a, b, c], ranges: [d], categories: [kind]"
IMPORTANCE = ", importance: {a: 9, b: 2, c: 4, d: 5, kind: 3}"
UNDECIDED = "stage none {\n reject when false\n}\n"
SCREEN = "stage screen {\n evaluate score\n accept >= 0.8\n reject <= 0.2\n}\n"


def resolve(call, guard=""):
    return f"resolve {{\n {guard}pca_tree({call})\n}}\n"


def tree(project):
    [(models,)] = project.query(
        "SELECT models FROM ledger_runs WHERE kind = 'run' ORDER BY run DESC LIMIT 1"
    )
    sha256 = json.loads(models)["resolve.1"]["sha256"]
    [(text,)] = project.query(f"SELECT content FROM ledger_texts WHERE sha256 = '{sha256}'")
    return json.loads(text)


def scikit_learns(past, good, items, depth=4):
    scaler = StandardScaler().fit(column(past, "a", "b", "c"))
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(column(past, "a", "b", "c").T))
    pca = PCA((eigenvalues >= 1).sum()).fit(scaler.transform(column(past, "a", "b", "c")))
    encoder = OneHotEncoder(sparse_output=False).fit(column(past, "kind"))

    def matrix(rows):
        components = pca.transform(scaler.transform(column(rows, "a", "b", "c")))
        return np.hstack([components, column(rows, "d"), encoder.transform(column(rows, "kind"))])

    cart = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=5, random_state=0)
    accepted = cart.fit(matrix(past), good).predict(matrix(items))
    return {i["id"]: "accept" if a else "reject" for i, a in zip(items, accepted, strict=True)}


@pytest.mark.parametrize("depth", [4, 12])
def test_cart_gives_scikit_learns_prediction_on_every_row(project, depth):
    past = cases(2000)
    items = past + cases(1000, seed=1)
    set_up(project, UNDECIDED + resolve(f"past, {FEATURES}, depth: {depth}"), past, items).run()
    assert project.decisions() == scikit_learns(past, goods(past), items, depth)
    project.assert_sound()


def test_committed_means_what_this_runs_stages_commit(project):
    items = cases(800)
    set_up(project, SCREEN + resolve(f"committed, {FEATURES}"), items).run()
    clear = [row for row in items if not 0.2 < row["score"] < 0.8]
    boundary = [row for row in items if 0.2 < row["score"] < 0.8]
    settled = dict(project.query("SELECT id, decision FROM decisions WHERE decided_by = 'resolve'"))
    assert settled == scikit_learns(clear, [row["score"] >= 0.8 for row in clear], boundary)


@pytest.mark.parametrize("reconsider", ["", "reconsider\n"])
@pytest.mark.parametrize("importance", ["", IMPORTANCE])
def test_a_second_run_over_the_same_data_writes_nothing(project, reconsider, importance):
    expiry = "stage expiry {\n reject when waited >= 2 days and d > 1\n}\n"
    line = resolve(f"committed, {FEATURES}{importance}", "when d < 0.5: ")
    items = cases(200)
    set_up(project, reconsider + SCREEN + expiry + line, items)
    for on in (1, 4, 7):
        assert project.run(on).events > 0
        model = tree(project)
        assert (project.run(on).events, tree(project)) == (0, model)
        by_stages = "decision != 'defer' AND decided_by != 'resolve'"
        assert [(model["cases"],)] == project.query(
            f"SELECT count(*) FROM decisions WHERE {by_stages}"
        )
        items = [row | {"score": 1 - row["score"], "b": 0} for row in items[:20]] + items[20:]
        items += cases(30, seed=on)
        project.write("items.csv", as_csv(items))
    project.assert_sound()


def test_people_teach_it_and_it_abstains_until_it_has_both_classes(project):
    items = [row | {"score": 0.5} for row in cases(40)]
    summary = set_up(project, SCREEN + resolve("committed, ranges: [d]"), items).run()
    assert summary.totals["defer"] == 40
    assert "abstains: it needs 5 good and 5 bad" in summary.stages[-1].thresholds
    answers = [
        {"id": r["id"], "decision": "accept" if r["d"] > 0 else "reject"} for r in items[:30]
    ]
    threeway.review(project.spec, project.write("a.csv", as_csv(answers)), by="x", as_of=day(2))
    assert (project.run(3).events, tree(project)["cases"]) == (10, 30)
    found = project.decisions()
    assert all((found[r["id"]] == "accept") == (r["d"] > 0) for r in items if abs(r["d"]) > 0.3)
    assert threeway.diff(project.spec).changes == []


@pytest.mark.parametrize("importance", ["", IMPORTANCE])
def test_an_item_with_a_missing_or_unknown_value_is_left_deferred(project, importance):
    [item] = cases(1, seed=1)
    items = [item | {"id": name, name: ""} for name in ("a", "d", "kind")]
    items += [item | {"id": "new", "kind": "new"}, item | {"id": "whole", "d": 1e300}]
    set_up(project, UNDECIDED + resolve(f"past, {FEATURES}{importance}"), cases(300), items).run()
    assert [key for key, found in project.decisions().items() if found != "defer"] == ["whole"]
    assert "missing: d" in project.cli("explain", "d").stdout
    assert "no past case has this: kind" in project.cli("explain", "new").stdout
    notes = threeway.explain(project.spec, "whole").events[0].strategies[0].notes
    assert {"F1", "loadings of F1", "path"} <= set(notes)


def test_the_chain_is_ordered_by_loadings_times_importance(project):
    past = cases(500)
    set_up(project, UNDECIDED + resolve(f"past, {FEATURES}{IMPORTANCE}, components: 2"), past).run()
    values, vectors = np.linalg.eigh(np.corrcoef(column(past, "a", "b", "c").T))
    loadings = (vectors * np.sqrt(values)).T[::-1][:2]
    weights = np.array([*np.abs(loadings @ [9, 2, 4]), 5, 3])
    model = tree(project)
    assert [node["feature"] for node in model["chain"]] == np.argsort(-weights).tolist()
    assert [node["importance"] for node in model["chain"]] == pytest.approx(
        sorted(weights / weights.sum(), reverse=True)
    )
    for found, expected in zip(model["components"], loadings, strict=True):
        assert found["loadings"] == pytest.approx(expected * np.sign(max(expected, key=abs)))
    assert "defer" not in project.decisions().values()


def test_the_chain_recovers_a_planted_one(project):
    def is_good(months, standing, size):
        if not 3 < months < 12:
            return months <= 3
        return size > 5 if standing == "medium" else standing == "high"

    grid = [
        (m, s, z) for m in range(1, 16) for s in ("low", "medium", "high") for z in range(1, 11)
    ]
    past = [
        {"id": n, "m": m, "s": s, "z": z, "outcome": "good" if is_good(m, s, z) else "bad"}
        for n, (m, s, z) in enumerate(grid)
    ]
    call = "past, ranges: [z, m], categories: [s], importance: {m: 9, s: 5, z: 1}"
    set_up(project, UNDECIDED + resolve(call), past).run()
    assert project.decisions() == {
        str(n): "accept" if is_good(*case) else "reject" for n, case in enumerate(grid)
    }
    explained = project.cli("explain", grid.index((6, "medium", 8))).stdout
    assert "m > 3 and < 12 → s not in (high) and not in (low) → z >= 5.5 → accept" in explained


def test_it_never_overrules_a_rule(project):
    body = "stage first {\n defer when d > 0\n}\n" + resolve(f"past, {FEATURES}")
    past = cases(100)
    assert set_up(project, body, past).run().totals["defer"] == sum(r["d"] > 0 for r in past)


def test_constant_numbers_give_no_tree(project):
    past = [row | {"a": 0.1} for row in cases(60)]
    summary = set_up(project, UNDECIDED + resolve("past, numbers: [a]"), past).run()
    assert (summary.totals["defer"], "abstains" in summary.stages[-1].thresholds) == (60, True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("past", "something to learn from"),
        ("past, numbers: [a, b], importance: {a: 1}", "no value for `b`"),
        ("past, numbers: [a], importance: {a: 1, b: 1}", "`b` has an importance"),
        ("past, numbers: [a], importance: {a: 10}", "9"),
        ("past, numbers: [a], components: 2", "more `components` than `numbers`"),
        ("past, numbers: [a], purity: 0.8", "`purity` is for a tree with `importance`"),
        ("committed, numbers: [screen.score]", "a past case has no `screen.score`"),
    ],
)
def test_refusals(project, call, message):
    with pytest.raises(ThreewayError, match=message):
        set_up(project, SCREEN + resolve(call), cases(5)).run()


@pytest.mark.parametrize(
    ("guard", "is_settled"),
    [
        ("", False),
        ("when b < 99: ", False),
        ("after 0 days: ", True),
        ('when reason = "missing: score": ', True),
    ],
)
def test_a_held_item_is_settled_only_where_the_line_says_so(project, guard, is_settled):
    items = [cases(1)[0] | {"id": "held", "score": ""}]
    set_up(project, SCREEN + resolve(f"past, {FEATURES}", guard), cases(200), items).run()
    assert (project.decisions()["held"] != "defer") == is_settled


def test_explain_says_what_the_tree_would_do_at_its_deadline(project):
    known = cases(1)[0] | {"id": "known", "score": 0.5}
    body = SCREEN + resolve(f"past, {FEATURES}", "after 7 days: ")
    set_up(project, body, cases(200), [known, known | {"id": "lacking", "b": ""}]).run()
    told = {
        key: project.cli("explain", key).stdout.splitlines()[-1] for key in ("known", "lacking")
    }
    project.run(8)
    assert told["known"].endswith(f"which would {project.decisions()['known']}.")
    assert told["lacking"].endswith("which would not settle it.")
