"""Cron lines, which mean what they do to cronsim, in a form that Prefect reads the same way.

Prefect takes `9-9` for every hour and `1-7 * */7` for either of two conditions, has no `LW`, and
skips 1 March where a list of days has 1 and 31. So a line is split into some that are too plain to
misread, in each of which the day and the weekday must both match.
"""

from calendar import monthrange
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import groupby

from cronsim import CronSim, CronSimError

from threeway_core.errors import ThreewayError

_LEAP_YEAR = 2000
_DAYS, _MONTHS, _WEEKDAYS = range(1, 32), range(1, 13), range(7)
_WORKDAYS, _FRIDAY = {1, 2, 3, 4, 5}, 5


def plain_lines(line: str) -> list[str]:
    """Lines that between them have the times of `line`. Raises `ThreewayError` for a bad one."""
    cron = _parsed(line)
    weekdays = {day % 7 for day in cron.weekdays if isinstance(day, int)}
    counted = sorted({(day[0] % 7, day[1]) for day in cron.weekdays if isinstance(day, tuple)})
    if cron.day_and and counted and not cron.days.issuperset(_DAYS):
        message = "a weekday with `#` or `L` cannot narrow a list of days"
        raise ThreewayError(message, "write `*` as the day of the month")
    dates = [*_dates(cron.days, cron.months, weekdays if cron.day_and else set(_WEEKDAYS))]
    if not cron.day_and:
        dates += _dates(set(_DAYS), cron.months, weekdays)
    for weekday, count in counted:
        nth = f"L{weekday}" if count == CronSim.LAST else f"{weekday}#{count}"
        dates.append(f"* {_listed(cron.months, _MONTHS)} {nth}")
    if not dates:
        raise ThreewayError("no date has both this day and this weekday")
    time = f"{_listed(cron.minutes, range(60))} {_listed(cron.hours, range(24))}"
    return [f"{time} {date}" for date in dict.fromkeys(dates)]


def _parsed(line: str) -> CronSim:
    try:
        # With six fields, some programs read the first as seconds and others the last.
        if len(line.split()) != 5:
            raise CronSimError("it needs five fields")
        return CronSim(line, datetime(_LEAP_YEAR, 1, 1))
    except CronSimError as error:
        hint = 'minute, hour, day, month and weekday, as in "0 2 * * *"'
        raise ThreewayError(f"this is not a cron line: {str(error).lower()}", hint) from None


def _dates(days: set[int], months: set[int], weekdays: set[int]) -> Iterator[str]:
    """The last three fields of each line."""
    lengths = {month: monthrange(_LEAP_YEAR, month)[1] for month in months}
    parts: list[tuple[str, Collection[int], set[int]]] = []
    if days.issuperset(_DAYS):
        parts.append(("*", months, weekdays))
    else:
        parts.append((_listed(days & set(range(1, 29)), _DAYS), months, weekdays))
        for day in sorted(days & {29, 30, 31}):
            parts.append((str(day), [m for m in months if lengths[m] >= day], weekdays))
    if CronSim.LAST in days:
        parts.append(("L", months, weekdays))
    if CronSim.LAST_WEEKDAY in days:
        parts.append(("L", months, weekdays & _WORKDAYS))
        # The Friday before a month's last weekend. 26 February is one too many in 2044 and 2072.
        for eve, length in (("29-30", 31), ("28-29", 30), ("26-27", 29)):
            parts.append((eve, [m for m in months if lengths[m] == length], weekdays & {_FRIDAY}))
    for listed, in_months, on in parts:
        if listed and in_months and on:
            yield f"{listed} {_listed(in_months, _MONTHS)} {_listed(on, _WEEKDAYS)}"


def _listed(values: Collection[int], every: range) -> str:
    if all(value in values for value in every):
        return "*"
    runs = [list(run) for is_in, run in groupby(every, values.__contains__) if is_in]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
