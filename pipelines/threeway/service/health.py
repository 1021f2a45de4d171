"""Whether a decision is being run as it should be, for `status --check`."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from threeway.printing import cell_text
from threeway.service.watch import Calendar
from threeway_core.policy import Schedule

GRACE = timedelta(minutes=10)  # for a run that is due to start and finish


def overdue(calendar: Calendar, schedules: Sequence[Schedule], now: datetime) -> list[str]:
    """A line for each schedule whose run should have been committed by now."""
    last, deadline = f"the last was at {cell_text(calendar.last_run)} UTC", calendar.next_deadline
    found = []
    for schedule in schedules:
        if calendar.has_missed(schedule, now - min(GRACE, schedule.every or GRACE)):
            found.append(f"A run {describe(schedule)} is overdue: {last}.")
        elif schedule == Schedule() and deadline and deadline <= now - GRACE:
            found.append(f"A run for the deadline at {cell_text(deadline)} UTC is overdue: {last}.")
    return found


def describe(schedule: Schedule) -> str:
    """When a schedule runs, as a phrase."""
    if schedule.cron:
        return f'at "{schedule.cron}" in {schedule.timezone}'
    return f"every {schedule.every}".removesuffix(", 0:00:00") if schedule.every else "on new data"
