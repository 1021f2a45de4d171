"""Grows boosted trees with LightGBM, stops them on cases held out, and calibrates them there."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from scipy.special import expit

from threeway_core.learning.encoding import Encoded
from threeway_core.learning.ensembles.lightgbm_text import read_trees
from threeway_core.learning.ensembles.nodes import scale
from threeway_core.model.kinds import Model

FOLDS = 5
MANY_CASES = 20_000  # from here on, one fold is enough to stop on
PATIENCE = 30
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "min_data_in_leaf": 10,
    "lambda_l2": 3,
    "feature_fraction_bynode": 0.4,
    "min_data_per_group": 20,
    "verbosity": -1,
    "seed": 0,
    # Each histogram is then summed by one thread, in the order of the cases.
    "deterministic": True,
    "force_col_wise": True,
    "is_enable_sparse": False,
    "enable_bundle": False,
}
_TRUST = 10  # in the trees' own scale, so that a few held-out cases cannot bend it far


def fit_boosted(cases: Encoded, directions: Sequence[int], trees: int, leaves: int) -> Model:
    """At most `trees` trees, whose values add up with `base` to the log-odds of good."""
    categories = [np.where(codes < 0, np.nan, codes) for codes in cases.codes]
    matrix = np.column_stack([cases.numbers, *categories]) if categories else cases.numbers
    good, weights = cases.good, cases.relative_weights()
    parameters = PARAMETERS | {"num_leaves": leaves}
    if any(directions):
        parameters["monotone_constraints"] = [*directions, *[0] * len(categories)]
    data = lightgbm.Dataset(
        matrix,
        good,
        weight=None if cases.weights is None else weights,
        categorical_feature=list(range(len(directions), matrix.shape[1])),
        params=parameters | {"feature_pre_filter": False},
    )
    dealt = np.argsort(np.argsort(good, kind="stable")) % FOLDS  # with like shares of good
    folds = [
        (np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold))
        for fold in range(1 if len(good) >= MANY_CASES else FOLDS)
    ]
    stopping = lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=1e-5)
    trial: Any = lightgbm.cv(
        parameters, data, trees, folds, callbacks=[stopping], return_cvbooster=True
    )
    rounds, boosters = len(trial["valid binary_logloss-mean"]), trial["cvbooster"].boosters
    held_out = np.concatenate([rows for _, rows in folds])
    odds = np.concatenate(
        [
            booster.predict(matrix[rows], num_iteration=rounds, raw_score=True)
            for booster, (_, rows) in zip(boosters, folds, strict=True)
        ]
    )
    slope, base = _calibration(odds, good[held_out], weights[held_out])
    final = boosters[0] if len(folds) == 1 else lightgbm.train(parameters, data, rounds)
    grown = read_trees(final.model_to_string(num_iteration=rounds)).trees
    scale(grown, slope)
    return {"base": base, "trees": grown, "levels": [*[None] * len(directions), *cases.levels]}


def _calibration(odds: Any, good: Any, weights: Any) -> tuple[float, float]:
    """Platt's slope and intercept. The slope is positive, so the order of the scores is kept."""
    from scipy.optimize import minimize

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
