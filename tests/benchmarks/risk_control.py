"""`guarantee` beside MAPIE's risk control, over simulated histories whose true risks are known.

Usage: python -m tests.benchmarks.risk_control, with `mapie` installed. It holds no timing.
"""

import warnings

import numpy as np
from scipy.stats import beta

from threeway_core.thresholds.grid import ThresholdGrid
from threeway_core.thresholds.guarantee import Guarantee

LIMIT, CONFIDENCE, HISTORIES = 0.1, 0.9, 200
A, B = 0.6, 0.4  # scores follow this beta distribution, and each is the case's true chance of good


def history(size, seed):
    draw = np.random.default_rng(seed)
    scores = draw.beta(A, B, size)
    return scores, draw.random(size) < scores


def ours(scores, good):
    kind = Guarantee(history="h", accept_error=LIMIT, reject_error=LIMIT, confidence=CONFIDENCE)
    model = kind.choose(ThresholdGrid.of(scores, good))
    return model["accept"], model["reject"]


def mapie(scores, good):
    """Precision on each side, with the confidence shared as `guarantee` shares it."""
    from mapie.risk_control import BinaryClassificationController

    def cut(chances, labels):
        controller = BinaryClassificationController(
            lambda column: np.hstack([1 - column, column]),
            "precision",
            target_level=1 - LIMIT,
            confidence_level=(1 + CONFIDENCE) / 2,
        )
        with warnings.catch_warnings(action="ignore"):  # that no cut qualifies
            controller.calibrate(chances[:, None], labels.astype(int))
        return min(controller.valid_predict_params, default=None)

    against = cut(1 - scores, ~good)
    return cut(scores, good), None if against is None else 1 - against


def truth(accept, reject):
    """Whether the cuts break a limit in the population, and the share of it that they commit."""
    mean = A / (A + B)
    accepted = rejected = bad_accepted = good_rejected = 0
    if accept is not None:
        accepted, bad_accepted = beta.sf(accept, A, B), (1 - mean) * beta.sf(accept, A, B + 1)
    if reject is not None:
        rejected, good_rejected = beta.cdf(reject, A, B), mean * beta.cdf(reject, A + 1, B)
    return bad_accepted > LIMIT * accepted or good_rejected > LIMIT * rejected, accepted + rejected


def simulate(method, size, histories=HISTORIES):
    """The share of histories in which a limit is broken, and the mean share committed."""
    return np.mean([truth(*method(*history(size, seed))) for seed in range(histories)], axis=0)


def main():
    print("| Cases | `guarantee` breaks | `guarantee` commits | MAPIE breaks | MAPIE commits |")
    print("|--:|--:|--:|--:|--:|")
    for size in (300, 1000, 10_000):
        shares = [*simulate(ours, size), *simulate(mapie, size)]
        print(f"| {size:,} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
