"""DuckDB, set up the way that every query here assumes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from threeway_core import sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_AUTO_INSTALL = "autoinstall_known_extensions"
# On a plan of many layers, the first takes exponential time and the second cubic.
_SLOW_OPTIMIZERS = ("partial_aggregate_pushdown", "projection_placement")
_SETTINGS = {
    _AUTO_INSTALL: "false",
    "autoload_known_extensions": "false",
    "ieee_floating_point_ops": "true",
    "python_enable_replacements": "false",
}


class Database:
    """An in-memory connection whose results are always fetched, so that no error goes unseen."""

    def __init__(
        self, settings: Mapping[str, str] | None = None, scratch_in: Path | None = None
    ) -> None:
        import duckdb

        self._names, self._closing = count(1), ExitStack()
        self._scratch = TemporaryDirectory(prefix="threeway-", dir=scratch_in)
        spill = {"temp_directory": str(self.scratch_file(".spill"))}
        self.connection: DuckDBPyConnection = duckdb.connect(
            config={**_SETTINGS, **spill, **(settings or {})}
        )
        self.run("SET TimeZone = 'UTC'; SET max_expression_depth = 10000")
        self.run("SET enable_progress_bar = false")
        self._optimizers = {name for (name,) in self.rows("SELECT name FROM duckdb_optimizers()")}
        self._disable(_SLOW_OPTIMIZERS)

    def _disable(self, optimizers: Sequence[str]) -> None:
        # DuckDB refuses the name of an optimizer that it does not have.
        known = ",".join(name for name in optimizers if name in self._optimizers)
        self.run(f"SET disabled_optimizers = {sql.literal(known)}")

    @contextmanager
    def joins_as_written(self, is_wanted: bool = True) -> Iterator[None]:
        """Within it, each join holds its right side in memory, and streams its left side.

        DuckDB takes a few filters to leave few rows, and would then hold millions of wide ones.
        """
        if is_wanted:
            self._disable((*_SLOW_OPTIMIZERS, "join_order", "build_side_probe_side"))
        yield
        if is_wanted:  # not after an error, which may have ended the transaction
            self._disable(_SLOW_OPTIMIZERS)

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, and delete the scratch files."""
        self.connection.close()
        self._closing.close()
        self._scratch.cleanup()

    def on_close(self, callback: Callable[[], object]) -> None:
        """Call this when the database is closed, before its scratch files are deleted."""
        self._closing.callback(callback)

    def new_name(self) -> str:
        """An unused name for a temporary table."""
        return f"scratch_{next(self._names)}"

    def temp_table(self, query: str) -> str:
        """The name of a new temporary table that holds a query's rows."""
        name = self.new_name()
        self.run(f"CREATE TEMP TABLE {name} AS {query}")
        return name

    def scratch_file(self, ending: str) -> Path:
        """An unused path in a private folder, which goes when the database is closed."""
        return Path(self._scratch.name).absolute() / (self.new_name() + ending)

    def register(self, arrow_table: object) -> str:
        """Expose an Arrow table to queries, and return the name that it has there."""
        name = self.new_name()
        self.connection.register(name, arrow_table)
        return name

    def run(self, statement: str) -> None:
        """Execute a statement, and discard its result."""
        self.rows(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """A query's rows, as tuples."""
        return self.connection.execute(query).fetchall()

    def records(self, query: str) -> list[dict[str, Any]]:
        """A query's rows, as dicts by column name."""
        result = self.connection.execute(query)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, query: str) -> Any:
        """A query's first cell, or None where it has no row."""
        rows = self.rows(query)
        return rows[0][0] if rows else None

    def column_types(self, relation: str) -> dict[str, str]:
        """The DuckDB type of each column of a relation, by name."""
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE SELECT * FROM {relation}")}


@contextmanager
def connect_file(
    path: Path,
    *,
    read_only: bool = False,
    timezone: str = "UTC",
    settings: Mapping[str, str] | None = None,
) -> Iterator["DuckDBPyConnection"]:
    """A connection to a DuckDB file that downloads no extension and ignores the machine's zone."""
    with _connect(path.absolute(), read_only, settings or {}) as connection:
        connection.execute(f"SET SESSION TimeZone = {sql.literal(timezone)}")
        # The setting belongs to the database, which the calling program may have open too.
        [(installs,)] = connection.execute(f"SELECT current_setting('{_AUTO_INSTALL}')").fetchall()
        if not installs:
            yield connection
            return
        with connection.cursor() as beside:  # outside any transaction that fails
            beside.execute(f"SET {_AUTO_INSTALL} = false")
            try:
                yield connection
            finally:
                beside.execute(f"SET {_AUTO_INSTALL} = true")


def _connect(path: Path, read_only: bool, settings: Mapping[str, str]) -> "DuckDBPyConnection":
    import duckdb

    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path, read_only, {**settings, _AUTO_INSTALL: "false"})
    # The calling program has it open, and a second connection must be made like its first.
    with suppress(duckdb.ConnectionException):
        return duckdb.connect(path, read_only)
    return duckdb.connect(path)
