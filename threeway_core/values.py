"""The types of values, and the base of every part of a policy."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Final, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict

Action = Literal["accept", "reject", "defer"]
ACTIONS: tuple[Action, ...] = ("accept", "reject", "defer")

# No action at all: the item is no longer there to be decided.
WITHDRAWN: Final = "withdrawn"
Decision = Literal[Action, "withdrawn"]
DECISIONS: tuple[Decision, ...] = (*ACTIONS, WITHDRAWN)

# A "key" is an identity. A "sequence" is a number or a time that is only sorted.
TypeName = Literal[
    "number",
    "text",
    "boolean",
    "date",
    "timestamp",
    "duration",
    "months",
    "ordered",
    "list",
    "key",
    "sequence",
]

_SQL_TYPES = {
    "number": "DOUBLE",
    "sequence": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "duration": "INTERVAL",
    "months": "INTERVAL",
}


class Frozen(BaseModel):
    """An immutable pydantic model that refuses unknown fields, NaN and the infinities."""

    # A model's validator is built on first use, so a spec pays only for the kinds it has.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


@dataclass(frozen=True, order=True)
class Months:
    """Some calendar months. They are no duration, as their length depends on where they start."""

    count: int


class ValueType(Frozen):
    """The type of a value, with the `format` of a time or the `levels` of an ordered value."""

    name: TypeName
    format: str | None = None
    levels: tuple[str, ...] = ()

    @property
    def sql(self) -> str:
        """The DuckDB type that holds such a value."""
        return _SQL_TYPES.get(self.name, "VARCHAR")

    @property
    def is_time(self) -> bool:
        """Whether it is a date or a timestamp."""
        return self.name in ("date", "timestamp")


NUMBER = ValueType(name="number")
TEXT = ValueType(name="text")
BOOLEAN = ValueType(name="boolean")
TIMESTAMP = ValueType(name="timestamp")
DURATION = ValueType(name="duration")
MONTHS = ValueType(name="months")
LIST = ValueType(name="list")
KEY = ValueType(name="key")
SEQUENCE = ValueType(name="sequence")


def fold(name: str) -> str:
    """A name in the form in which it is compared: without letter case or extra white space."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def utc(moment: str | datetime, timezone: str = "UTC") -> datetime:
    """An ISO 8601 time as naive UTC, which is how every time is held. Raises ValueError."""
    time = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    if not time.tzinfo and timezone != "UTC":
        time = time.replace(tzinfo=ZoneInfo(timezone))
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
