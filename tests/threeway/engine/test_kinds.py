"""What every evaluator, threshold method and strategy owes. A new kind needs a line in USES."""

import lightgbm
import pytest

import threeway
from tests.support import Project
from tests.threeway.training.histories import COSTS, cases, column, goods, set_up, stage
from threeway_core.evaluators import EVALUATORS
from threeway_core.strategies import STRATEGIES
from threeway_core.thresholds import THRESHOLDS

CUTS = "accept >= 0.7\n reject <= 0.3"
SCORE = "chance of good score"
BANDS = "band(score, [0.1, 0.3, 0.7, 0.9]), band(b, [0])"


def evaluating(call):
    return stage(call, CUTS)


def cutting(call):
    return stage(SCORE, f"thresholds from {call}")


def resolving(call):
    return stage(SCORE, CUTS) + f'resolve {{\n when reason = "boundary": {call}\n}}\n'


USES = {
    "rough": evaluating(f"rough(past, on: [{BANDS}], min_support: 2)"),
    "rules": evaluating("rules(past, on: [round(score, 1), round(b, 0)], min_support: 2)"),
    "tolerance": evaluating("tolerance(past, on: [score], within: {score: 0.1}, min_support: 2)"),
    "dominance": evaluating("dominance(past, gain: [score], cost: [b], min_support: 2)"),
    "interval": evaluating("interval(past, on: [score, b], min_support: 2)"),
    "logistic": evaluating("logistic(past, numbers: [score, b])"),
    "scorecard": evaluating("scorecard(past, numbers: [score, b])"),
    "boosted": evaluating("boosted(past, numbers: [score, b])"),
    "model": evaluating('chance of good model("risk.txt")'),
    "guarantee": cutting("guarantee(past, accept_error: 0.25, reject_error: 0.25)"),
    "entropy": cutting("entropy(past)"),
    "game": cutting("game(past)"),
    "capacity": cutting("capacity(past, costs, defer_share: 0.2)"),
    "lookahead": cutting("lookahead(past, costs)")
    + 'evidence more = file("items.csv") key id costs 0.1\n'
    + stage("logistic(past, numbers: [score, more.d])", CUTS).replace("card", "later"),
    "accept": resolving("accept"),
    "reject": resolving("reject"),
    "min_cost": resolving("min_cost(card, costs)"),
    "pca_tree": resolving("pca_tree(past, numbers: [score, b])"),
    "review": resolving("review(priority: b)"),
}


@pytest.mark.parametrize("kind", [*EVALUATORS, *THRESHOLDS, *STRATEGIES])
def test_a_kind_decides_each_item_once_whatever_the_order_and_replays(kind, tmp_path):
    past, items = cases(400), cases(60, seed=1)
    items.append(items[0] | {"id": "unknown", "score": "", "b": ""})
    results = []
    for step in (1, -1):
        project = Project(tmp_path / str(step))
        set_up(project, COSTS + USES[kind], past[::step], items[::step])
        if kind == "model":
            data = lightgbm.Dataset(
                column(past, "score", "b"), goods(past), feature_name=["score", "b"]
            )
            options = {"objective": "binary", "num_threads": 1, "verbosity": -1}
            lightgbm.train(options, data, 20).save_model(project.folder / "risk.txt")
        project.run()
        assert project.query("SELECT count(*) FROM decision_log") == [(len(items),)]
        results.append(project.decisions("decision, decided_by, reason, round(score, 6)"))

    assert results[0] == results[1]
    assert results[0]["unknown"][0] == "defer"
    assert {"accept", "reject"} <= {decision for decision, *_ in results[0].values()}
    assert threeway.diff(project.spec).changes == []
    assert threeway.explain(project.spec, "1-0").events[-1].decision == results[0]["1-0"][0]
    assert project.cli("report", "--out", project.folder / "report.html").exit_code == 0
    (project.folder / "past.csv").unlink()
    project.assert_sound()
