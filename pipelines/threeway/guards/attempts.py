"""The record of stopped attempts, in a file beside the ledger.

An attempt is no run: it takes no number, moves no clock and changes no seal.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threeway.atomic import replacing
from threeway.guards.results import RunCheck
from threeway.options import clock
from threeway.printing import cell_text
from threeway_core.errors import ThreewayError
from threeway_core.values import utc

if TYPE_CHECKING:  # `status` has no need of all that writes a run
    from threeway.ledger import Ledger, RunTransaction


@dataclass(frozen=True)
class StoppedAttempt:
    """A run that was stopped. It holds no item's data."""

    at: datetime  # by the real clock
    as_of: datetime
    after_seal: str | None  # of the last deciding run before it
    spec_sha256: str
    checks: list[dict[str, Any]]  # those that failed or warned

    def lines(self) -> list[str]:
        """When it was, and what stopped it."""
        failed = (f"  {check['text']}" for check in self.checks if check["status"] == "failed")
        return [f"The last attempt, as of {cell_text(self.as_of)} UTC, was stopped:", *failed]


class FirstRunStoppedError(ThreewayError):
    """There is no ledger to report on, as every run so far was stopped."""

    exit_status = 1

    def __init__(self, ledger: Path, attempt: StoppedAttempt) -> None:
        super().__init__("\n".join([f"there is no ledger at {ledger} yet", *attempt.lines()]))


def attempts_path(ledger: Path) -> Path:
    """The file with a line of JSON for each stopped attempt."""
    return Path(f"{ledger.resolve()}.stopped")


def record_attempt(transaction: "RunTransaction", checks: Sequence[RunCheck]) -> None:
    """Add the transaction's run to the record. The ledger's lock covers that file too."""
    record, seal = transaction.record, last_deciding_seal(transaction.ledger)
    found = [check.public() for check in checks if check.status in ("failed", "warned")]
    attempt = StoppedAttempt(clock(None), record.as_of, seal, record.spec_sha256, found)
    path = attempts_path(transaction.ledger.path)
    line = json.dumps(asdict(attempt), default=lambda time: f"{time.isoformat()}Z")
    with replacing(path) as pending:
        pending.write_bytes(b"".join(old + b"\n" for old in [*_lines(path), line.encode()]))


def last_deciding_seal(ledger: "Ledger") -> str | None:
    """The seal of the last run to decide. It was no stopped attempt, even if it is reverted."""
    with ledger.whole_history():
        last = ledger.last_run("run")
    return last.seal if last else None


def stopped_since(ledger: Path, seal: str | None) -> StoppedAttempt | None:
    """The last attempt, unless a run has decided since. `seal` is that of the last to do so."""
    path = attempts_path(ledger)
    try:
        if not (lines := _lines(path)):
            return None
        stored = json.loads(lines[-1])
        attempt = StoppedAttempt(**stored | {name: utc(stored[name]) for name in ("at", "as_of")})
    except (OSError, ValueError, TypeError, KeyError):
        message = f"{path} should list the stopped runs, but cannot be read"
        raise ThreewayError(message, "move it away") from None
    return attempt if attempt.after_seal == seal else None


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().strip().splitlines() if path.exists() else []
