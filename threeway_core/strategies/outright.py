"""`accept` and `reject`: settle the item, whatever it is."""

from threeway_core import sql
from threeway_core.strategies.base import Answer, Deferral, Strategy


class _Outright(Strategy):
    def answer(self, deferral: Deferral) -> Answer:
        return Answer(sql.literal(self.keyword))


class Accept(_Outright):
    """The strategy that accepts every item that it is applied to."""

    keyword = "accept"


class Reject(_Outright):
    """The strategy that rejects every item that it is applied to."""

    keyword = "reject"
