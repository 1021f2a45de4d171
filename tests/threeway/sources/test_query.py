import json
from collections import defaultdict

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import HEAD, Project
from threeway import DataError, SpecError
from threeway.sources.query import run_in_sandbox
from threeway_core.sql.database import Database

# As text, 9 would be the largest amount and 9 February the last day.
EVENTS = """id;amount;seen;kind;ok
0042;9;09.02.2026;login;yes
0042;10,5;10.01.2026;reset;no
0042;100;01.03.2026;login;yes
42;7;01.01.2026;login;no
"""


def define(project, select, inputs='events: file("events/*")', declare=""):
    head = f'{HEAD}evidence e = query("""{select}""", {inputs}) key id\n{declare}\n'
    body = 'stage s { accept when arrived(e) }\noutput file("out.json") with [e.x]\n'
    return project.define(body, "id\n0042\n42\n", head)


def values(project, on=1, **options):
    project.run(on, **options)
    return [row["e.x"] for row in json.loads((project.folder / "out.json").read_text())]


def by_id(aggregate):
    return f"select id, {aggregate} as x from events group by id"


ANSWERS = [
    (by_id("sum(amount)"), ["119.5", "7"]),
    (by_id("max(amount)"), ["100", "7"]),
    (by_id("median(AMOUNT)"), ["10.5", "7"]),
    (by_id("round(avg(amount), 1)"), ["39.8", "7"]),
    (by_id("max(nullif(amount, null))"), ["100", "7"]),
    (by_id("list_max(list(amount))"), ["100", "7"]),
    (by_id("list(amount order by seen)[1] + 1"), ["11.5", "8"]),
    (by_id("max(case when ok then amount end)"), ["100", None]),
    (by_id("max(amount::double)"), ["100", "7"]),
    (by_id("max(seen)::date"), ["2026-03-01", "2026-01-01"]),
    (by_id("date_diff('day', min(seen), max(seen))"), ["50", "0"]),
    (by_id("epoch(max(seen) - min(seen)) / 86400"), ["50", "0"]),
    (by_id("max(amount) - min(amount)"), ["91", "0"]),
    (by_id("arg_min(kind, seen)"), ["reset", "login"]),
    (by_id("string_agg(kind[1], '' order by amount desc)"), ["lrl", "l"]),
    (by_id("max(kind::text)"), ["reset", "login"]),
    (by_id("count_if(ok)"), ["2", "0"]),
    (by_id("count(*) filter (where amount > '9' and kind = 'login')"), ["1", "0"]),
    (by_id("count(*) filter (where seen >= '2026-02-01')"), ["2", "0"]),
    (by_id("count(*) filter (where seen + interval 9 days > date '2026-02-01')"), ["2", "0"]),
    (by_id("max(amount)") + " order by id; -- done", ["100", "7"]),
    (by_id("max(amount)") + " order by all", ["100", "7"]),
    (
        "with t(id, a) as (select id, amount from events) select id, max(a) x from t group by 1",
        ["100", "7"],
    ),
    ("select id, max(v) x from (select *, amount as v from events) group by all", ["100", "7"]),
    (
        "select id, kind x from events qualify rank() over (partition by id order by seen) = 1",
        ["reset", "login"],
    ),
    ("select distinct on (id) id, kind x from events order by seen", ["reset", "login"]),
    ("select id, kind as x from events order by amount desc limit 1", ["login", None]),
    (
        """select id, kind x from events a
        where seen = (select min(seen) from events where id = a.id)""",
        ["reset", "login"],
    ),
    (
        """select id, max(v) x from (select id, null v from events
        union all select id, amount from events) group by id""",
        ["100", "7"],
    ),
    (
        """with t as (select id, strptime(seen, '%d.%m.%Y') as seen from events)
        select id, month(max(seen)) x from t group by id""",
        ["3", "1"],
    ),
    (
        """select id, sum(gap) x from (select id, amount - lag(amount) over w gap from events
        window w as (partition by id order by seen)) group by id""",
        ["89.5", None],
    ),
]


