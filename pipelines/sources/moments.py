"""One scale for the numbers and times that only put rows in order."""

from pipelines.sources.cells import converted
from pipelines.sources.parts import Part
from threeway_core.values import NUMBER, ValueType

MOMENT_SQL = "DECIMAL(38, 12)"  # fine enough for a microsecond of a day


def moment(cell: str, kind: str, wanted: ValueType, part: Part) -> str:
    """A number or a time on one scale, where noon on 2026-03-01 is 20260301.5."""
    as_time = ValueType(name="timestamp", format=wanted.format)
    day = "(year(t) * 10000 + month(t) * 100 + day(t))::DECIMAL(20, 12)"
    fraction = "(epoch_us(t - t::DATE::TIMESTAMP) / 86400e6)::DECIMAL(13, 12)"
    time = (
        f"[{day} + {fraction} FOR t IN [{converted(cell, kind, as_time, part)}]][1]::{MOMENT_SQL}"
    )
    number = f"TRY_CAST({converted(cell, kind, NUMBER, part)} AS {MOMENT_SQL})"
    if wanted == NUMBER:
        return number
    return (
        time
        if wanted.is_time or kind.startswith(("DATE", "TIMESTAMP"))
        else f"coalesce({number}, {time})"
    )
