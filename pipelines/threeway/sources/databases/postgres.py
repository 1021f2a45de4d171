"""PostgreSQL's dialect."""

import os
import re
from collections.abc import Hashable, Mapping
from typing import Any

import pyarrow as pa

from threeway.sources.databases.session import WritingSession
from threeway_core import sql

# An address's own values come later, and so win. Without these, a dead host is awaited for hours.
_PATIENCE = {"keepalives_idle": 30, "keepalives_interval": 10, "tcp_user_timeout": 60_000}
_CONNECT_SECONDS = 10
# These last for one transaction, as a pooler may give the connection to others afterwards.
_SETTINGS = """SET LOCAL TimeZone = {}; SET LOCAL IntervalStyle = postgres;
    SET LOCAL DateStyle = ISO; SET LOCAL client_encoding = UTF8; SET LOCAL extra_float_digits = 1;
    SET LOCAL standard_conforming_strings = on; SET LOCAL synchronize_seqscans = off;
    SELECT set_config('lock_timeout', '60s', true) WHERE current_setting('lock_timeout') = '0'"""

# The driver gives `money` in cents, `char(n)` padded, an infinite time as some finite one, and
# a type that it does not know as bytes. So the server converts all but the plain types.
_PLAIN = ("bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "bytea")
_NUMBER = "trim_scale(nullif({0}::numeric, 'NaN'))::text"
_TIME = "CASE {0} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-02' ELSE {0} END"
_JSON, _TEXT = "to_jsonb({0})::text", "{0}::text"
_FORMS = dict.fromkeys(_PLAIN, "{0}") | dict.fromkeys(("numeric", "money"), _NUMBER)
_FORMS |= dict.fromkeys(("date", "timestamp", "timestamptz"), _TIME)
# `doc -> 'status'` may be a JSON string or null, which must not become `"x"` in quotes or `null`.
_DOCUMENT = "_typeof({0}) IN ('string', 'null') THEN {0} #>> '{{}}' ELSE {0}::text END"
_FORMS |= {kind: f"CASE WHEN {kind}{_DOCUMENT}" for kind in ("json", "jsonb")}
_FORMS["interval"] = "replace({0}::text, '+', '')"  # DuckDB cannot read `-1 days +02:00:00`

_COLUMN_TYPES = {
    pa.bool_(): "boolean",
    pa.int64(): "bigint",
    pa.float64(): "double precision",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp without time zone",
    pa.timestamp("us", "UTC"): "timestamp with time zone",
}
_LONGEST_NAME = 63  # bytes; PostgreSQL cuts a longer one short


class PostgresSession(WritingSession):
    """A connection to PostgreSQL 13 or later."""

    module, extra, system = "adbc_driver_postgresql", "postgres", "PostgreSQL"
    outages = re.compile(
        "connection|timeout|could not (translate|receive|send)|database system is|too many clients"
        "|deadlock|conflict with recovery|SSL SYSCALL"
    )

    def _connect(self, driver: Any) -> Any:
        options: dict[str, object] = {"fallback_application_name": "threeway", **_PATIENCE}
        if "PGCONNECT_TIMEOUT" not in os.environ:
            options["connect_timeout"] = _CONNECT_SECONDS
        pairs, uri = [f"{name}={value}" for name, value in options.items()], self.address.uri
        if uri.startswith("postgresql://"):
            login, at, rest = uri.rpartition("@")
            place, _, own = rest.partition("?")
            uri = f"{login}{at}{place}?{'&'.join(filter(None, [*pairs, own]))}"
        else:
            uri = " ".join([*pairs, uri])
        return driver.connect(uri, autocommit=True)

    def _cause(self, message: str) -> str:
        _, is_connecting, why = message.partition("Failed to connect: ")
        if is_connecting and not why.startswith(("connection to server", "could not translate")):
            # libpq quotes the piece that it cannot parse, which may be a piece of the password.
            return "its address is malformed; in a URL, a password needs %25 for % and %26 for &"
        return super()._cause(message)

    def begin_reading(self, timezone: str) -> None:
        settings = _SETTINGS.format(sql.literal(timezone))
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", settings)

    def begin_writing(self) -> None:
        self.run("BEGIN ISOLATION LEVEL READ COMMITTED", _SETTINGS.format("UTC"))

    def _readable(self, subquery: str, only_headings: bool) -> tuple[list[str], str]:
        with self.cursor() as cursor:
            schema = cursor.adbc_execute_schema(f"SELECT * FROM {subquery} found")
        cells = [f"c{place}" for place in range(len(schema))]
        forms = [self._form(one).format(cell) for one, cell in zip(schema, cells, strict=True)]
        select = f"SELECT {', '.join(forms)} FROM {subquery} found({', '.join(cells)})"
        return schema.names, select + " LIMIT 0" * only_headings

    def _form(self, column: Any) -> str:
        name = column.metadata[b"POSTGRESQL:type"].decode()
        if unknown := re.fullmatch(r"unnamed<oid:(\d+)>", name):
            nested = f"SELECT 1 FROM pg_type WHERE oid = {unknown[1]} AND typcategory IN ('A', 'C')"
            return _JSON if self.rows(nested) else _TEXT
        if name == "numeric" and _fits_a_double(int(column.metadata.get(b"POSTGRESQL:typmod", -1))):
            return "{0}::float8"  # which is much cheaper than text from here on
        return _JSON if pa.types.is_nested(column.type) else _FORMS.get(name, _TEXT)

    def digest(self, query: str) -> Hashable:
        hashes = "count(*), sum(hashtextextended((threeway_row.*)::text, 0))::text"
        return self.rows(f"SELECT {hashes} FROM ({query}\n) threeway_row")[0]

    def table(self, name: str) -> tuple[str, str]:
        schema, _, name = name.lower().rpartition(".")
        if not (schema := schema or self.rows("SELECT current_schema()::text")[0][0]):
            raise OSError("the table needs a schema, as the search path has none")
        return schema, _whole(name)

    def columns(self, schema: str, name: str) -> dict[str, str] | None:
        found = self.rows(
            f"""SELECT relkind IN ('r', 'p'), attname::text, format_type(atttypid, -1)
            FROM pg_class LEFT JOIN pg_attribute
                ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
            WHERE pg_class.oid = {_regclass(schema, name)} ORDER BY attnum"""
        )
        if all(is_table and column for is_table, column, _ in found):
            return {column: kind for _, column, kind in found}
        return None

    def column_type(self, kind: Any) -> str:
        return _COLUMN_TYPES.get(kind, "text")

    def create_schema(self, schema: str) -> None:
        # IF NOT EXISTS would ask for the right to create one, even where it is there.
        if not self.rows(f"SELECT 1 FROM pg_namespace WHERE nspname = {sql.literal(schema)}"):
            self.run(f"CREATE SCHEMA {sql.identifier(schema)}")

    def refuse_emptying(self, schema: str, name: str) -> None:
        if referring := self.rows(
            f"""SELECT conrelid::regclass::text FROM pg_constraint
            WHERE confrelid = {_regclass(schema, name)} ORDER BY 1"""
        ):
            raise OSError(f"{referring[0][0]} has a foreign key to it, and its rows are replaced")

    def needs_casts(self, ours: Mapping[str, str], theirs: Mapping[str, str]) -> bool:
        return any(theirs[name] != kind for name, kind in ours.items())

    def insert(self, schema: str, name: str, rows: Any, casts: Mapping[str, str] | None) -> None:
        names = [sql.identifier(_whole(column)) for column in rows.schema.names]
        if not casts:
            with self.cursor() as cursor:
                cursor.adbc_ingest(name, rows, "append", db_schema_name=schema)
            return
        # A binary COPY would take a double's bytes for a bigint's. Through text, a value that
        # does not fit is an error.
        cells = (f"{sql.identifier(one)}::text::{casts[one]}" for one in rows.schema.names)
        with self.cursor() as cursor:
            cursor.adbc_ingest("threeway_rows", rows, "create", temporary=True)
        self.run(
            f"""INSERT INTO {sql.identifier(schema)}.{sql.identifier(name)} ({", ".join(names)})
            SELECT {", ".join(cells)} FROM pg_temp.threeway_rows"""
        )


def _fits_a_double(modifier: int) -> bool:
    """Whether each value of a `numeric(p, s)` prints as the same digits once it is a double."""
    precision, scale = divmod(modifier - 4, 1 << 16)
    return 0 < precision <= 15 and scale <= 4


def _regclass(schema: str, name: str) -> str:
    return f"to_regclass({sql.literal(f'{sql.identifier(schema)}.{sql.identifier(name)}')})"


def _whole(name: str) -> str:
    if len(name.encode()) > _LONGEST_NAME:
        raise OSError(f"the name `{name}` is longer than PostgreSQL's {_LONGEST_NAME} bytes")
    return name
