"""How a spec's column is read from a source, and the name under which it is stored."""

from pipelines.sources.rows import Field
from threeway_core.expressions import Column
from threeway_core.policy import Policy
from threeway_core.values import TEXT, ValueType, fold


def field_for(policy: Policy, column: Column, kind: ValueType | None = None) -> Field:
    """A column, under the name by which it is stored: a change of type makes it another one."""
    kind = kind or policy.types[column]
    stored_as = "text" if kind.levels else kind.name
    alias = f"{fold(column.name)}:{stored_as}"
    spellings = policy.spellings.get(column, ()) if kind == TEXT else ()
    return Field(column.name, kind, alias, policy.label(column), spellings=spellings)