@pytest.mark.parametrize(("select", "expected"), ANSWERS, ids=[s[:70] for s, _ in ANSWERS])
def test_columns_are_typed_by_their_uses(project, select, expected):
    define(project, select).write("events/a.csv", EVENTS)
    assert values(project) == expected


def test_the_specs_types_reach_the_sources(project):
    select = by_id("max(seen)")
    define(project, select, declare='column e.x: date("%d/%m/%Y")')
    project.write("events/a.csv", "id,seen\n42,09/02/2026\n42,01/03/2026\n")
    assert values(project) == [None, "2026-03-01"]


def test_a_number_that_passes_through_keeps_its_sources_decimal_mark(project):
    inputs = 'events: file("a.csv", decimal: ",")'
    define(project, "select * from events", inputs, "column e.x: number")
    project.write("a.csv", "id;x;\n42;1.234;\n")
    assert values(project) == [None, 1234]


def count_where(condition):
    return by_id(f"count(*) filter (where {condition})")


@pytest.mark.parametrize(
    "condition",
    [
        "kind = 'login'",
        "'login' != kind",
        "kind in ('reset', 'login')",
        "kind in ['reset', 'login']",
        "kind is distinct from 'login'",
        "case kind when 'login' then true end",
        "coalesce(kind, '') = 'login'",
        "nullif(kind, 'login') is null",
        "kind = 'login' and kind in (select kind from events)",
    ],
)
def test_a_cell_in_another_letter_case_stops_the_run(project, condition):
    define(project, count_where(condition)).write("events/a.csv", EVENTS + "42;1;;LOGIN;")
    message = r"(?s)a\.csv, line 6, column `kind`: 'LOGIN'.*letter case.*lower\(kind\).*kind::text"
    with pytest.raises(DataError, match=message):
        project.run()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("lower(kind) = 'login'", "2"),
        ("kind::text = 'login'", "1"),
        ("kind in ('login', 'LOGIN')", "2"),
        ("seen = '2026-01-01'", "2"),
        ("seen not in ('2026-01-01', '2026-01-02')", "0"),
        ("seen != '0000-00-00'", "2"),
        ("seen[:10] = '2026-01-01'", "1"),
        ("seen::text = '2026-01-01'", "1"),
    ],
)
def test_equality_with_a_text(project, condition, expected):
    define(project, count_where(condition)).write("events/a.csv", EVENTS + "42;1;2026-01-01;LOGIN;")
    assert values(project)[1] == expected


def test_a_date_that_is_also_used_as_text_keeps_its_spelling_or_stops_the_run(project):
    define(project, "select id, seen x from events where seen = '2026-03-03'", declare="reconsider")
    project.write("events/a.csv", "id,seen\n42,2026-03-03\n")
    assert values(project) == [None, "2026-03-03"]
    project.write("events/b.csv", "id,seen\n0042,03.03.2026\n")
    with pytest.raises(DataError, match=r"b\.csv, line 2, column `seen`.*spells another way"):
        project.run(2)


def define_amount(project, expression, cell, decimal):
    option = f', decimal: "{decimal}"' if decimal else ""
    select, inputs = f"select id, {expression} x from events", f'events: file("a.csv"{option})'
    define(project, select, inputs, "column e.x: number").write("a.csv", f"id;a\n42;{cell}\n")


@pytest.mark.parametrize(
    ("expression", "cell", "decimal", "expected"),
    [
        ("a::bigint", "25.000", ",", 25000),
        ("a::bigint", "25.000", ".", 25),
        ("a::bigint", "25,000", ".", 25000),
        ("a::bigint % 1000", "9007199254740993", None, 993),
        ("a::bigint % 1000", "9.007.199.254.740.993", ",", 993),
        ("try_cast(a as double)", "25.000", ",", 25000),
        ("try_cast(a as double)", "-1 200,5", None, -1200.5),
        ("try_cast(a as double)", "n/a", ",", None),
        ("trim(a)", "10,5", ",", 10.5),
        ("replace(a, '$', '')", "$1,200", ".", 1200),
        ("try_cast(replace(a, ',', '') as double)", "1,200.5", ".", 1200.5),
        ("replace(replace(a, '.', ''), ',', '.')::double", "1.200,125", ",", 1200.125),
        ("a[7:]::int", "01.03.2026", ",", 2026),
        ("(a ->> 'n')::double", '{"n":1.125}', ",", 1.125),
    ],
)
def test_text_becomes_the_number_that_its_source_means(
    project, expression, cell, decimal, expected
):
    define_amount(project, expression, cell, decimal)
    assert values(project) == [None, expected]


