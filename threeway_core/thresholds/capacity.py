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
    keyword = "capacity"
    positional = ("history", "losses")

    losses: LossesName
    defer_share: Annotated[
        float, Field(ge=0, le=1, description="the most that may be deferred, such as 0.1 for 10%")
    ]

    def cells(self, losses: Mapping[str, LossTable]) -> list[Node]:
        return losses[self.losses].cells()

    def choose(self, ladder: "ThresholdGrid") -> Model:
        deferred, losses = ladder.deferred(ladder.cases), ladder.losses
        room = self.defer_share * ladder.size
        low, high = ladder.best(losses, deferred, among=deferred <= room + slack(room))
        how = (
            f"the least mean loss, {losses[low, high] / ladder.size:.4g}, with at most"
            f" {100 * self.defer_share:g}% deferred; {ladder.record(low, high)}"
        )
        return ladder.cuts(low, high, meeting=True) | {"how": how}
