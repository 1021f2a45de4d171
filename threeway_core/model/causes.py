"""Why an item is deferred. A cause is data on an exit of the plan, and text only for display."""

from enum import Enum

from threeway_core import sql


class Cause(Enum):
    """A built-in reason for deferring. Its value is its text, or what goes before some names."""

    BOUNDARY = "boundary"  # no stage held it, and none could decide it
    HELD = "held"  # by a `defer` rule
    MISSING = "missing: "
    INVALID = "invalid: "
    NOT_SEEN = "not seen: "
    UNKNOWN_LEVEL = "unknown level: "  # as `BOUNDARY`, but a model never saw one of its values

    @property
    def pattern(self) -> str:
        """A regular expression for its texts."""
        return self.value.replace(": ", ":.*")

    def text(self, names: str | None = None) -> str:
        """SQL for the reason that people see, given SQL for the names that it lists."""
        if names is None:
            return sql.literal(self.value)
        if (fixed := sql.fixed_text(names)) is not None:
            return sql.literal(self.value + fixed)
        return f"{sql.literal(self.value)} || {names}"
