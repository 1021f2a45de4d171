"""`review`: ask a person. It settles nothing, so later deadlines still apply."""

from typing import Annotated

from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Attributes, Reads
from threeway_core.strategies.base import Answer, Deferral, Strategy
from threeway_core.values import NUMBER


class Review(Strategy):
    """The strategy that queues an item for a person, by `priority` and with values to `show`."""

    keyword = "review"
    settles = False

    priority: Annotated[Attribute | None, Reads(NUMBER)] = None
    show: Attributes = ()

    def answer(self, deferral: Deferral) -> Answer:
        return Answer("NULL::VARCHAR")
