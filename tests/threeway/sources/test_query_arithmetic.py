"""Arithmetic in a query, against fractions."""

import math
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import HEAD
from tests.threeway.sources.queries import answer, rows_of
from threeway import DataError

LEDGER = "id,x\nA,30.30\nA,-10.10\nA,-20.20\n"


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_balance_that_is_paid_off_is_zero(project, kind):
    project.write("e.csv", LEDGER)
    table = pa.table({"id": ["A"] * 3, "x": [30.3, -10.1, -20.2]})
    pq.write_table(table, project.folder / "e.parquet")
    select = "select id, sum(x) as balance from e group by id having sum(x) = 0"
    head = f'{HEAD}evidence e = query("{select}", e: file("e.{kind}")) key id\n'
    project.define("stage s { accept when e.balance = 0 }", "id\nA\n", head).run()
    assert project.decisions() == {"A": "accept"}


TRUTHS = [
    "a + b = 0.3",
    "a + b in (0.3, 7)",
    "a + b - 0.3 = 0",
    "a * 3 = 0.3",
    "floor(a * 3 * 10) = 3 and ceil(a * 3 * 10) = 3",
    "floor((a + 0.7) * 10) = 8",
    "round(c, 2) = 2.68 and round(-c, 2) = -2.68 and c.round(2) = 2.68",
    "round(c * 1000, -1) = 2680",
    "round_even(c + 0.01, 2) = 2.68",
    "trunc(b + 0.09, 2) = 0.29",
    "(a + 0.905)::decimal(10, 2) = 1.01",
    "(a * 25)::int = 3",
    "a::float + b::real = 0.3",
    "0.3 % a = 0 and mod(0.7, b) = 0.1 and fmod(0.3, a) = 0 and fdiv(0.3, a) = 3",
    "0.7 // b = 3",
    "b / 0.3 = 2 / 3",
    "a / 3 * 3 = a and a / 3 + a / 3 + a / 3 = a and 1 / 49 * 49 = 1",
    "pow(1 + a, 2) = 1.21 and sqrt(a * a) = a",
    "list_sum([a, b, -0.3]) = 0",
    "[v + a for v in [b]] = [0.3]",
    "(select a + b) = 0.3",
    "a * 1e300 * 1e8 > 9.9e306 and a * 1e-300 > 0 and a * 1e-20 + b * 1e-20 < 3.1e-21",
    "a + 12345678901234.46 - 12345678901234.55 = 0.01",
    "(9007199254740993 + 2)::text = '9007199254740995'",
    "a + '1' = 1.1",
    "round(" * 12 + "c" + ", 2)::decimal(9, 3) * 1" * 12 + " = 2.68",
    " + ".join(["a"] * 60) + " = 6",
]


def test_what_is_true_on_paper_is_true(tmp_path):
    [found] = rows_of(tmp_path, f"select {', '.join(TRUTHS)} from e", e="a,b,c\n0.1,0.2,2.675\n")
    assert [truth for truth, holds in zip(TRUTHS, found, strict=True) if not holds] == []


def test_what_has_no_value_is_null(tmp_path):
    nothing = ["a / z", "z / z", "a % z", "a // z", "1 // 0", "ln(z)", "sqrt(-a)", "exp(a * 999)"]
    nothing += ["pow(-a, 0.5)", "a * 1e308 * 10", "try_cast(t as double)", "corr(a, z) over ()"]
    select = f"select {', '.join(f'{one} > 0' for one in nothing)} from e"
    assert rows_of(tmp_path, select, e="a,z,t\n5,0,NaN\n") == [(None,) * len(nothing)]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("select sum(x) filter (where x < 0) from e", -30.3),
        ("select sum(distinct x) from (from e union all from e)", 0),
        ("select avg(x) from e", 0),
        ("select sum(x / 3) from e", 0),
        ("select product(x) from e", 6181.806),
        ("select sum(sum(x)) over () from e group by x limit 1", 0),
        ("select median(x::decimal(9, 2) + 0.01 * (x < -20)::int) from e where x < 0", -15.145),
        ("select count(distinct y) from (select x * 3 y from e union all select 90.9)", 3),
        ("select round(sum(x) + 2.675, count(*)::int - 1) from e", 2.68),
        ("select [v / max(x) for v in list(x)][1] from e", 1),
        ('select "sum(x)" from (select sum(x) from e)', 0),
        ("select x + 1 from e group by x + 1 order by x + 1 limit 1 + 0", -19.2),
        ("select count(*) from range(1 + 2)", 3),
        ("select sum(x * 1e30) from e where x > 0", 3.03e31),
    ],
)
def test_aggregates(tmp_path, select, expected):
    assert answer(tmp_path, select, e=LEDGER) == expected


