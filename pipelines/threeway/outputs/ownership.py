"""Whose an output is. A hidden marker beside it names a ledger, and that ledger's last delivery.

A ledger may write the output if it is at the marker's path and has the marker's seal. So a copy
fails by its path, and a backup or a fresh ledger by the seal. The path is relative, which lets a
whole folder move, unless the output is on a server, and would then have two owners.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from threeway.ledger import Ledger, PastRuns, RunTransaction, reading
from threeway.options import Resources
from threeway.outputs.destination import Destination, RemoteDestination
from threeway.outputs.markers import Marker
from threeway.outputs.rows import column_names
from threeway.specs import LEDGER_ENDING, ledger_path
from threeway_core.errors import ThreewayError
from threeway_core.model.sources import RUN, File
from threeway_core.policy import DECISION_COLUMNS

ADOPTED = "adopted_outputs"  # in the details of a run
_ADOPT = "add --adopt-outputs to `threeway run`"
_TRIAL = "for a trial, use `threeway diff`, or a copy of the spec whose outputs go elsewhere"


class OutputTakenError(ThreewayError):
    """What is at an output's path is not this ledger's to replace."""


class Ownership:
    """What a ledger may do with one output."""

    def __init__(self, transaction: RunTransaction, destination: Destination) -> None:
        self._transaction, self._ledger, self._destination = (
            transaction,
            transaction.ledger,
            destination,
        )
        self._is_remote = isinstance(destination, RemoteDestination)
        self._places = destination.marker_places
        self.marker = Marker.read(self._places[0])
        if self.marker is None and destination.is_numbered and transaction.previous:
            self.marker = Marker.read(self._places[1])

    def refuse_other_owner(self) -> None:
        """Stop if another ledger has delivered here, or this one at a run that it now lacks."""
        marker, path = self.marker, self._ledger.path
        if marker is None:
            owner = None if self._is_remote else self._unmarked_owner()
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
        if destination.once and not destination.is_appended and destination.exists():
            raise OutputTakenError(
                f"{destination} is already there, and changes are never written twice",
                f"move it away; or, to go on from the next free number, {_ADOPT}",
            )
        if headings == [] or (headings and self._is_own(headings, is_adopting)):
            return
        is_of_decisions = set(DECISION_COLUMNS) <= set(headings or ())
        if not (is_of_decisions and is_adopting):
            what = "a file" if isinstance(destination.pattern, File) else "a view or a table"
            remedy = "add to" if destination.is_appended else "replace"
            raise OutputTakenError(
                f"{destination} is {what} of other data, which this output did not write",
                "move it away, or write the output elsewhere"
                + (f"; to {remedy} it, {_ADOPT}" if is_of_decisions else ""),
            )

    def clear_abandoned(self) -> None:
        """Remove other ledgers' markers, which a fresh run must not find after a crash."""
        for place in self._places:
            if (marker := Marker.read(place)) and not marker.names(self._ledger):
                place.write(None)

    def _is_abandoned(self, marker: Marker) -> bool:
        """Someone removed both the ledger and the output. A numbered one may have been consumed."""
        destination = self._destination
        may_be_consumed = destination.is_numbered or destination.once
        return not (may_be_consumed or marker.ledger.exists() or destination.exists())

    def _is_own(self, headings: list[str], is_adopting: bool) -> bool:
        destination = self._destination
        if not isinstance(destination, RemoteDestination):
            return headings in self._own_columns()
        if not (self.marker or is_adopting) and destination.holds_data():
            return False
        # A table that is altered in place has its new columns last, and may keep its old ones.
        known: set[str] = set()
        has_one = False
        for columns in self._own_columns():
            known |= set(columns)
            has_one |= set(columns) <= set(headings)
            if has_one and set(headings) <= known:
                return True
        return False

    def _own_columns(self) -> Iterator[list[str]]:
        transaction, destination = self._transaction, self._destination
        if self.marker or self._is_remote or not transaction.previous:
            policy = transaction.spec.policy
            for output in policy.outputs:
                if (output.destination, output.is_once) == (destination.pattern, destination.once):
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
            if Destination.of(destination.folder, output).series == destination.series:
                yield column_names(policy, output, record)


def adopt(transaction: RunTransaction, destinations: list[Destination]) -> None:
    """Record the taking over, and skip every run and event number that a consumer has seen."""
    markers = [Ownership(transaction, destination).marker for destination in destinations]
    pairs = list(zip(destinations, markers, strict=True))
    transaction.record.details[ADOPTED] = [
        destination.record | ({"run": marker.run, "seal": marker.seal} if marker else {})
        for destination, marker in pairs
    ]
    used = [marker for place, marker in pairs if marker and (place.is_numbered or place.once)]
    numbered = [place for place in destinations if place.once and place.pattern.mentions(RUN)]
    run = max([transaction.number, *(marker.run + 1 for marker in used)])
    while any(replace(place, run=run).exists() for place in numbered):
        run += 1
    transaction.skip_to(
        run, max([transaction.record.last_event, *(marker.last_event for marker in used)])
    )
