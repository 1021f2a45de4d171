"""Reads `schedule` and `timezone`."""

from datetime import timedelta

from lark import Token

from threeway_core.errors import ThreewayError, suggestion
from threeway_core.expression_sql.constants import is_time_zone
from threeway_core.model.dialect import Dialect
from threeway_core.policy import Schedule
from threeway_dsl.diagnostics import SourceError, Syntax
from threeway_dsl.lowering.expressions import Lowering
from threeway_dsl.lowering.stages import read_wait
from threeway_dsl.parsing.parser import parts, unquoted


def read_schedule(lowering: Lowering, node: Syntax) -> Schedule:
    """The schedule of a `schedule` statement: on new data, at an interval, or by a cron line."""
    [when] = parts(node)
    if when.data == "on_new_data":
        return Schedule()
    if when.data == "every":
        every = read_wait(lowering, parts(when)[0])
        if not isinstance(every, timedelta):
            hint = 'write a cron line, such as `schedule "0 2 1 * *"` for the first of each month'
            raise SourceError(when, "months differ in length, so they are no interval", hint)
        if every < timedelta(seconds=1):
            raise SourceError(when, "runs must be at least a second apart")
        return Schedule(every=every)
    return _cron(when, lowering.names.dialect)


def _cron(node: Syntax, dialect: Dialect) -> Schedule:
    from threeway_core.model.cron import plain_lines

    line, zone = parts(node)
    if dialect.language < 2:  # a past run's spec, which is never scheduled again
        return Schedule(cron=unquoted(line), timezone=unquoted(zone) if zone else "UTC")
    try:
        plain_lines(unquoted(line))
    except ThreewayError as error:
        raise SourceError(line, error.message, error.hint) from None
    return Schedule(cron=unquoted(line), timezone=read_timezone(zone) if zone else dialect.timezone)


def read_timezone(zone: Token) -> str:
    """The name of a time zone, which must mean the same on every machine."""
    from zoneinfo import available_timezones

    timezone = unquoted(zone)
    if not is_time_zone(timezone):
        hint = suggestion(timezone, available_timezones() - {"localtime"})
        hint = hint or 'write it like "Europe/Berlin"'
        raise SourceError(zone, f"there is no time zone called {timezone}", hint)
    return timezone
