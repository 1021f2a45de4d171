"""Whose an output is. A hidden marker beside it names a ledger, and that ledger's last delivery.

A ledger may write the output if it is at the marker's path and has the marker's seal. So a copy
fails by its path, and a backup or a fresh ledger by the seal. The path is relative, which lets a
whole folder move.
"""

import json
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from threeway.atomic import replacing
from threeway.ledger import Ledger, PastRuns, RunRecord, RunTransaction, reading, sha256_of
from threeway.options import Resources
from threeway.outputs.destination import Destination
from threeway.outputs.rows import column_names
from threeway.specs import LEDGER_ENDING, ledger_path
from threeway_core.errors import ThreewayError
from threeway_core.policy import DECISION_COLUMNS

ADOPTED = "adopted_outputs"  # in the details of a run
_ADOPT = "add --adopt-outputs to `threeway run`"
_TRIAL = "for a trial, use `threeway diff`, or a copy of the spec whose outputs go elsewhere"


class OutputTakenError(ThreewayError):
    """What is at an output's path is not this ledger's to replace."""


@dataclass(frozen=True)
class Marker:
    """A ledger at one run, as the owner of an output."""

    ledger: Path
    run: int
    seal: str
    last_event: int

    @classmethod
    def of(cls, ledger: Ledger, record: RunRecord) -> "Marker":
        """The marker for one of a ledger's runs."""
        return cls(ledger.path.resolve(), record.run, record.seal, record.last_event)

    @classmethod
    def read(cls, path: Path) -> "Marker | None":
        """The marker in a file, or None where there is no such file."""
        try:
            stored = json.loads(path.read_bytes())
            ledger = (path.parent / stored["ledger"]).resolve()
            return cls(ledger, int(stored["run"]), stored["seal"], int(stored["last_event"]))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, KeyError):
            raise ThreewayError(
                f"{path} should say whose an output is, but is damaged", "move it away"
            ) from None

    def write(self, path: Path) -> None:
        """Store it atomically, with the ledger's path relative to the marker."""
        ledger = self.ledger
        if ledger.anchor == path.anchor:  # no relative path leads to another drive
            ledger = Path(os.path.relpath(ledger, path.parent))
        with replacing(path) as pending:
            pending.write_text(json.dumps(asdict(self) | {"ledger": ledger.as_posix()}) + "\n")

    def names(self, ledger: Ledger) -> bool:
        """Whether this is that very ledger, at its last run or an earlier one."""
        return self.ledger == ledger.path.resolve() and self.seal == ledger.seal_at(self.run)


def marker_paths(destination: Destination, ledger: Path) -> list[Path]:
    """Where an output's markers are kept.

    A numbered output has a spare beside the ledger, for a consumer that takes the folder.
    """
    series, ledger = destination.series, ledger.resolve()
    paths = [series.with_name(f".{series.name}.owner")]
    if destination.is_numbered:
        digest = sha256_of(f"{destination.path_pattern}\0{destination.table_pattern}")[:12]
        paths.append(ledger.with_name(f".{ledger.name}.{digest}.owner"))
    return paths


