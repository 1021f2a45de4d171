"""Reads `schedule` and `timezone`."""

from datetime import UTC, datetime, timedelta

from lark import Token

from dsl.diagnostics import MistakeError, Syntax
from dsl.expressions import Lowering
from dsl.stages import read_duration
from dsl.syntax import parts, unquoted
from threeway_core.errors import suggestion
from threeway_core.policy import Schedule


def read_schedule(lowering: Lowering, node: Syntax) -> Schedule:
    [when] = parts(node)
    if when.data == "on_new_data":
        return Schedule()
    if when.data == "every":
        every = read_duration(lowering, parts(when)[0])
        if every < timedelta(seconds=1):
            raise MistakeError(when, "runs must be at least a second apart")
        return Schedule(every=every)
    return _cron(when)


def _cron(node: Syntax) -> Schedule:
    from cronsim import CronSim, CronSimError

    line, zone = parts(node)
    try:
        # With six fields, some programs read the first as seconds and others the last.
        if len(unquoted(line).split()) != 5:
            raise CronSimError("it needs five fields")
        CronSim(unquoted(line), datetime.now(UTC))
    except CronSimError as error:
        hint = 'minute, hour, day, month and weekday, as in "0 2 * * *"'
        raise MistakeError(line, f"this is not a cron line: {str(error).lower()}", hint) from None
    return Schedule(cron=unquoted(line), timezone=read_timezone(zone) if zone else "UTC")


def read_timezone(zone: Token) -> str:
    from zoneinfo import ZoneInfo, available_timezones

    timezone = unquoted(zone)
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        hint = suggestion(timezone, available_timezones()) or 'write it like "Europe/Berlin"'
        raise MistakeError(zone, f"there is no time zone called {timezone}", hint) from None
    return timezone
