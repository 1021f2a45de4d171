"""Grows boosted trees with LightGBM, stops them on cases held out, and calibrates them there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from threeway_core.learning.encoding import Encoded
from threeway_core.learning.ensembles.lightgbm_text import read_trees
from threeway_core.learning.ensembles.nodes import scale
from threeway_core.model.kinds import Model

COMMON = {
    "objective": "binary",
    "min_data_per_group": 20,
    "feature_pre_filter": False,
    "verbosity": -1,
    "seed": 0,
    # Each histogram is then summed by one thread, in the order of the cases.
    "deterministic": True,
    "force_col_wise": True,
    "is_enable_sparse": False,
    "enable_bundle": False,
}
# Small, damped trees suit noisy outcomes. Where they keep finding more, larger ones are tried.
CAUTIOUS = {
    "num_leaves": 12,
    "learning_rate": 0.06,
    "min_data_in_leaf": 10,
    "lambda_l2": 3,
    "feature_fraction_bynode": 0.4,
}
BOLD = {
    "num_leaves": 31,
    "learning_rate": 0.08,
    "min_data_in_leaf": 20,
    "max_delta_step": 5,
    "feature_fraction_bynode": 0.5,
}
PATIENCE = 30
_MOST_CAUTIOUS_TREES = 200
_PLENTY = 100_000  # cases, which is enough for bold trees without a trial
_FOLDS = 5
_ENOUGH_TO_SPARE = 3000  # of the rarer class: a tenth of them is enough to stop on
_TRUST = 10  # in the trees' own scale, so that a few held-out cases cannot bend it far


@dataclass(frozen=True)
class _Trial:
    parameters: dict[str, Any]
    rounds: int
    loss: float
    boosters: list[lightgbm.Booster]  # one for each fold


def fit_boosted(cases: Encoded, directions: Sequence[int], trees: int, leaves: int | None) -> Model:
    """At most `trees` trees, whose values add up with `base` to the log-odds of good."""
    categories = [np.where(codes < 0, np.nan, codes) for codes in cases.codes]
    matrix = np.column_stack([cases.numbers, *categories]) if categories else cases.numbers
    good, weights, folds = cases.good, cases.relative_weights(), _folds(cases.good)
    # On few cases threads gain nothing, and on a busy machine they spin against each other.
    threads = 1 if len(good) < _PLENTY else 0
    given: dict[str, Any] = {"num_threads": threads} | ({"num_leaves": leaves} if leaves else {})
    if any(directions):
        given["monotone_constraints"] = [*directions, *[0] * len(categories)]
    data = lightgbm.Dataset(
        matrix,
        good,
        weight=None if cases.weights is None else weights,
        categorical_feature=list(range(len(directions), matrix.shape[1])),
        params=COMMON | given,
    )
    trials = []
    if len(good) < _PLENTY:
        trials.append(_tried(CAUTIOUS | given, data, folds, min(trees, _MOST_CAUTIOUS_TREES)))
    if not trials or trials[0].rounds > min(trees, _MOST_CAUTIOUS_TREES) - PATIENCE:
        trials.append(_tried(BOLD | given, data, folds, trees))
    best = min(trials, key=lambda trial: trial.loss)
    held_out = np.concatenate([rows for _, rows in folds])
    odds = [
        booster.predict(
            matrix[rows], num_iteration=best.rounds, raw_score=True, num_threads=threads
        )
        for booster, (_, rows) in zip(best.boosters, folds, strict=True)
    ]
    slope, base = _calibration(np.concatenate(odds), good[held_out], weights[held_out])
    final = lightgbm.train(best.parameters, data, best.rounds) if folds[1:] else best.boosters[0]
    grown = read_trees(final.model_to_string(num_iteration=best.rounds)).trees
    scale(grown, slope)
    return {"base": base, "trees": grown, "levels": [*[None] * len(directions), *cases.levels]}


def _folds(good: Any) -> list[tuple[Any, Any]]:
    """The cases to learn from and to hold out, with like shares of good ones."""
    is_large = min(good.sum(), (~good).sum()) >= _ENOUGH_TO_SPARE
    dealt = np.argsort(np.argsort(good, kind="stable")) % (10 if is_large else _FOLDS)
    return [
        (np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold))
        for fold in range(1 if is_large else _FOLDS)
    ]


def _tried(style: dict[str, Any], data: lightgbm.Dataset, folds: Any, trees: int) -> _Trial:
    parameters = COMMON | style
    stopping = lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=1e-6)
    found: Any = lightgbm.cv(
        parameters, data, trees, folds, callbacks=[stopping], return_cvbooster=True
    )
    losses = found["valid binary_logloss-mean"]
    return _Trial(parameters, len(losses), round(losses[-1], 9), found["cvbooster"].boosters)


def _calibration(odds: Any, good: Any, weights: Any) -> tuple[float, float]:
    """Platt's slope and intercept. The slope is positive, so the order of the scores is kept."""
    centre = odds.mean()

    def loss(change: Any) -> tuple[float, Any]:
        stretched = np.exp(change[0]) * (odds - centre)
        moved = centre + stretched + change[1]
        errors = weights * (expit(moved) - good)
        deviance = (weights * np.logaddexp(0, np.where(good, -moved, moved))).sum()
        slopes = np.array([(errors * stretched).sum(), errors.sum()])
        return deviance + _TRUST * (change**2).sum() / 2, slopes + _TRUST * change

    stretch, shift = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x
    slope = round(float(np.exp(stretch)), 6)
    return slope, round(float(shift + centre * (1 - slope)), 6)