class Ownership:
    """What a ledger may do with one output."""

    def __init__(self, transaction: RunTransaction, destination: Destination) -> None:
        self._transaction, self._ledger, self._destination = (
            transaction,
            transaction.ledger,
            destination,
        )
        self._paths = marker_paths(destination, transaction.ledger.path)
        self.marker = Marker.read(self._paths[0])
        if self.marker is None and destination.is_numbered and transaction.previous:
            self.marker = Marker.read(self._paths[1])

    def refuse_other_owner(self) -> None:
        """Stop if another ledger has delivered here, or this one at a run that it now lacks."""
        marker, path = self.marker, self._ledger.path
        if marker is None:
            owner = self._unmarked_owner()
        elif marker.names(self._ledger) or self._is_abandoned(marker):
            return
        elif marker.ledger == path.resolve():
            raise OutputTakenError(
                f"this was last written at run {marker.run} of {path},"
                " and the ledger that is there now does not have that run",
                f"put that ledger back; or, after a restore or to start afresh, {_ADOPT}",
            )
        else:
            owner = marker.ledger
        if owner:
            raise OutputTakenError(
                f"this belongs to the ledger {owner}, so {path} cannot write to it too",
                f"{_TRIAL}; if the decision was renamed, keep its old name;"
                f" if this ledger takes the place of that one, {_ADOPT}",
            )

    def refuse_other_data(self, is_adopting: bool) -> None:
        """Stop unless what is there has the columns that this output gave it."""
        destination = self._destination
        headings = destination.headings(self._ledger.database)
        if destination.once and destination.exists():
            raise OutputTakenError(
                f"{destination} is already there, and changes are never written twice",
                f"move it away; or, to go on from the next free number, {_ADOPT}",
            )
        if headings == [] or (headings and headings in self._own_columns()):
            return
        is_of_decisions = set(DECISION_COLUMNS) <= set(headings or ())
        if not (is_of_decisions and is_adopting):
            what = (
                "a view or a table of other data" if destination.table else "a file of other data"
            )
            raise OutputTakenError(
                f"{destination} is {what}, which this output did not write",
                "move it away, or write the output elsewhere"
                + (f"; to replace it, {_ADOPT}" if is_of_decisions else ""),
            )

    def clear_abandoned(self) -> None:
        """Remove other ledgers' markers, which a fresh run must not find after a crash."""
        for path in self._paths:
            if (marker := Marker.read(path)) and not marker.names(self._ledger):
                path.unlink()

    def _is_abandoned(self, marker: Marker) -> bool:
        """Someone removed both the ledger and the output. A numbered one may have been consumed."""
        destination = self._destination
        return not (destination.is_numbered or marker.ledger.exists() or destination.exists())

    def _own_columns(self) -> Iterator[list[str]]:
        transaction, destination = self._transaction, self._destination
        if self.marker or not transaction.previous:
            policy = transaction.spec.policy
            for output in policy.outputs:
                if Destination.of(destination.folder, output, destination.run) == destination:
                    yield column_names(policy, output, transaction.record)
        yield from _columns_written(self._ledger, destination, before=transaction.number)

    def _unmarked_owner(self) -> Path | None:
        """Format 1 left no markers, but the ledgers beside the spec know where they wrote."""
        destination, spec = self._destination, self._transaction.spec
        ours, usual = self._ledger.path.resolve(), ledger_path(spec, None).resolve()
        if destination.once and usual != ours and usual.exists() and _wrote(usual, destination):
            return usual
        if self._transaction.previous or not (destination.once or destination.exists()):
            return None
        for other in sorted(destination.folder.glob(f"*{LEDGER_ENDING}")):
            with suppress(ThreewayError):  # another decision's troubles are not ours
                if other.resolve() not in (ours, usual) and _wrote(other, destination):
                    return other
        return None


def _wrote(ledger: Path, destination: Destination) -> bool:
    with reading(ledger, None, Resources(wait=2)) as other:
        return any(_columns_written(other, destination))


def _columns_written(
    ledger: Ledger, destination: Destination, before: float = math.inf
) -> Iterator[list[str]]:
    """Under each version of the spec that had this output, the latest first."""
    past = PastRuns(ledger)
    with ledger.whole_history():  # a reverted run wrote its outputs all the same
        records = [one for one in ledger.spec_changes(with_settings=False) if one.run < before]
    for record in records:
        policy = past.policy(record)
        for output in policy.outputs:
            if Destination.of(destination.folder, output, 0).series == destination.series:
                yield column_names(policy, output, record)


def adopt(transaction: RunTransaction, destinations: list[Destination]) -> None:
    """Record the taking over, and skip every run and event number that a consumer has seen."""
    markers = [Ownership(transaction, destination).marker for destination in destinations]
    pairs = list(zip(destinations, markers, strict=True))
    transaction.record.details[ADOPTED] = [
        {"path": destination.path_pattern, "table": destination.table_pattern}
        | ({"run": marker.run, "seal": marker.seal} if marker else {})
        for destination, marker in pairs
    ]
    used = [marker for destination, marker in pairs if marker and destination.is_numbered]
    run = max([transaction.number, *(marker.run + 1 for marker in used)])
    while any(d.once and replace(d, run=run).exists() for d in destinations):
        run += 1
    transaction.skip_to(
        run, max([transaction.record.last_event, *(marker.last_event for marker in used)])
    )
