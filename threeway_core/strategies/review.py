"""`review`: ask a person. It settles nothing, so later deadlines still apply."""

from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from threeway_core.model.expressions import Attribute
from threeway_core.model.kinds import Added, Attributes, Reads
from threeway_core.strategies.base import Answer, Deferral, Strategy
from threeway_core.values import NUMBER

_Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Review(Strategy):
    """The strategy that queues an item for a person, by `priority` and with values to `show`.

    It takes `approvals` different people to agree, who are offered `reasons` to choose from.
    """

    keyword = "review"
    settles = False

    priority: Annotated[Attribute | None, Reads(NUMBER)] = None
    show: Attributes = ()
    approvals: Annotated[int, Added(), Field(ge=1, le=10, description="such as 2")] = 1
    reasons: Annotated[
        tuple[_Reason, ...], Added(), Field(description='such as ["Income verified"]')
    ] = ()

    @field_validator("approvals", mode="before")
    @classmethod
    def _is_no_truth(cls, given: object) -> object:
        if isinstance(given, bool):  # `true` would pass for 1
            raise ValueError("it should be a number of people")
        return given

    def answer(self, deferral: Deferral) -> Answer:
        return Answer("NULL::VARCHAR")
