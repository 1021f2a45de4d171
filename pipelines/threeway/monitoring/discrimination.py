"""How well a score puts good items above bad ones: the Gini coefficient."""

from dataclasses import dataclass

from threeway.monitoring.estimates import Estimate, Extremes, gini_estimate
from threeway_core.sql.database import Database


@dataclass(frozen=True)
class GiniCoefficient:
    """Twice the area under the ROC curve, less one. Ties count as half."""

    items: int  # that have a score
    good: int
    bad: int
    among_known: Estimate | None  # None without both a good and a bad one
    bounds: Extremes | None  # among all the items; None where they cannot be of both kinds


def measure_gini(database: Database, rows: str, merit: str) -> dict[int, GiniCoefficient]:
    """By `cohort`, the Gini of the score `merit` against `good`, in a relation that has those.

    The area depends only on the number of good items and the sum of their ranks. So with any
    number of the unknown being good, it is highest where they are the top ones, and lowest where
    they are the bottom ones. The bounds try each number.
    """
    ties = database.temp_table(
        f"""SELECT cohort, goods, bads, unknowns,
            sum(goods + bads + unknowns) OVER upwards - (goods + bads + unknowns - 1) / 2 AS rank,
            sum(bads) OVER upwards - bads / 2 AS bads_below
        FROM (SELECT cohort, {merit} AS merit, count(*) FILTER (good) AS goods,
                count(*) FILTER (NOT good) AS bads, count(*) FILTER (good IS NULL) AS unknowns
            FROM {rows} WHERE {merit} IS NOT NULL GROUP BY ALL)
        WINDOW upwards AS (PARTITION BY cohort ORDER BY merit ROWS UNBOUNDED PRECEDING)"""
    )
    totals = database.temp_table(
        f"""SELECT cohort, sum(goods)::BIGINT AS good, sum(bads)::BIGINT AS bad,
            sum(unknowns)::BIGINT AS unknown, fsum(goods * bads_below) AS wins,
            fsum(goods * rank) AS good_ranks, fsum(unknowns * rank) AS unknown_ranks
        FROM {ties} GROUP BY cohort"""
    )
    splits = f"""SELECT cohort, count(*) OVER upwards AS lowest, sum(rank) OVER upwards AS ranks
        FROM (SELECT cohort, rank, unnest(range(unknowns)) FROM {ties} WHERE unknowns > 0)
        WINDOW upwards AS (PARTITION BY cohort ORDER BY rank ROWS UNBOUNDED PRECEDING)
        UNION ALL SELECT cohort, 0, 0 FROM {totals}"""
    least = _area("lowest", "ranks")
    most = _area("unknown - lowest", "unknown_ranks - ranks")
    return {
        cohort: GiniCoefficient(
            good + bad + unknown,
            good,
            bad,
            gini_estimate(wins / (good * bad), good, bad) if good and bad else None,
            None if low is None else Extremes(2 * low - 1, 2 * high - 1),
        )
        for cohort, good, bad, unknown, wins, low, high in database.rows(
            f"""SELECT cohort, good, bad, unknown, wins, min({least}), max({most})
            FROM ({splits}) JOIN {totals} USING (cohort) GROUP BY ALL"""
        )
    }


def _area(count: str, ranks: str) -> str:
    """SQL for the area, should `count` unknown items whose ranks add up to `ranks` be good."""
    goods, bads = f"(good + {count})::DOUBLE", f"(bad + unknown - ({count}))::DOUBLE"
    return f"(good_ranks + {ranks} - {goods} * ({goods} + 1) / 2) / nullif({goods} * {bads}, 0)"
