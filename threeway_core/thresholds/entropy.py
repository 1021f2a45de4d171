"""`entropy` (Deng and Yao): the regions that leave the least uncertainty about the outcome."""

from typing import TYPE_CHECKING

from threeway_core.model.kinds import Model
from threeway_core.rounding import slack
from threeway_core.thresholds.learned import LearnedThresholds

if TYPE_CHECKING:
    from threeway_core.thresholds.grid import Array, ThresholdGrid


class Entropy(LearnedThresholds):
    keyword = "entropy"

    @property
    def marks(self) -> list[float]:
        return [0.5 - slack(0.5)]

    def choose(self, ladder: "ThresholdGrid") -> Model:
        import numpy as np

        regions = ladder.accepted, ladder.rejected, ladder.deferred
        accepted, rejected, deferred = (_bits(of(ladder.good), of(ladder.bad)) for of in regions)
        bits = (accepted + rejected + deferred) / ladder.size
        cut, middle = np.arange(ladder.rungs + 1), ladder.cut_below(*self.marks)
        low, high = ladder.best(
            bits,
            ladder.deferred(ladder.cases),
            among=(cut[:, None] <= middle) & (cut[None, :] >= middle),
        )
        before, after = bits[0, ladder.rungs], bits[low, high]
        gain = f"uncertainty falls from {before:.3f} to {after:.3f} bits"
        return ladder.cuts(low, high) | {"how": f"{gain}; {ladder.record(low, high)}"}


def _bits(good: "Array", bad: "Array") -> "Array":
    """A region's entropy, times its size."""
    import numpy as np

    def n_log_n(count: "Array") -> "Array":
        product: Array = count * np.log2(np.maximum(count, 1))
        return product

    bits: Array = n_log_n(good + bad) - n_log_n(good) - n_log_n(bad)
    return bits
