"""Writes a spec's outputs so that a crash loses none and repeats none.

Each is first written under a hidden name, before the run commits, so an output that cannot be
written undoes the run. After the commit it is marked as this run's, and then renamed. The hidden
name holds the run's seal: if a file of that name is still there at the next run, it was never
delivered; once it is gone, it was.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import duckdb

from threeway.atomic import preparing
from threeway.ledger import RunTransaction
from threeway.outputs import ownership
from threeway.outputs.destination import Destination
from threeway.outputs.exports import export
from threeway.outputs.markers import Marker
from threeway.outputs.ownership import OutputTakenError, Ownership
from threeway.outputs.pending import pending_queries
from threeway.outputs.rows import has_rows
from threeway.sources.connectors.protocol import OutageError
from threeway.specs import folder_of
from threeway_core.errors import ThreewayError
from threeway_core.sql.zones import local


@dataclass(frozen=True)
class Delivery:
    """An output of a committed run, waiting under its hidden name."""

    destination: Destination
    owner: Marker
    seal: str | None  # in that name

    def publish(self) -> None:
        """Mark the output as this run's, then give it its real name."""
        # Format 1 recorded no pattern, and so nothing to name a marker after.
        for place in self.destination.marker_places if self.seal else ():
            self.owner.write(place)
        self.destination.put_in_place(self.seal)


def claim(transaction: RunTransaction, adopt: bool = False, dry_run: bool = False) -> list[str]:
    """Stop unless the outputs are this ledger's, then deliver what the run before it still owes.

    With `adopt`, they become this ledger's, and the transaction may get a later number. A dry run
    delivers nothing.
    """
    destinations = _destinations(transaction)
    for number, destination in enumerate([] if adopt else destinations, 1):
        with _blaming_output(transaction, number, destination):
            Ownership(transaction, destination).refuse_other_owner()
    late = publish([] if dry_run else list(_owed(transaction, adopt)), transaction.number - 1)
    if adopt and destinations:
        with _blaming(", ".join(map(str, destinations)), "nothing was committed"):
            ownership.adopt(transaction, destinations)
    return late


def _destinations(transaction: RunTransaction) -> list[Destination]:
    folder, policy = folder_of(transaction.spec), transaction.spec.policy
    date = local(transaction.record.as_of, policy.dialect.timezone).date().isoformat()
    return [
        Destination.of(folder, output, transaction.number, date, transaction.ledger.path)
        for output in policy.outputs
    ]


def _owed(transaction: RunTransaction, is_adopting: bool) -> Iterator[Delivery]:
    if not (previous := transaction.previous):
        return
    seal = previous.seal if previous.language > 1 else None
    for owed in previous.deliveries:
        folder = folder_of(transaction.spec)
        place = Destination.owed(folder, owed, previous.run, transaction.ledger.path)
        if place.pending(seal).exists():
            with _blaming(str(place), "nothing was committed"):
                marker = Ownership(transaction, place).marker
            if is_adopting or marker is None or marker.names(transaction.ledger):
                yield Delivery(place, Marker.of(transaction.ledger, previous), seal)


def seal(transaction: RunTransaction) -> None:
    """Record the changes that the run must deliver, then seal it."""
    transaction.record.deliveries = [
        place.record for place in _destinations(transaction) if place.once
    ]
    transaction.seal()


def check_destinations(transaction: RunTransaction) -> None:
    """Stop unless a sealed run's outputs may replace what is there now."""
    is_adopting = ownership.ADOPTED in transaction.record.details
    for number, destination in enumerate(_destinations(transaction), 1):
        with _blaming_output(transaction, number, destination):
            rights = Ownership(transaction, destination)
            if not is_adopting:
                rights.refuse_other_owner()  # another ledger may have come since the claim
            rights.refuse_other_data(is_adopting)


def commit(transaction: RunTransaction, skips_empty: bool = False) -> list[Delivery]:
    """Prepare a sealed run's outputs and commit it. `publish` then puts them in place.

    With `skips_empty`, the run gets no file or table of its own for changes or requests that it
    has none of. Nothing is then pending, so nothing is owed, and the marker keeps an earlier run.
    """
    outputs, destinations = transaction.spec.policy.outputs, _destinations(transaction)
    seal, is_adopting = transaction.record.seal, ownership.ADOPTED in transaction.record.details
    check_destinations(transaction)
    prepared = []
    with ExitStack() as undo:
        for number, (output, place) in enumerate(zip(outputs, destinations, strict=True), 1):
            with _blaming_output(transaction, number, place):
                may_skip = skips_empty and place.once and not place.is_appended
                if may_skip and not has_rows(transaction, output):
                    continue
                prepared.append(place)
                for stem, query in pending_queries(transaction, output, place).items():
                    with preparing(stem, seal, like=place.target) as pending:
                        export(transaction.ledger.database, query, pending, place.ending)
                    undo.callback(pending.unlink, missing_ok=True)
                place.rehearse(seal)
                if not is_adopting:
                    Ownership(transaction, place).clear_abandoned()
        undo.pop_all()
    owner = Marker.of(transaction.ledger, transaction.record)
    transaction.ledger.commit()
    return [Delivery(destination, owner, seal) for destination in prepared]


def publish(deliveries: list[Delivery], run: int) -> list[str]:
    """Put a committed run's outputs in place, and give their names."""
    consequence = f"run {run} is committed, and the next run will write this"
    for delivery in deliveries:
        with _blaming(str(delivery.destination), consequence):
            delivery.publish()
    return [str(delivery.destination) for delivery in deliveries]


@contextmanager
def _blaming_output(
    transaction: RunTransaction, number: int, destination: Destination
) -> Iterator[None]:
    try:
        with _blaming(str(destination), "nothing was committed"):
            yield
    except OutputTakenError as error:
        raise transaction.spec.error(("output", number), error.message, error.hint) from None


@contextmanager
def _blaming(name: str, consequence: str) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.OperationalError, duckdb.CatalogException) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        kind = OutageError if isinstance(error, ConnectionError) else ThreewayError
        raise kind(f"{name} cannot be written: {cause}", consequence) from None
