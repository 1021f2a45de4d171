"""The best that cuts on one score could have done, had the outcomes been known: a yardstick."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pipelines.backtesting.judging import LOSSES
from threeway_core.database import Database
from threeway_core.thresholds.ladder import Ladder

_CURVE_STEPS = 20


@dataclass(frozen=True)
class Result:
    defer_share: float
    error_rate: float  # among the committed
    mean_loss: float | None


class Hindsight:
    """Rules keep their commitments. Cases with no score all get the one better answer."""

    def __init__(self, database: Database, judged: str, stage: int, is_priced: bool) -> None:
        """Without prices, the best cut is the one with the fewest errors."""
        self._is_priced = is_priced
        prices = LOSSES if is_priced else ["(NOT good)::DOUBLE", "good::DOUBLE", "0e0"]
        rows = f"""(SELECT score_{stage} AS score, ruled_{stage} AS ruled, good,
            {prices[0]} AS accept, {prices[1]} AS reject, {prices[2]} AS defer FROM {judged})
            WHERE accept + reject + defer IS NOT NULL"""

        def arrays(columns: str, where: str) -> list[Any]:
            query = f"SELECT {columns} FROM {rows} AND {where} ORDER BY ALL"
            return list(database.connection.execute(query).fetchnumpy().values())

        score, good, *amounts = arrays("score, good, accept, reject, defer", "score IS NOT NULL")
        self._ladder = Ladder.of(score, good, amounts)
        self._cases, self._errors, self._loss = len(score), 0, 0.0
        for ruled in ("= 'accept'", "= 'reject'", "IS NULL"):
            good, accept, reject = arrays(
                "good, accept, reject", f"score IS NULL AND ruled {ruled}"
            )
            accepts = accept.sum() < reject.sum() if ruled == "IS NULL" else "accept" in ruled
            self._cases += len(good)
            self._errors += int((good != accepts).sum())
            self._loss += float((accept if accepts else reject).sum())

    def two_way(self) -> tuple[float | None, Result]:
        """The lowest score that the best single cut accepts, and what comes of it."""
        ladder = self._ladder
        low, high = ladder.best(ladder.losses, among=ladder.deferred(ladder.cases) == 0)
        return ladder.cuts(low, high)["accept"], self._result(low, high)

    def curve(self) -> list[Result]:
        """The best pair of cuts for each share deferred."""
        ladder = self._ladder
        losses, lows = ladder.losses, np.arange(ladder.rungs + 1)
        found = {}
        for step in range(_CURVE_STEPS):
            ends = ladder.cases + step * ladder.size // _CURVE_STEPS
            highs = np.searchsorted(ladder.cases, ends, "right") - 1
            low = int(np.where(ends <= ladder.size, losses[lows, highs], np.inf).argmin())
            result = self._result(low, int(highs[low]))
            found[result.defer_share] = result
        return [found[share] for share in sorted(found)]

    def _result(self, low: int, high: int) -> Result:
        ladder = self._ladder
        deferred = int(ladder.cases[high] - ladder.cases[low])
        errors = self._errors + int(ladder.errors[low, high])
        loss = (self._loss + float(ladder.losses[low, high])) / self._cases
        return Result(
            deferred / self._cases,
            errors / max(self._cases - deferred, 1),
            loss if self._is_priced else None,
        )
