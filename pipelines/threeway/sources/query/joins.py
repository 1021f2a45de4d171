"""Stops where the two sides of an equality fail to meet only by how a value is written."""

from collections.abc import Sequence

from threeway.sources.casts import cells
from threeway.sources.parts import Part
from threeway.sources.query.inputs import QueryColumn
from threeway.sources.query.uses import Use
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.values import TIMESTAMP


def refuse_near_misses(sides: tuple[Use, Use], columns: Sequence[QueryColumn]) -> None:
    """Stop at values that an equality would match but for how they are written.

    `columns` are all those that the query reads.
    """
    left, right = (
        [c for c in columns if c.is_text and any(o.column is c.use for o in side.loose_lineage)]
        for side in sides
    )
    if not (left and right) or left == right:
        return
    lineage = [one for side in sides for one in side.loose_lineage]
    exact = "lower({})" if any(one.is_folded for one in lineage) else "{}"
    # The query may have seen to zeros and spaces in a text that it has worked on.
    loose = _loosely("key") if all(one.is_whole for one in lineage) else "lower(key)"
    rows = " UNION ALL ".join(
        f"SELECT {side} AS side, {exact.format(c.alias)} AS key FROM {c.source.table}"
        for side, found in enumerate((left, right))
        for c in found
    )
    # A table in which others look keys up may well list both 7 and 007.
    misses = left[0].source.database.rows(
        f"""WITH keys AS (
            SELECT side, key, {loose} AS loose, count(*) OVER (PARTITION BY key) = 2 AS is_met,
                max(uses) OVER (PARTITION BY side) = 1 AS is_lookup
            FROM (SELECT *, count(*) AS uses FROM ({rows}) WHERE key IS NOT NULL GROUP BY ALL)
        )
        SELECT own.side, own.key, near.key FROM keys own JOIN keys near USING (loose)
        WHERE own.side != near.side AND NOT own.is_met
            AND NOT (near.is_met AND own.is_lookup AND NOT near.is_lookup)
        ORDER BY ALL LIMIT 1"""
    )
    for side, key, near in misses:
        own, other = (right, left) if side else (left, right)
        found = (c.first(f"{exact.format(c.alias)} = {sql.literal(key)}") for c in own)
        place, cell = next(filter(None, found))
        ours, theirs = own[0].spelling, other[0].spelling
        raise DataError(
            f"{place}: {cell!r} equals no `{theirs}` of `{other[0].source.name}`,"
            f" but nearly matches {near!r}",
            "if they are the same, correct one, or compare both by `lower(…)`, `::hugeint`,"
            f" `::double` or `::timestamp`; if not, compare `{ours}::text` with `{theirs}::text`",
        )


def _loosely(key: str) -> str:
    """Columns that are only tested for equality stay text, even if they hold amounts or dates."""
    time = cells.converted(key, "VARCHAR", TIMESTAMP, Part("", "", ()))
    is_date = rf"regexp_matches({key}, '^\d+[-/.]\d+[-/.]\d')"
    amount = rf"regexp_replace({key}, '^(-?\d*\.\d*[1-9])0+$', '\1')"
    return f"coalesce({sql.case([(is_date, f'({time})::VARCHAR')])}, {cells.loose_key(amount)})"
