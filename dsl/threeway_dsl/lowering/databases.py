"""What a `sql(…)` may be, by the statement that it stands in."""

from threeway_core.model.sources import NOTES_TABLE, Source, Sql, within
from threeway_dsl.diagnostics import SourceError, Syntax


def check_since(source: Source, call: Syntax, mode: str | None) -> None:
    """Raise at a `$since` in anything but incremental items or evidence. A history has no mode."""
    for _, one in within("", source):
        if not (isinstance(one, Sql) and one.since):
            continue
        if one is not source or mode is None:
            message = (
                "a history, outcomes and a query's sources are read whole, so have no `$since`"
            )
            raise SourceError(call, message, "it is for the `sql(…)` of items or of evidence")
        if mode == "snapshot":
            message = "a snapshot cannot have `$since`, as every older row would seem to be gone"
            raise SourceError(call, message, "write `incremental`, or leave `$since` out")


def check_table(destination: Source, call: Syntax) -> None:
    """Raise unless an output's `sql(…)` names a table that it may have."""
    if not isinstance(destination, Sql):
        return
    if not destination.is_table:
        hint = 'use letters, digits and _, as in "risk.decisions"'
        raise SourceError(call, "an output needs the name of a table", hint)
    if destination.query.lower().rpartition(".")[2] == NOTES_TABLE:
        raise SourceError(
            call, f"threeway keeps its notes in `{NOTES_TABLE}`", "choose another name"
        )
