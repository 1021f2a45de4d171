"""`entropy` (Deng and Yao): the regions that leave the least uncertainty about the outcome."""

from typing import TYPE_CHECKING

from threeway_core.model.kinds import Model
from threeway_core.rounding import slack
from threeway_core.thresholds.learned import LearnedThresholds

if TYPE_CHECKING:
    from threeway_core.thresholds.grid import Array, ThresholdGrid


class Entropy(LearnedThresholds):
    """The thresholds whose three regions have the least conditional entropy of the outcome."""

    keyword = "entropy"

    @property
    def marks(self) -> list[float]:
        return [0.5 - slack(0.5)]

    def choose(self, grid: "ThresholdGrid") -> Model:
        import numpy as np

        regions = grid.accepted, grid.rejected, grid.deferred
        accepted, rejected, deferred = (_bits(of(grid.good), of(grid.bad)) for of in regions)
        bits = (accepted + rejected + deferred) / grid.size
        cut, middle = np.arange(grid.rungs + 1), grid.cut_below(*self.marks)
        low, high = grid.best(
            bits,
            grid.deferred(grid.cases),
            among=(cut[:, None] <= middle) & (cut[None, :] >= middle),
        )
        before, after = bits[0, grid.rungs], bits[low, high]
        gain = f"uncertainty falls from {before:.3f} to {after:.3f} bits"
        return grid.cuts(low, high) | {"how": f"{gain}; {grid.record(low, high)}"}


def _bits(good: "Array", bad: "Array") -> "Array":
    """A region's entropy, times its size."""
    import numpy as np

    def n_log_n(count: "Array") -> "Array":
        product: Array = count * np.log2(np.maximum(count, 1))
        return product

    bits: Array = n_log_n(good + bad) - n_log_n(good) - n_log_n(bad)
    return bits