@pytest.mark.parametrize(
    ("expression", "cell", "decimal", "cause"),
    [
        ("a::bigint", "25.000", None, "ambiguous"),
        ("try_cast(a as double)", "25,000", None, "ambiguous"),
        ("trim(a)", "25.000", ",", "misread"),
        ("trim(a)", "25.000", None, "misread"),
        ("replace(a, '€', '')", "25.000 €", ",", "misread"),
        ("replace(a, '€', '')::double", "25.000 €", ",", "misread"),
        ("replace(a, ',', '.')::double", "25.000", ",", "misread"),
        ("try_cast(replace(a, '€', '') as double)", "10,5 €", ",", "misread"),
        ("a[2:]::bigint", "€25.000", ",", "misread"),
        ("a::double + length(a)", "25.000", ",", "misread"),
        ("coalesce(a, trim(a))::text::int", "25.000", ",", "misread"),
        ("(trim(a) = 25)::int", "25.000", ",", "misread"),
    ],
)
def test_a_number_that_sql_could_misread_stops_the_run(project, expression, cell, decimal, cause):
    define_amount(project, expression, cell, decimal)
    with pytest.raises(DataError, match=rf"a\.csv, line 2, column `a`: .*{cause}"):
        project.run()


def test_each_file_has_its_own_notation(project):
    define(project, by_id("sum(try_cast(a as double))"))
    project.write("events/a.csv", "id,a\n42,1.125\n")
    project.write("events/b.csv", "")
    project.write("events/c.csv", "id;a\n42;1.000,5\n")
    assert values(project) == [None, "1001.625"]


def test_a_decimal_comma_is_not_forgotten_between_two_queries(project):
    inner = 'events: query("from events", events: file("a.csv", decimal: ","))'
    define(project, by_id("sum(a)"), inner).write("a.csv", "id;a\n42;25.000\n")
    with pytest.raises(DataError, match="ambiguous"):
        project.run()


@pytest.mark.parametrize("join", ["join owners using (card)", "natural join owners"])
def test_integers_and_text_join_as_keys(project, join):
    select = f"select id, sum(amount) x from events {join} group by id"
    define(project, select, 'events: file("e.parquet"), owners: file("o.csv")')
    pq.write_table(pa.table({"card": [7, 7], "amount": [1, 2]}), project.folder / "e.parquet")
    project.write("o.csv", "card,id\n007,0042\n7,42\n")
    assert values(project) == [None, "3"]


def test_a_frame_keeps_its_own_types(project):
    define(project, by_id("max(name::text) || sum(len(tags)) || max(n) || count(ratio)"))
    frame = {"id": [42, 42], "name": ["a", "b"], "tags": [[1], [2, 3]], "n": [2**62 + 1, 1]}
    frame = pa.table(frame | {"ratio": [float("nan"), 1.0]})
    assert values(project, sources={"events": frame}) == [None, f"b3{2**62 + 1}1"]


def test_no_file_yet_is_normal_and_every_change_is_seen(project):
    define(project, by_id("sum(amount)"), declare="reconsider")
    assert values(project) == [None, None]
    project.write("events/a.csv", "")
    assert values(project, 2) == [None, None]
    project.write("events/a.csv", "id,amount\n")
    assert values(project, 3) == [None, None]
    project.write("events/b.csv", "id,amount\n42,1\n")
    assert values(project, 4) == [None, "1"]
    assert project.run(5).sources[1].unchanged
    project.write("events/a.csv", "id,amount\n42,2\n")
    assert values(project, 6) == [None, "3"]
    frame = pd.DataFrame({"id": ["42"], "amount": [5]})
    assert values(project, 7, sources={"events": frame}) == [None, "5"]
    project.assert_sound()


