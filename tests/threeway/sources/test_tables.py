"""A table in a user's database: which one a name means, and that its values arrive whole."""

from datetime import date, timedelta

import duckdb
import pytest

from threeway import DataError
from threeway.sources.connectors.tables import table_origin
from threeway.sources.rows import Field, Rows
from threeway_core.model.sources import Table
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.sql.database import Database
from threeway_core.values import DURATION, KEY, NUMBER, ValueType

DECISIONS = ", ".join(f"NULL AS {name}" for name in DECISION_COLUMNS)


def read(tmp_path, statements, name="t", kind=KEY, timezone="UTC"):
    path, source = tmp_path / "bank.duckdb", Table(path="bank.duckdb", name=name)
    path.unlink(missing_ok=True)
    with duckdb.connect(path) as bank:
        bank.execute(f"CREATE SCHEMA raw; CREATE SCHEMA risk; {statements}")
    with Database() as database:
        origins = table_origin(database, path, source, True, timezone)
        table = Rows(database, origins, source, [Field("x", kind, "x", "x")]).to_table()
        return database.value(f"SELECT x FROM {table}")


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (f"{10**30 + 1}::HUGEINT", KEY, str(10**30 + 1)),
        (f"{2**127 - 1}::HUGEINT", KEY, str(2**127 - 1)),
        (f"{2**128 - 1}::UHUGEINT", KEY, str(2**128 - 1)),
        (f"[{10**30 + 1}::HUGEINT]", KEY, f"[{10**30 + 1}]"),
        ("sum(5)", NUMBER, 5),
        (f"'{'a' * 32}'::UUID", KEY, "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        ("encode('Müller')", KEY, "Müller"),
        ("INTERVAL 1 MICROSECOND", DURATION, timedelta(microseconds=1)),
        ("-INTERVAL 2 DAY", DURATION, timedelta(days=-2)),
        ("INTERVAL 2 DAY", DURATION, timedelta(days=2)),
    ],
)
def test_values_arrive_whole(tmp_path, value, kind, expected):
    assert read(tmp_path, f"CREATE TABLE t AS SELECT {value} x", kind=kind) == expected


@pytest.mark.parametrize(("zone", "day"), [("UTC", 1), ("Asia/Tokyo", 2)])
def test_a_view_is_in_the_specs_zone(tmp_path, zone, day):
    view = "CREATE VIEW t AS SELECT (TIMESTAMPTZ '2026-03-01 20:00:00+00')::DATE x"
    assert read(tmp_path, view, kind=ValueType(name="date"), timezone=zone) == date(2026, 3, day)


def test_a_bare_name_is_never_a_guess(tmp_path):
    raw, other, main = (f"CREATE TABLE {s}.t AS SELECT '{s}' x;" for s in ("raw", "risk", "main"))
    output = f"CREATE TABLE risk.t AS SELECT 'output' x, {DECISIONS};"
    assert read(tmp_path, raw + other + main) == "main"
    assert read(tmp_path, raw + output) == "raw"
    assert read(tmp_path, raw + output, "risk.t") == "output"
    for tables in (raw + other, output, raw + output.replace("risk", "main")):
        with pytest.raises(DataError, match=r"(?s)`t` is ambiguous.*with its schema"):
            read(tmp_path, tables)
