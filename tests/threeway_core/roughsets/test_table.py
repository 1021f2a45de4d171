import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from threeway_core import roughsets as rs
from threeway_core.errors import ThreewayError

DATA = {
    "town": ["a", "a", "b", None, None],
    "size": [0.0, -0.0, 1.5, float("nan"), None],
    "d": ["yes", "no", "no", "yes", "no"],
}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pa.table,
        pd.DataFrame,
        pl.DataFrame,
        lambda data: pd.DataFrame(data, index=[9, 9, 3, 2, 1]).astype("category"),
        lambda data: pd.DataFrame(data, dtype=object),
        lambda data: pl.DataFrame(data).cast({"town": pl.Categorical, "size": pl.Float32}),
        lambda data: {name: np.array(cells, dtype=object) for name, cells in data.items()},
    ],
)
def test_every_kind_of_table_gives_the_same_result(make):
    table = rs.DecisionTable(make(DATA), "d")
    assert rs.approximate(table).positive.tolist() == [False, False, True, False, False]
    assert [str(rule) for rule in rs.minimal_rules(table)] == ["if town = b then d = no"]


def test_a_column_that_is_not_used_may_hold_anything():
    table = rs.DecisionTable(DATA | {"notes": [1, "x", [], {}, None]}, "d", on=["town"])
    assert rs.reduct(table) == ("town",)


@pytest.mark.parametrize(
    ("data", "on", "message"),
    [
        (DATA, ["twon"], "no column `twon`\n  hint: did you mean `town`"),
        (DATA, ["d"], "`d` is the decision"),
        ({"a": [], "d": []}, None, "no cases"),
        ({"a": [1, 2], "d": [1, None]}, None, "case 2 has no `d`"),
        ({"a": [1], "d": [1, 2]}, None, "`a` has 1 values, and the decision has 2"),
        ({"a": [1, "x"], "d": [1, 2]}, None, "`a` is not a column of one type"),
        ({"a": [[1], [2]], "d": [1, 2]}, None, "`a` holds lists"),
        ({"d": list(range(1001))}, None, "1,001 different values"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "a", "d"]), None, "two columns named `a`"),
        ([{"a": 1, "d": 2}], None, "expected a DataFrame"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(data, on, message):
    with pytest.raises(ThreewayError, match=message):
        rs.approximate(rs.DecisionTable(data, "d", on))


def test_cuts_fall_between_the_classes_at_round_numbers():
    ages = [18, 21, 24, 27, 33, 41, 52, 58, 63, 70, None]
    table = rs.DecisionTable({"age": ages, "d": list("nnnnyyyynny")}, "d")
    assert rs.cut_points(table, "age") == [30, 60]
    assert rs.cut_points(table, "age", bands=2) == [30]


def test_cuts_keep_large_neighbours_apart_and_leave_a_useless_column_whole():
    data = {"big": [1e12, 1e12 + 2] * 2, "same": [1] * 4, "noise": [1, 1, 2, 2], "d": [0, 1] * 2}
    table = rs.DecisionTable(data, "d")
    assert [rs.cut_points(table, name) for name in table.attributes] == [[1e12 + 1], [], []]
