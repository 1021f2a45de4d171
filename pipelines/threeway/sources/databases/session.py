"""A connection through ADBC, in standard SQL. Each dialect that is tested has a subclass."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from threeway.extras import import_extra
from threeway.sources.databases.addresses import Address

_DRIVERS_WORDS = re.compile(
    r"""(?x) ^(?:[A-Z_]+:\ )? (?:\[\w+\]\ )?
    (?: Failed\ to\ execute\ query\ '(?s:.*?)':\ | Failed\ to\ .*?:\ )?
    (?: .*?(?:ERROR|FATAL):\ \ )?"""
)


class Session:
    """One connection. Whatever fails is an `OSError` that quotes no secret.

    It is a `ConnectionError` where trying again later may be all that it takes.
    """

    module, extra, system = "adbc_driver_manager", "postgres", "an ADBC driver"
    outages = re.compile("(?i)connection|time ?out|timed out")

    def __init__(self, address: Address, writes: bool = False) -> None:
        self.address, self.writes = address, writes
        driver = import_extra(f"{self.module}.dbapi", self.extra, self.system)
        self._errors = driver.Error, OSError, pa.ArrowException, UnicodeError
        with self._translating():
            self._connection = self._connect(driver)

    def _connect(self, driver: Any) -> Any:
        # The URL's scheme names the driver. With autocommit off, all reads are one transaction.
        return driver.connect(uri=self.address.uri)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(*self._errors):  # the database rolls back what was not committed
            self._connection.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            cause = self._cause(self.address.scrubbed(str(error)))
            raise (ConnectionError if self.outages.search(cause) else OSError)(cause) from None

    def _cause(self, message: str) -> str:
        """Only the first line, as the others repeat the query and may quote a row."""
        return _DRIVERS_WORDS.sub("", message).partition("\n")[0].strip()

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """A cursor, within which the driver's errors are translated."""
        with self._translating(), self._connection.cursor() as cursor:
            yield cursor

    def run(self, *statements: str) -> None:
        """Execute statements that give no rows."""
        for statement in statements:
            with self.cursor() as cursor:
                cursor.executescript(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """The few rows of a query about the database."""
        with self.cursor() as cursor:
            return list(cursor.execute(query).fetchall())

    def begin_reading(self, timezone: str) -> None:
        """Start the read-only transaction in which every later query sees one moment."""

    def copy(self, query: str, path: Path, only_headings: bool = False) -> None:
        """Stream a query's rows into a Parquet file, in types that keep their meaning."""

        names, select = self._readable(f"({query}\n)", only_headings)
        with self.cursor() as cursor:
            reader = cursor.execute(select).fetch_record_batch()
            fields = zip(names or reader.schema.names, reader.schema.types, strict=True)
            schema = pa.schema(fields)
            with pq.ParquetWriter(path, schema, use_dictionary=False, store_schema=False) as file:
                for batch in self._batches(reader):
                    file.write_batch(pa.record_batch(batch.columns, schema=schema))

    def _readable(self, subquery: str, only_headings: bool) -> tuple[list[str], str]:
        """The names of a query's columns, unless the SELECT that follows them has these."""
        return [], f"SELECT * FROM {subquery} found" + " WHERE 1 = 0" * only_headings

    def _batches(self, reader: Any) -> Iterator[Any]:
        yield from reader

    def digest(self, query: str) -> Hashable | None:
        """A value that changes with a query's rows, if the database can work one out itself."""
        return None


class WritingSession(Session, ABC):
    """A connection to a database whose dialect is known well enough to hold outputs."""

    @abstractmethod
    def begin_writing(self) -> None:
        """Start the transaction of one write."""

    @abstractmethod
    def table(self, name: str) -> tuple[str, str]:
        """The schema and the name that an output's table has here."""

    @abstractmethod
    def columns(self, schema: str, name: str) -> dict[str, str] | None:
        """A table's column types by name: none if it is absent, and None if it is no table."""

    @abstractmethod
    def column_type(self, kind: Any) -> str:
        """The type of a new column that holds this Arrow type."""

    def create_schema(self, schema: str) -> None:
        """Make sure that a schema is there."""

    def refuse_emptying(self, schema: str, name: str) -> None:
        """Raise if deleting a table's rows would reach into another table."""

    def needs_casts(self, ours: Mapping[str, str], theirs: Mapping[str, str]) -> bool:
        """Whether values of our column types must be converted to fit a table's."""
        return False

    def insert(self, schema: str, name: str, rows: Any, casts: Mapping[str, str] | None) -> None:
        """Add the rows of an Arrow stream to a table. `casts` has its types, if they differ."""
        with self.cursor() as cursor:
            cursor.adbc_ingest(name, rows, "append")
