"""The value that `$since` takes: the highest that has been read of its column, less an overlap."""

import re
from datetime import date, datetime, timedelta
from decimal import Decimal

from threeway.sources.parts import Part
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model.sources import Sql
from threeway_core.sql.database import Database
from threeway_core.sql.zones import local

_USUAL_OVERLAP = timedelta(days=1)
_NUMBER, _ISO_DATE = r"-?\d+(\.\d+)?", r"\d{4}-\d\d-\d\d"


def next_since(
    database: Database, part: Part, source: Sql, now: datetime, timezone: str
) -> str | None:
    """SQL for `$since` once these rows have been read at `now`; None if they do not tell.

    No time counts as later than `now`, so one row dated 2062 hides no other.
    """
    assert source.since
    column, overlap = part.heading(source.since.name), source.overlap
    kind, cell = column.type, column.sql
    what = f"{part.label}: `{column.name}`, which is compared with `$since`,"
    is_time = kind.startswith(("TIMESTAMP", "DATE"))
    highest = f"max({cell})::TIMESTAMP" if is_time else f"max({cell})::VARCHAR"
    if (value := database.value(f"SELECT {highest} FROM {part.relation}")) is None:
        return None
    if not is_time and _all_match(database, part, f"{cell}::VARCHAR", _NUMBER):
        if not isinstance(overlap, float):
            hint = "say how far back a late row may be, as in `overlap: 1000`"
            raise DataError(f"{what} holds numbers, so `overlap` must be a number", hint)
        most = database.value(f"SELECT max({cell}::DECIMAL(38, 9)) FROM {part.relation}")
        # The cast makes SQLite compare as numbers those that it holds as text.
        return f"CAST({int(most - Decimal(overlap)) - 1} AS BIGINT)"
    if not (is_time or _all_match(database, part, f"{cell}::VARCHAR", f"{_ISO_DATE}.*")):
        raise DataError(f"{what} must hold only numbers, or only ISO 8601 times")
    if isinstance(overlap, float):
        raise DataError(f"{what} holds times, so `overlap` needs a unit", "write `overlap: 1 hour`")
    overlap = _USUAL_OVERLAP if overlap is None else overlap
    if not is_time:
        # Text is compared by its letters. Only a bare date is right for every way to write a
        # time, and one day more allows for every offset.
        day = min(_date_in(value, what), now.date())
        return sql.literal(str(day - timedelta(days=overlap.days + bool(overlap.seconds) + 1)))
    if not (is_zoned := "TIME ZONE" in kind):
        now = local(now, timezone).replace(tzinfo=None)
    since = max(min(value, now), datetime(1000, 1, 1)) - overlap
    return sql.literal(since.isoformat(" ", "minutes") + "+00" * is_zoned)


def _all_match(database: Database, part: Part, text: str, pattern: str) -> bool:
    matches = f"regexp_full_match({text}, {sql.literal(pattern)})"
    return bool(database.value(f"SELECT bool_and({matches}) FROM {part.relation}"))


def _date_in(text: str, what: str) -> date:
    try:
        return max(date.fromisoformat(re.split("[ T]", text)[0]), date(1000, 1, 1))
    except ValueError:
        raise DataError(f"{what} holds {text!r}, which is no time") from None
