"""What every command that opens a ledger may be told, and the error of waiting in vain."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

from threeway_core.errors import ThreewayError
from threeway_core.values import utc

LONGEST_LEAD = timedelta(days=1)  # by which a time may be ahead of the clock


@dataclass(frozen=True)
class Resources:
    """How much of the machine, and of your patience, a command may use."""

    wait: float = 30  # seconds, for a busy ledger
    threads: int | None = None
    memory_limit: str | None = None  # such as "4GB"; past it, work spills to disk

    def __post_init__(self) -> None:
        if self.wait < 0 or (self.threads is not None and self.threads < 1):
            raise ThreewayError("the wait cannot be negative, and there must be a thread")
        if self.memory_limit and not re.fullmatch(r"(?i)\d+(\.\d+)? ?[MGT]i?B", self.memory_limit):
            raise ThreewayError(f"`{self.memory_limit}` is not a memory limit", "write it like 4GB")

    @property
    def duckdb_settings(self) -> dict[str, str]:
        """The limits, as DuckDB names them."""
        chosen = {"threads": self.threads, "memory_limit": self.memory_limit}
        return {name: str(value) for name, value in chosen.items() if value}


DEFAULT_RESOURCES = Resources()


@dataclass(frozen=True)
class Cluster:
    """The Dask cluster that a run decides on."""

    address: str  # of a Dask scheduler, or "local"
    shared: Path | None = None  # a folder that every worker sees at this path; else by the ledger

    def __post_init__(self) -> None:
        if not find_spec("prefect_dask"):
            from threeway.extras import hint_for

            raise ThreewayError("--cluster needs prefect-dask", hint_for("cluster"))
        if self.shared and not self.shared.is_dir():
            raise ThreewayError(f"--shared {self.shared}: there is no such folder")


class LedgerBusyError(ThreewayError):
    """The ledger was still in use after the wait."""

    exit_status = 3

    def __init__(self, path: Path, holder: str | None) -> None:
        message = f"{path} is busy: {holder or 'another connection'} has it open"
        super().__init__(message, "close that, or wait longer with --wait SECONDS")


def clock(as_of: str | datetime | None, timezone: str = "UTC") -> datetime:
    """A run's time, in UTC. One with no offset is taken to be in `timezone`."""
    try:
        return utc(datetime.now(UTC) if as_of is None else as_of, timezone)
    except (ValueError, OverflowError):
        hint = "write it like 2026-03-31 or 2026-03-31T14:00+02:00"
        raise ThreewayError(f"--as-of {as_of}: this is not an ISO 8601 time", hint) from None


def require_reason(reason: str) -> None:
    """Stop at a blank `--reason`."""
    if not reason.strip():
        raise ThreewayError("say why, with --reason")
