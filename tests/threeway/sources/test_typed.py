"""Sources whose columns have types of their own: Parquet, tables and frames."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import HEAD
from threeway import ThreewayError

DATA = {"ID": [42, 7, 8, 9], "Score ": [0.8, 0.2, float("nan"), None]}
DECISIONS = {"42": "accept", "7": "reject", "8": "defer", "9": "defer"}
TABLE = 'decision d\nitems rows = table("bank.duckdb", "loans") key id\n'

FRAMES = {
    "pandas": lambda: pd.DataFrame(DATA),
    "pandas index": lambda: pd.DataFrame(DATA).set_index("ID"),
    "pandas range index": lambda: pd.DataFrame(DATA).set_axis(pd.RangeIndex(4, name="n")),
    "pandas float16": lambda: pd.DataFrame(DATA).astype("float16"),
    "pandas float keys": lambda: pd.DataFrame(DATA).astype(float),
    "pandas categories": lambda: pd.DataFrame(DATA).astype({"ID": str}).astype({"ID": "category"}),
    "pandas mixed extra": lambda: pd.DataFrame(DATA).assign(note=[1, "a", None, 2.5]),
    "polars": lambda: pl.DataFrame(DATA),
    "polars float32": lambda: pl.DataFrame(DATA).cast({"Score ": pl.Float32, "ID": pl.String}),
    "arrow": lambda: pa.table(DATA),
    "arrow stream": lambda: pa.table(DATA).to_reader(),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_frames(project, frame):
    project.define().run(sources={"rows": frame()})
    assert project.decisions() == DECISIONS
    assert project.run(2, sources={"rows": frame()}).sources[0].unchanged


def test_a_changed_frame_is_read_again(project):
    frame = pd.DataFrame(DATA)
    project.define().run(sources={"rows": frame})
    frame.loc[2, "Score "] = 0.9
    project.run(2, sources={"rows": frame})
    assert project.decisions() == DECISIONS | {"8": "accept"}


def test_a_pandas_column_of_mixed_types_is_read_like_text(project):
    project.define().run(sources={"rows": pd.DataFrame({"id": [1, "b"], "score": ["0.9", None]})})
    assert project.decisions() == {"1": "accept", "b": "defer"}


def test_pandas_keys_may_be_a_range_index_or_huge(project):
    frame = pd.DataFrame({"score": [1, 0]}, pd.RangeIndex(1, 3, name="id"))
    project.define().run(sources={"rows": frame})
    project.run(2, sources={"rows": pd.DataFrame({"id": [2**70], "score": [1]})})
    assert project.decisions() == {"1": "accept", "2": "reject", str(2**70): "accept"}


def test_latest_by_compares_a_frames_times_and_integers(project):
    project.define(head=HEAD.replace("key id", "key id latest by at"))
    for number, (at, score) in enumerate([(20260301, 0.5), (datetime(2026, 2, 1), 0.9)], 1):
        project.run(number, sources={"rows": pa.table({"id": [1], "at": [at], "score": [score]})})
    assert project.decisions() == {"1": "defer"}


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"rows": None}, "is None"),
        ({"rows": {"id": [2**70]}}, "cannot be read"),
        ({"rows": 42}, "cannot be read"),
        ({"rows": pl.DataFrame(DATA).lazy()}, "cannot be read"),
        ({"rows": pa.table({"id": [1], "score": ["x"]})}, "<rows>, row 1, column `score`"),
        ({"rows": pa.table({"id": [2.0**60], "score": [1]})}, "too large to be exact"),
        ({"rows": pd.DataFrame()}, "no column"),
        ({"rows": ""}, "is empty"),
        ({"rows": "."}, "is a folder"),
        ({"row": "x.csv"}, "no source called `row`"),
    ],
)
def test_bad_overrides(project, sources, message):
    with pytest.raises(ThreewayError, match=message):
        project.define().run(sources=sources)
    assert project.contents() is None


def test_source_option_is_relative_to_the_working_directory(project, monkeypatch):
    project.define(items="id,score\nx,1\n")
    monkeypatch.chdir(project.write("elsewhere/keep", "").parent)
    pq.write_table(pa.table(DATA), "today.parquet")
    assert project.cli("run", "--source", "ROWS=today.parquet").exit_code == 0
    assert project.decisions() == DECISIONS


def test_parquet_keys_meet_text_keys_and_times_are_utc(project):
    head = HEAD + 'evidence e = file("e.parquet") key id\n'
    stage = 'stage s { accept when e.seen = "2026-01-01 10:00" and e.seen < as_of and e.sum = 0.1 }'
    project.define(stage, "id\n42\n0042\n", head)
    noon = datetime(2026, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    assert noon.astimezone(UTC).hour == 10
    rows = {"id": [Decimal("42.00")], "seen": [noon], "sum": [Decimal("0.10")]}
    pq.write_table(pa.table(rows), project.folder / "e.parquet")
    project.run()
    assert project.decisions() == {"42": "accept", "0042": "defer"}


@pytest.mark.parametrize("read_only", [None, True, False])
def test_a_table_or_view_even_while_the_caller_has_it_open(project, read_only):
    path = project.folder / "bank.duckdb"
    with duckdb.connect(path) as bank:
        bank.execute("CREATE TABLE t AS SELECT 1 id, 0.9 score; CREATE VIEW Loans AS FROM t")
    bank = None if read_only is None else duckdb.connect(path, read_only=read_only)
    project.define(head=TABLE).run()
    assert project.decisions() == {"1": "accept"}
    assert project.run(2).sources[0].unchanged
    if bank:
        assert bank.execute("SELECT count(*) FROM t").fetchall() == [(1,)]
        bank.close()


def test_a_missing_table_or_database_is_named(project):
    project.define(head=TABLE)
    with pytest.raises(ThreewayError, match="there is no file"):
        project.run()
    with duckdb.connect(project.folder / "bank.duckdb") as bank:
        bank.execute("CREATE TABLE loan (id INT)")
    with pytest.raises(ThreewayError, match=r"(?s)no table `loans`.*`loan`"):
        project.run()
    project.write("bank.duckdb", "id,score\n" * 2000)
    with pytest.raises(ThreewayError, match="cannot be read"):
        project.run()