def decimals(digits, places):
    return st.integers(-(10**digits), 10**digits).map(lambda n: Decimal(n).scaleb(-places))


def half_away(x, places):
    return Fraction(math.floor(abs(x) * 10**places + Fraction(1, 2)), 10**places) * (x > 0 or -1)


FORMULAS = {
    "a + b - c": lambda a, b, c: a + b - c,
    "a * b + c": lambda a, b, c: a * b + c,
    "a / b": lambda a, b, c: a / b,
    "a / b * b": lambda a, b, c: a,
    "a / b * 100 = 100 * a / b": lambda a, b, c: True,
    "a * (1 / 3) > a / 3": lambda a, b, c: False,
    "a % b": lambda a, b, c: a - b * int(a / b),
    "a // b": lambda a, b, c: int(a / b),
    "floor(a * 100)": lambda a, b, c: math.floor(a * 100),
    "round(a * b, 2)": lambda a, b, c: half_away(a * b, 2),
    "round(c, 2)": lambda a, b, c: half_away(c, 2),
}


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(decimals(8, 2), decimals(4, 3).filter(bool), decimals(7, 3)),
        min_size=40,
        max_size=40,
    )
)
def test_operators_agree_with_fractions(tmp_path_factory, rows):
    text = "a,b,c\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)
    found = rows_of(tmp_path_factory.mktemp("q"), f"select {', '.join(FORMULAS)} from e", e=text)
    exact = [map(Fraction, row) for row in rows]
    assert found == [tuple(float(f(a, b, c)) for f in FORMULAS.values()) for a, b, c in exact]


@settings(max_examples=12)
@given(st.lists(decimals(5, 2) | decimals(13, 2), min_size=1, max_size=40), st.booleans())
def test_sums_agree_with_fractions(tmp_path_factory, amounts, as_floats):
    amounts = [*amounts, -sum(amounts)]
    source = "n,x\n" + "".join(f"{n},{x}\n" for n, x in enumerate(amounts))
    if as_floats:
        source = pa.table({"n": range(len(amounts)), "x": [float(x) for x in amounts]})
    select = "select sum(x) over w, avg(x) over w from e window w as (order by n) order by n + 0"
    totals = enumerate(accumulate(map(Fraction, amounts)), 1)
    expected = [(float(total), float(total / count)) for count, total in totals]
    assert rows_of(tmp_path_factory.mktemp("q"), select, e=source) == expected


@settings(max_examples=6)
@given(st.lists(st.floats(-1e300, 1e300), min_size=30, max_size=30))
def test_a_float_keeps_all_its_digits(tmp_path_factory, floats):
    select = "select x * 1, x + 0, x / 1, sum(x), avg(x) from e group by n, x order by n"
    found = rows_of(tmp_path_factory.mktemp("q"), select, e=pa.table({"n": range(30), "x": floats}))
    assert found == [(x,) * 5 for x in floats]


def test_a_large_sum_of_whole_numbers_keeps_its_digits(tmp_path):
    source = pa.table({"x": [2**62 + 1] * 3})
    assert answer(tmp_path, "select sum(x) from e", e=source) == 3 * (2**62 + 1)


