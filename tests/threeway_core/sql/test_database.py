"""What every connection to DuckDB may assume."""

import duckdb
import pytest

from threeway_core.sql import database
from threeway_core.sql.database import Database, connect_file

SETTINGS = "SELECT current_setting('autoinstall_known_extensions'), current_setting('TimeZone')"


def test_an_optimizer_that_duckdb_lacks_is_not_named(monkeypatch):
    monkeypatch.setattr(database, "_SLOW_OPTIMIZERS", ("since_removed", "top_n"))
    with Database() as opened:
        assert opened.value("SELECT current_setting('disabled_optimizers')") == "top_n"
    monkeypatch.setattr(database, "_SLOW_OPTIMIZERS", ("since_removed",))
    with Database() as opened:
        assert opened.value("SELECT 1") == 1


def test_a_file_is_opened_offline(tmp_path):
    with connect_file(tmp_path / "a.duckdb", timezone="Asia/Tokyo") as connection:
        assert connection.execute(SETTINGS).fetchall() == [(False, "Asia/Tokyo")]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_file_that_the_caller_has_open_keeps_its_settings(tmp_path, read_only):
    path = tmp_path / "a.duckdb"
    duckdb.connect(path).close()
    with duckdb.connect(path, read_only) as theirs:
        theirs.execute("SET TimeZone = 'Asia/Tokyo'")
        with connect_file(path, read_only=True) as ours:
            assert ours.execute(SETTINGS).fetchall() == [(False, "UTC")]
        assert theirs.execute(SETTINGS).fetchall() == [(True, "Asia/Tokyo")]
        duckdb.connect(path, read_only).close()
