"""The default guards of columns: a number in another unit, and a column that has come empty."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from threeway.guards.arrivals import ENOUGH_ROWS, SourceArrivals, row_total
from threeway.guards.results import CheckFigure, RunCheck
from threeway.sources.rows import Field
from threeway_core.sql.database import Database
from threeway_core.values import NUMBER

_MEDIAN_FACTOR = 20
_TYPICAL_FACTOR = 5
_ENOUGH_NUMBERS = ENOUGH_ROWS // 2
_NEARLY = 0.05


@dataclass(frozen=True)
class _Profile:
    """One column over some rows. Numbers go by their size, as a median near zero is all noise."""

    rows: int
    filled: int
    median: float | None
    mean_log: float | None  # of those that are not zero


def column_guards(
    database: Database, source: SourceArrivals, fields: Sequence[Field], stopped_by: Collection[str]
) -> list[RunCheck]:
    """The guards of these fields that the run's rows of a source trip.

    `stopped_by` has the rules that stopped the last attempt. Each file must meet those by itself,
    or a bad one would pass once enough good ones had come after it.
    """
    if not fields or row_total(source.now) < ENOUGH_ROWS:
        return []
    ordinary, _ = source.baselines
    if row_total(ordinary) < ENOUGH_ROWS:
        return []
    # A glance clears an ordinary day. Only what it does not clear is measured on every row.
    sides = (ordinary, source.now)
    glances = (_profiles(database, source, source.stretches(side), fields) for side in sides)
    doubtful = [
        field
        for field, before, now in zip(fields, *glances, strict=True)
        if min(before.rows, now.rows) < ENOUGH_ROWS or any(g(field, before, now) for g in _GUARDS)
    ]
    found = list(_tripped(database, source, doubtful, [source.rows(source.now)]))
    if suspects := [f for f in fields if any(f"`{f.label}`" in rule for rule in stopped_by)]:
        in_files = _tripped(database, source, suspects, source.files())
        found += [check for check in in_files if check.rule in stopped_by]
    return list({check.rule: check for check in found}.values())


def _tripped(
    database: Database, source: SourceArrivals, fields: Sequence[Field], parts: Sequence[str]
) -> Iterator[RunCheck]:
    """The guards that each of `parts`, a relation of the run's rows, trips."""
    if not fields:
        return
    ordinary, forced = source.baselines
    earlier = [_profiles(database, source, source.rows(a), fields) for a in (ordinary, *forced)]
    for rows in parts:
        profiles = _profiles(database, source, rows, fields)
        for field, now, before, *excuses in zip(fields, profiles, *earlier, strict=True):
            is_excused = any(_is_like(excuse, now) for excuse in excuses)
            if min(before.rows, now.rows) >= ENOUGH_ROWS and not is_excused:
                yield from filter(None, (guard(field, before, now) for guard in _GUARDS))


def _profiles(
    database: Database, source: SourceArrivals, rows: str, fields: Sequence[Field]
) -> list[_Profile]:
    def figures(field: Field) -> str:
        size = f"abs({field.sql})" if field.type == NUMBER else "NULL::DOUBLE"
        return f"""[count_if({source.was_read(field)}), count({field.sql}), median({size}),
            favg(ln(nullif({size}, 0)))]"""

    [found] = database.rows(f"SELECT {', '.join(map(figures, fields))} FROM {rows}")
    return [_Profile(int(count or 0), int(filled), *rest) for count, filled, *rest in found]


def _moved(field: Field, before: _Profile, now: _Profile) -> RunCheck | None:
    if min(before.filled, now.filled) < _ENOUGH_NUMBERS or not (before.median and now.median):
        return None
    low, high = sorted((before, now), key=lambda profile: profile.median or 0)
    factor = round(max(before.median, now.median) / min(before.median, now.median), 9)
    # The median alone may hop between two clusters of values, while the column stays as it was.
    typical = round((high.mean_log or 0) - (low.mean_log or 0), 9)
    if factor < _MEDIAN_FACTOR or typical < math.log(_TYPICAL_FACTOR):
        return None
    figures = (
        CheckFigure("the median before", before.median, is_private=True),
        CheckFigure("the median now", now.median, is_private=True),
        CheckFigure("the factor", float(f"{factor:.3g}")),
    )
    rule = f"the median of `{field.label}` must not move {_MEDIAN_FACTOR}-fold"
    return RunCheck(rule, "failed", figures)


def _emptied(field: Field, before: _Profile, now: _Profile) -> RunCheck | None:
    if before.filled < (1 - _NEARLY) * before.rows or not _is_empty(now):
        return None
    figures = (
        CheckFigure("the share filled before", before.filled / before.rows),
        CheckFigure("the share filled now", now.filled / now.rows),
    )
    rule = f"`{field.label}` must stay more than {_NEARLY:.0%} filled"
    return RunCheck(rule, "failed", figures)


_GUARDS: Sequence[Callable[[Field, _Profile, _Profile], RunCheck | None]] = (_moved, _emptied)


def _is_empty(profile: _Profile) -> bool:
    return profile.rows > 0 and profile.filled <= _NEARLY * profile.rows


def _is_like(forced: _Profile, now: _Profile) -> bool:
    """Whether a day that was forced had the column much as it is now."""
    if _is_empty(now):
        return _is_empty(forced)
    medians = forced.median or 0, now.median or 0
    return max(medians) < _MEDIAN_FACTOR * min(medians)
