"""How a spec's column is read from a source, and the name under which it is stored."""

from dataclasses import replace

from threeway.sources.casts import markers
from threeway.sources.rows import Field
from threeway_core.model.expressions import Column
from threeway_core.policy import Policy
from threeway_core.values import KEY, LIST, TEXT, ValueType, fold


def field_for(policy: Policy, column: Column, kind: ValueType | None = None) -> Field:
    """The field that reads a column. Another type or zone is stored under another name."""
    if kind is None:
        field = field_for(policy, column, policy.types[column])
        return field.as_watched() if policy.only_watches else field
    stored_as: str = "text" if kind.levels else kind.name
    if kind.is_time and policy.dialect.timezone != "UTC":
        stored_as += f" in {policy.dialect.timezone}"
    return Field(
        column.name,
        kind,
        f"{fold(column.name)}:{stored_as}",
        policy.label(column),
        spellings=policy.spellings.get(column, ()) if kind in (TEXT, LIST) else (),
        markers=_markers_in_doubt(policy, column, kind),
    )


def watched_fields(policy: Policy, source: str) -> list[Field]:
    """What must be stored of a source for `policy.watched`, beyond the policy's own columns."""
    own = [field_for(policy, column).alias for column in policy.columns if column.source == source]
    fields = (
        replace(field_for(policy, one.column, one.type), spellings=()).as_watched()
        for one in policy.watched
        if one.column.source == source
    )
    return [field for field in fields if not field.stored_as(own)]


def _markers_in_doubt(policy: Policy, column: Column, kind: ValueType) -> tuple[str, ...]:
    """None for a column that only outputs show."""
    is_only_shown = kind == TEXT and column in policy.columns[len(policy.deciding_columns) :]
    if kind not in (KEY, TEXT) or is_only_shown:
        return ()
    return markers.refused(policy.mentions.get(column, ()))
