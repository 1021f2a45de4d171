"""Conversions between UTC, in which times are held, and the local time of a zone.

All but `local` take and give SQL for plain TIMESTAMPs, and may write an operand several times.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from threeway_core import sql

_DAY = "INTERVAL 1 DAY"


def local(time: datetime, zone: str) -> datetime:
    """A naive UTC time as an aware time in the zone."""
    return time.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))


def to_local(time: str, zone: str) -> str:
    """SQL for the zone's local time at a UTC time."""
    if zone == "UTC":
        return time
    return f"try(timezone({sql.literal(zone)}, make_timestamptz(epoch_us({time}))))"


def to_utc(reading: str, zone: str) -> str:
    """SQL for the UTC time of a local one. Of two that fit, it is the first, as in Python."""
    if zone == "UTC":
        return reading

    def instant(shown: str) -> str:
        return f"make_timestamp(epoch_us(timezone({sql.literal(zone)}, {shown})))"

    by_yesterday = f"{instant(f'{reading} - {_DAY}')} + {_DAY}"
    still_holds = f"{to_local(by_yesterday, zone)} = {reading}"
    return f"try({sql.case([(still_holds, by_yesterday)], instant(reading))})"


def from_text(text: str, zone: str) -> str:
    """SQL for ISO 8601 text as a UTC time; null if the text is not a time."""
    by_its_offset = f"TRY_CAST({text} AS TIMESTAMPTZ)::TIMESTAMP"
    if zone == "UTC":
        return by_its_offset
    has_offset = f"regexp_matches({text}, '[T ].*[Z+-]')"
    return sql.case([(has_offset, by_its_offset)], to_utc(f"TRY_CAST({text} AS TIMESTAMP)", zone))


def on_calendar(time: str, zone: str) -> str:
    """Like `to_local`, but a day starts at 00:00 even where the clocks skip midnight."""
    if zone == "UTC":
        return time
    return sql.case([(_is_date(time, zone), _day(time, zone))], to_local(time, zone))


def moved(time: str, operator: str, duration: str, zone: str) -> str:
    """A time plus or minus a duration. From a date, days are those of the calendar."""
    if zone == "UTC":
        return f"{time} {operator} {duration}"
    if sql.is_months(duration):
        return moved_by_months(time, operator, duration, zone)
    by_calendar = to_utc(f"({_day(time, zone)} {operator} {duration})", zone)
    counts_days = _counts_days(time, duration, zone)
    return sql.case([(counts_days, by_calendar)], f"{time} {operator} {duration}")


def moved_by_months(time: str, operator: str, months: str, zone: str) -> str:
    """The same time of day on the zone's clocks, some calendar months later or earlier."""
    return to_utc(f"({on_calendar(time, zone)} {operator} {months})", zone)


def elapsed(end: str, start: str, zone: str) -> str:
    """The duration by which `moved` gets from `start` to `end`."""
    by_calendar = f"{on_calendar(end, zone)} - {_day(start, zone)}"
    return sql.case([(_counts_days(start, by_calendar, zone), by_calendar)], f"{end} - {start}")


def _counts_days(start: str, duration: str, zone: str) -> str:
    return f"{_is_date(start, zone)} AND abs(epoch({duration})) >= 86400"


def _is_date(time: str, zone: str) -> str:
    return f"{_day(time, zone)} > {_day(f'{time} - INTERVAL 1 MICROSECOND', zone)}"


def _day(time: str, zone: str) -> str:
    return f"{to_local(time, zone)}::DATE::TIMESTAMP"
