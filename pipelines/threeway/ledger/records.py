"""The row that describes a run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Final, Literal

from threeway.ledger.schema import NEW_RUN_COLUMNS

RunKind = Literal["run", "review", "reopen", "withdraw", "erase", "readmit", "revert"]
REVERT: Final = "revert"  # the kind, and its topic in `details`
Digests = dict[str, str]  # by table

_JSON_COLUMNS = ("settings", "key_names", "models", "deliveries", "digests", "restated", "details")


@dataclass
class RunRecord:
    """A run as the ledger records it: its spec, its models, its totals and its seal."""

    run: int
    kind: RunKind
    as_of: datetime
    actor: str | None = None
    spec_sha256: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    key_names: list[str] = field(default_factory=list)
    # By slot: the model's `sha256`, the `fingerprint` of all that went into it, and its `cases`.
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    sql_sha256: str | None = None
    program_version: str = ""
    duckdb_version: str = ""
    events: int = 0
    last_event: int = 0
    accept: int = 0
    reject: int = 0
    defer: int = 0
    # Where this run's `output changes` go, so that the next run can finish after a crash.
    deliveries: list[dict[str, str]] = field(default_factory=list)
    digests: Digests = field(default_factory=dict)
    restated: dict[str, Digests] = field(default_factory=dict)  # by the run that an erase touched
    seal: str = ""
    withdrawn: int = 0
    language: int = 1  # the version in which its spec is read
    details: dict[str, Any] = field(default_factory=dict)  # by topic, such as `sources`

    @property
    def totals(self) -> dict[str, int]:
        """How many items stood at each decision after the run."""
        return {"accept": self.accept, "reject": self.reject, "defer": self.defer}

    @property
    def model_digests(self) -> dict[str, str]:
        """The SHA-256 of each of the run's models, by slot."""
        return {slot: model["sha256"] for slot, model in self.models.items()}

    @property
    def profile(self) -> str | None:
        """The name of the profile that the run had, if any."""
        name: str | None = self.details.get("profile")
        return name

    @property
    def clock(self) -> datetime:
        """The ledger's time after the run: its own, or the one that a revert went back to."""
        is_revert = self.kind == REVERT
        return datetime.fromisoformat(self.details[REVERT]["clock"]) if is_revert else self.as_of

    def is_much(self, items: int) -> bool:
        """Whether so many are a large part of a large ledger's items."""
        return items >= max(100_000, (sum(self.totals.values()) + self.withdrawn) // 10)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "RunRecord":
        """The record that a stored row of any format holds."""
        row = _as_written(row)
        return cls(
            **{**row, **{name: json.loads(row[name]) for name in _JSON_COLUMNS if name in row}}
        )

    def to_row(self) -> dict[str, Any]:
        """The row to store, with its lists and mappings as JSON."""
        row = asdict(self)
        return row | {name: json.dumps(row[name], sort_keys=True) for name in _JSON_COLUMNS}


def seal_of(row: Mapping[str, Any], previous_seal: str | None) -> str:
    """The hash of a run's row, which covers its digests and, by `previous_seal`, earlier runs."""
    sealed = {**_as_written(row), "seal": previous_seal}
    return sha256_of(json.dumps(sealed, sort_keys=True, default=str))


def _as_written(row: Mapping[str, Any]) -> dict[str, Any]:
    """Without the columns that a migration added to it."""
    return {n: value for n, value in row.items() if value is not None or n not in NEW_RUN_COLUMNS}


def sha256_of(text: str) -> str:
    """The SHA-256 of a text's UTF-8, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()