def test_a_source_that_is_not_there_is_not_a_count_of_zero(project):
    select = "select id, count(kind) x from rows left join events using (id) group by id"
    define(project, select, 'rows: file("items.csv"), events: file("events/*")').run()
    assert set(project.decisions().values()) == {"defer"}


def test_a_query_over_a_query(project):
    inner = f'events: query("{by_id("sum(amount)")}", events: file("a.csv"))'
    define(project, "select id, x * 2 as x from events", inner).write("a.csv", EVENTS)
    assert values(project) == ["239", "14"]


@pytest.mark.parametrize(
    ("select", "more", "message"),
    [
        (by_id("sum(amount)"), "1;due;;;", r"a\.csv, line 6, column `amount`: 'due' is not a num"),
        (by_id("max(seen)"), "1;1;03/04/2026;;", "line 6.*ambiguous.*strptime"),
        (by_id("max(seen)"), "1;1;5;;", "is a number at .*line 6, but a date at .*line 2"),
        (by_id("max(kind)"), "", "'login' is not a number or a date.*`kind::text`"),
        (by_id("max(id)"), "", "`id` is a key.*`id::text`"),
        (by_id("sum(amont)"), "", "the query `e` failed.*amont.*amount"),
        ("select id, kind x from events", "", "the key `0042` has different values"),
        ("select id, 1 x, 2 x from events", "", "2 columns called `x`"),
    ],
)
def test_bad_data_names_the_cause(project, select, more, message):
    define(project, select).write("events/a.csv", EVENTS + more)
    with pytest.raises(DataError, match=f"(?s){message}"):
        project.run()
    assert project.contents() is None


@pytest.mark.parametrize(
    ("select", "message"),
    [
        ("selec 1", "syntax error"),
        (" ", "exactly one SELECT"),
        ("select 1; select 2", "exactly one SELECT"),
        ("select 1; delete from events", "exactly one SELECT"),
        ("copy events to 'written.csv'", "exactly one SELECT"),
        ("attach 'written.duckdb'", "exactly one SELECT"),
        ("with t as (delete from events returning *) from t", "exactly one SELECT"),
        ("from 'items.csv'", "no source called `items.csv`"),
        ("from ledger.decisions", "no source called `ledger.decisions`"),
        ("from event", "did you mean `events`"),
        ("select (from read_text('items.csv'))", "not `read_text"),
        ("from query('from events')", "not `query"),
        ("select now()", "`now` reads the clock"),
        ("from events where seen > CURRENT_DATE", "`current_date` reads the clock"),
        ("select age(seen) from events", "`age` reads the clock"),
        ("select random()", "another result each time"),
        ("from events using sample 2", "other rows each time"),
        ("select max(columns(*)) from events", "name each column"),
    ],
)
def test_check_refuses(project, select, message):
    with pytest.raises(SpecError, match=rf"(?s)d\.3wd:3.*{message}"):
        define(project, select).run()
    assert sorted(path.name for path in project.folder.iterdir()) == ["d.3wd", "items.csv"]


def test_hold_is_for_the_result_only(project):
    with pytest.raises(SpecError, match="cannot have `on_error`"):
        define(project, "from events", 'events: file("a.csv", on_error: "hold")').run()


@pytest.mark.parametrize("text", ["from read_csv('{}')", "from '{}'", "from glob('{}')"])
def test_the_sandbox_reads_no_file_even_without_the_check(project, text):
    other = project.write("other.csv", "id\n1\n")
    with Database() as database, pytest.raises(DataError, match="Permission"):
        run_in_sandbox(database, "q", text.format(other), {})


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from(["0042", "42"]), st.integers(-200, 2000)), min_size=1))
def test_agrees_with_python(tmp_path_factory, events):
    project = define(Project(tmp_path_factory.mktemp("query")), by_id("max(a) - min(a)"))
    project.write("events/a.csv", "id,a\n" + "".join(f"{key},{a}\n" for key, a in events))
    groups = defaultdict(list)
    for key, amount in events:
        groups[key].append(amount)
    spans = {key: str(max(group) - min(group)) for key, group in groups.items()}
    assert values(project) == [spans.get("0042"), spans.get("42")]
