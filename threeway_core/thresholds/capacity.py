"""`capacity`: the least loss, where only so many items can be deferred."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from threeway_core.model.expressions import Node
from threeway_core.model.kinds import LossesName, Model
from threeway_core.model.losses import LossTable
from threeway_core.rounding import slack
from threeway_core.thresholds.learned import LearnedThresholds

if TYPE_CHECKING:
    from threeway_core.thresholds.grid import ThresholdGrid


class Capacity(LearnedThresholds):
    """The thresholds with the least loss among those that defer at most `defer_share`."""

    keyword = "capacity"
    positional = ("history", "losses")

    losses: LossesName
    defer_share: Annotated[
        float, Field(ge=0, le=1, description="the most that may be deferred, such as 0.1 for 10%")
    ]

    def cells(self, losses: Mapping[str, LossTable]) -> list[Node]:
        return losses[self.losses].cells()

    def choose(self, grid: "ThresholdGrid") -> Model:
        deferred, losses = grid.deferred(grid.cases), grid.losses
        room = self.defer_share * grid.size
        low, high = grid.best(losses, deferred, among=deferred <= room + slack(room))
        how = (
            f"the least mean loss, {losses[low, high] / grid.size:.4g}, with at most"
            f" {100 * self.defer_share:g}% deferred; {grid.record(low, high)}"
        )
        return grid.cuts(low, high, meeting=True) | {"how": how}
