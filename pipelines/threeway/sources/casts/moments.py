"""One scale for the numbers and times that only put rows in order."""

from datetime import datetime

from threeway.sources.casts.cells import converted
from threeway.sources.parts import Part
from threeway_core import sql
from threeway_core.values import NUMBER, ValueType

MOMENT_SQL = "DECIMAL(38, 12)"  # fine enough for a microsecond of a day


def moment(cell: str, kind: str, wanted: ValueType, part: Part) -> str:
    """SQL for a number or a time on one scale, where noon on 2026-03-01 is 20260301.5."""
    if kind.endswith(("INT", "INTEGER")) and not wanted.is_time:
        return f"TRY_CAST({cell} AS {MOMENT_SQL})"  # a float would round nanoseconds
    number = f"TRY_CAST({converted(cell, kind, NUMBER, part)} AS {MOMENT_SQL})"
    if wanted == NUMBER:
        return number
    as_time = ValueType(name="timestamp", format=wanted.format)
    time = converted(cell, kind, as_time, part)
    if kind.startswith(("DATE", "TIMESTAMP")):
        return of_time(time)
    time = f"[{of_time('t')} FOR t IN [{time}]][1]"  # text is parsed only once
    if wanted.is_time:
        return time
    is_iso = f"{cell}[5] = '-'" if kind == "VARCHAR" else "false"
    return f"coalesce({sql.case([(is_iso, 'NULL')], number)}, {time})"


def of_time(time: str) -> str:
    """SQL for the moment of a timestamp."""
    day = f"(year({time}) * 10000 + month({time}) * 100 + day({time}))::DECIMAL(9, 0)"
    fraction = f"(epoch_us({time} - {time}::DATE::TIMESTAMP) / 86400e6)::DECIMAL(13, 12)"
    return f"({day}::{MOMENT_SQL} + {fraction})"


def at(time: datetime) -> str:
    """SQL for the moment of a time."""
    return of_time(f"({sql.literal(time)})")
