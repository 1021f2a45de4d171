"""An item's way through the stages and `resolve`, as `explain` and a failed test show it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from threeway.printing import cell_text

if TYPE_CHECKING:
    from threeway.audit.explanation import Event
    from threeway.audit.trace import Trace


def trace_lines(trace: "Trace | Event") -> Iterator[str]:
    """A line for each table, stage and strategy that an item met, with its notes below it."""
    for table in trace.tables:
        if table.row:
            condition = "any" if table.condition == "true" else table.condition
            yield f"table {table.table}, row {table.row}: {condition}"
        else:
            cause = "no row fits" if table.row == 0 else "an input is unknown"
            yield f"table {table.table}: {cause}"
    for stage in trace.stages:
        score = "" if stage.score is None else f", score {cell_text(stage.score)}"
        yield f"stage {stage.stage}{score}: {stage.outcome}{because(stage.reason)}"
        yield from _notes(stage.notes)
    for line in trace.strategies:
        idle = "queued" if line.strategy == "review" else "abstained"
        yield f"{line.line} → {line.decision or (idle if line.applies else 'does not apply')}"
        yield from _notes(line.notes)


def because(reason: str | None) -> str:
    """A reason in brackets, to follow a decision. Empty where there is none."""
    return f" ({cell_text(reason)})" if reason else ""


def _notes(notes: dict[str, Any]) -> Iterator[str]:
    for label, value in notes.items():
        if not label.startswith("distance to"):
            yield f"    {label}{'' if label[-1] in '<=>' else ':'} {cell_text(value)}"


def exact_text(value: object) -> str:
    """A value with all its digits, or `null`."""
    if value is None:
        return "null"
    return repr(value).removesuffix(".0") if isinstance(value, float) else cell_text(value)
