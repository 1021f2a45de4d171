"""The one read-only transaction in which a command reads all the sources of a database."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from threeway.sources.connectors.protocol import OutageError
from threeway.sources.databases.addresses import Address
from threeway.sources.leftovers import guard_scratch
from threeway_core.errors import DataError
from threeway_core.sql.database import Database

if TYPE_CHECKING:
    from threeway.sources.databases.session import Session


class Moment:
    """The open transactions of a command, and the copies that it has taken in them."""

    def __init__(self) -> None:
        self.copies: dict[Hashable, Path] = {}  # so that what is read twice is the same
        self._sessions: dict[Address, Session] = {}
        self._open = ExitStack()
        self._is_over = False

    @staticmethod
    def of(database: Database) -> "Moment":
        """That of the command whose rows are in `database`. It ends with that, at the latest."""
        if database not in _MOMENTS:
            guard_scratch(database)
            _MOMENTS[database] = Moment()
            database.on_close(_MOMENTS[database].end)
        return _MOMENTS[database]

    @contextmanager
    def reading(self, address: Address, name: str, timezone: str) -> Iterator["Session"]:
        """A database's transaction, in which a failure is blamed on the source `name`."""
        try:
            if address not in self._sessions:
                self._sessions[address] = self._open.enter_context(connect(address))
                self._sessions[address].begin_reading(timezone)
            yield self._sessions[address]
        except OSError as error:
            self._close()  # PostgreSQL refuses all that follows an error in a transaction
            kind = OutageError if isinstance(error, ConnectionError) else DataError
            raise kind(f"`{name}` cannot be read from {address.label}: {error}") from None
        if self._is_over:
            self._close()

    def end(self) -> None:
        """Close the transactions, which hold up a database's writers or its vacuum.

        Any later read, such as a guard's, has a transaction of its own.
        """
        self._is_over = True
        self._close()

    def _close(self) -> None:
        self._sessions.clear()
        self._open.close()


_MOMENTS: "WeakKeyDictionary[Database, Moment]" = WeakKeyDictionary()


def connect(address: Address, writes: bool = False) -> "Session":
    """A new connection, in the database's dialect."""
    from threeway.sources.databases.postgres import PostgresSession
    from threeway.sources.databases.session import Session
    from threeway.sources.databases.sqlite import SqliteSession

    dialects = {"postgresql": PostgresSession, "sqlite": SqliteSession}
    return dialects.get(address.system, Session)(address, writes)
