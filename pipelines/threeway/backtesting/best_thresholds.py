"""The best that cuts on one score could have done, had the outcomes been known: a yardstick."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from threeway_core.sql.database import Database
from threeway_core.thresholds.grid import ThresholdGrid
from threeway_core.values import ACTIONS

_CURVE_STEPS = 20


@dataclass(frozen=True)
class ThresholdResult:
    """What one choice of cuts on a score would have given."""

    defer_share: float
    error_rate: float  # among the committed
    mean_loss: float | None


class _Group(NamedTuple):
    cases: int
    deferred: int
    errors: int
    loss: float


class BestThresholds:
    """The best cuts on one stage's score, chosen with the outcomes known.

    Rules keep their commitments. Cases with no score are deferred, where anything may be.
    """

    def __init__(self, database: Database, judged: str, stage: int, losses: Sequence[str]) -> None:
        """`losses` has SQL for what accept, reject and defer cost. With none, errors count."""
        self._is_priced = bool(losses)
        prices = losses or ["(NOT good)::DOUBLE", "good::DOUBLE", "0e0"]
        rows = f"""(SELECT score_{stage} AS score, ruled_{stage} AS ruled, good,
            {prices[0]} AS accept, {prices[1]} AS reject, {prices[2]} AS defer FROM {judged})
            WHERE accept + reject + defer IS NOT NULL"""

        def arrays(columns: str, where: str) -> list[Any]:
            query = f"SELECT {columns} FROM {rows} AND {where} ORDER BY ALL"
            return list(database.connection.execute(query).fetchnumpy().values())

        score, good, *amounts = arrays("score, good, accept, reject, defer", "score IS NOT NULL")
        self._grid = ThresholdGrid.of(score, good, amounts)

        def given(action: str, ruled: str) -> _Group:
            good, loss = arrays(f"good, {action}", f"score IS NULL AND ruled {ruled}")
            if action == "defer":
                return _Group(len(good), len(good), 0, float(loss.sum()))
            return _Group(
                len(good), 0, int((good != (action == "accept")).sum()), float(loss.sum())
            )

        self._ruled = [given(action, f"= '{action}'") for action in ("accept", "reject")]
        self._unscored = {action: given(action, "IS NULL") for action in ACTIONS}

    def two_way(self) -> tuple[float | None, ThresholdResult]:
        """The lowest score that the best single cut accepts, and what comes of it."""
        grid = self._grid
        low, high = grid.best(grid.losses, among=grid.deferred(grid.cases) == 0)
        forced = min(self._unscored["reject"], self._unscored["accept"], key=lambda one: one.loss)
        return grid.cuts(low, high)["accept"], self._result(low, high, forced)

    def curve(self) -> list[ThresholdResult]:
        """The best pair of cuts for each share deferred."""
        grid = self._grid
        losses, lows = grid.losses, np.arange(grid.rungs + 1)
        found = {}
        for step in range(_CURVE_STEPS):
            ends = grid.cases + step * grid.size // _CURVE_STEPS
            highs = np.searchsorted(grid.cases, ends, "right") - 1
            low = int(np.where(ends <= grid.size, losses[lows, highs], np.inf).argmin())
            result = self._result(low, int(highs[low]), self._unscored["defer"])
            found[result.defer_share] = result
        return [found[share] for share in sorted(found)]

    def _result(self, low: int, high: int, unscored: _Group) -> ThresholdResult:
        grid = self._grid
        deferred = int(grid.cases[high] - grid.cases[low])
        scored = _Group(
            grid.size, deferred, int(grid.errors[low, high]), float(grid.losses[low, high])
        )
        total = _Group(*map(sum, zip(scored, unscored, *self._ruled, strict=True)))
        return ThresholdResult(
            total.deferred / total.cases,
            total.errors / max(total.cases - total.deferred, 1),
            total.loss / total.cases if self._is_priced else None,
        )