ACCOUNTS = "account\n123456789012345680\n123456789012345679\n"


@pytest.mark.parametrize(
    "select",
    [
        "from e where account::hugeint = 123456789012345679",
        "from e where account = '123456789012345679'",
        "from e join f using (account)",
    ],
)
def test_long_accounts_are_told_apart(tmp_path, select):
    other = pa.table({"account": [123456789012345679]})
    assert answer(tmp_path, f"select count(*) {select}", e=ACCOUNTS, f=other) == 1


@pytest.mark.parametrize(
    "source", [ACCOUNTS, "account\n123456789012345680\n", pa.table({"account": [1.2345678e17]})]
)
def test_a_long_account_is_not_compared_as_a_float(tmp_path, source):
    with pytest.raises(DataError, match="column `account`"):
        answer(tmp_path, "select count(*) from e where account = 123456789012345679", e=source)


CLAUSES = [
    "select v from e group by v having {sum} > 3 and {v} > 0",
    "select v, {sum} as u from e group by v having u > 3 order by {sum}, {v}",
    "select v as o, x as u, {sum} from e group by o, u, v, x having {x} > 0",
    "select x from e qualify {window} > 3 and {x} > 0",
    "select v, sum({sum}) over (order by {v}) from e group by v qualify rank() over () + 0.5 > 1",
    "select {x}, count(*) from e group by {x} order by {x}",
    "select {x} as y, y * 2 from e where y > 1",
    "select {v}, {sum} from e group by all order by all",
    "select {v}, {sum} from e group by rollup ({v})",
    "select distinct {x} from e order by {x}",
    "select distinct on ({v}) x from e order by {v}, x",
    "select x, n from e join (select x + 0 as n from e) on {x} > n",
    "select x, n from e left join (select x + 0 as n from e) on {x} = n",
    "select x, n from e asof join (select x + 0 as n from e) on {x} >= n",
    "select (select max(n + {x}) from (select x + 0 as n from e)) from e",
    "select (select {sum} from e where v = outside.v + 0) from e outside",
    "select v from e group by v having {sum} > (select avg(x) from e)",
    "select x, n from e, lateral (select {x} as n)",
    "select sum(x) filter (where {x} > 2), list(x order by {x} desc) from e",
    "select sum(x) over (order by {x} range between 1 + 1 preceding and current row) from e",
    "select unnest([x, {x}]) * 2 from e",
    "select [u + {x} for u in [1, 2]] from e",
    "from (values (1.5::double * 2, 1 + 1)) limit 2 - 1",
    "with recursive r(n) as (select max(x) from e union select n - 1 from r where n > 0) from r",
    "select t from e group by t having left(t, 1) = 'a' and t like 'a%' and median(x) > 0",
    "select v from e group by v having max(try_cast(d as date)) + 1 > date '2026-03-02'",
    "select d from e group by d having epoch(try_cast(d as timestamp)) > 0",
]


@pytest.mark.parametrize("clause", CLAUSES)
def test_where_floats_are_exact_each_clause_gives_what_duckdb_does(tmp_path, clause):
    parts = {name: f"round(({name} * 3 - 1) / 2 + {name} % 2, 1)" for name in "xv"}
    select = clause.format(**parts, sum="(sum(x) * 2 - avg(x))", window="sum(x) over (order by x)")
    e = pa.table(
        {
            "x": [1.0, 2.5, 4.0, 6.0],
            "v": [1.0, 1.0, 2.0, 3.0],
            "t": ["ab", "ab", "b", "c"],
            "d": ["2026-03-01", "2026-03-02", "2026-03-03", "no"],
        }
    )
    with duckdb.connect() as plain:
        plain.register("e", e)
        expected = plain.execute(select).fetchall()
    assert expected
    assert sorted(rows_of(tmp_path, select, e=e), key=str) == sorted(expected, key=str)
