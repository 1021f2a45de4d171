"""The population stability index: how far a value's distribution has moved from a baseline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from threeway_core import sql
from threeway_core.sql.database import Database

MISSING_BIN = -1
_DECILES = [tenth / 10 for tenth in range(1, 10)]
_MOST_CATEGORIES = 20


@dataclass(frozen=True)
class StabilityBins:
    """The bins that a baseline sets. They hold items' own values, so they are never stored."""

    tests: tuple[str, ...]  # such as `<= 3`; a value is in the bin of the first that it meets

    @classmethod
    def of(cls, database: Database, baseline: str, value: str) -> "StabilityBins":
        """The bins for `value`, which is SQL over the relation `baseline`.

        Text and truth values have one for each of the commonest, and one for the rest. Others are
        cut at their deciles, and a value that is several deciles gets a bin of its own.
        """
        values = f"(FROM (SELECT {value} AS value FROM {baseline}) WHERE value IS NOT NULL)"
        if database.column_types(values)["value"] in ("VARCHAR", "BOOLEAN"):
            commonest = database.rows(
                f"""SELECT value FROM {values} GROUP BY value
                ORDER BY count(*) DESC, value LIMIT {_MOST_CATEGORIES}"""
            )
            return cls(tuple(f"= {sql.literal(category)}" for (category,) in commonest))
        cuts = database.value(f"SELECT quantile_disc(value, {_DECILES}) FROM {values}") or []
        return cls(
            tuple(
                f"{operator} {sql.literal(cut)}"
                for cut in dict.fromkeys(cuts)
                for operator in (("<", "<=") if cuts.count(cut) > 1 else ("<=",))
            )
        )

    def sql(self, value: str) -> str:
        """SQL for the number of a value's bin. A missing value is in `MISSING_BIN`."""
        bins = [(f"({value}) {test}", str(number)) for number, test in enumerate(self.tests)]
        return sql.case([(f"({value}) IS NULL", str(MISSING_BIN)), *bins], str(len(bins)))

    def counts(self, database: Database, relation: str, value: str) -> dict[int, int]:
        """How many rows of a relation are in each bin that has any."""
        query = f"SELECT {self.sql(value)}, count(*) FROM {relation} GROUP BY 1"
        return dict(database.rows(query))


def stability_index(baseline: Mapping[int, int], current: Mapping[int, int]) -> float | None:
    """The sum over the bins of (p - q) ln(p / q), from counts by bin. None if a side has no rows.

    A bin that is empty on one side counts there as half a row, or as the other side's share if
    that is less.
    """
    before, now = sum(baseline.values()), sum(current.values())
    if not (before and now):
        return None
    terms = []
    for number in {*baseline, *current}:
        p, q = current.get(number, 0) / now, baseline.get(number, 0) / before
        if p or q:
            p, q = p or min(0.5 / now, q), q or min(0.5 / before, p)
            terms.append((p - q) * math.log(p / q))
    return math.fsum(terms)
