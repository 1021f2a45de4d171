"""Texts that a query would take for others, or fail to."""

import pyarrow as pa
import pytest

from tests.support import HEAD
from tests.threeway.sources.queries import answer, rows_of
from threeway import DataError

EVENTS = "id,event\nA,sale\nA,CHARGEBACK\n"


def count_where(condition):
    return f"select count(*) filter (where {condition}) from e"


@pytest.mark.parametrize(
    "select",
    [
        *map(
            count_where,
            [
                "event like 'charge%'",
                "event not like '%back'",
                "event like 'charge!_%' escape '!' or event like 'c%' escape '!'",
                "event glob 'charge*'",
                "event similar to 'charge.*'",
                "event !~ 'charge.*'",
                "regexp_extract(event, 'charge(.*)', 1) != ''",
                "event.starts_with('charge')",
                "ends_with(event, 'back')",
                "'charge' in event",
                "position('back' in event) > 0",
                "event like 'charge' || '%'",
                "'chargeback, refund' like event || '%'",
                "trim(event) = 'chargeback'",
                "left(event, 6) not in ('charge', 'refund')",
                "event[:6] in ['charge', 'refund']",
                "substring(event, 7) in (select 'back')",
                "concat(id, ':', event) = 'A:chargeback'",
                "coalesce(replace(event, ' ', ''), '') = 'chargeback'",
                "case when id = 'A' then event || '' end = 'chargeback'",
                "case left(event, 1) when 'c' then true end",
                "nullif(left(event, 1), 'c') is null",
                "list_contains(string_split(event, ';'), 'chargeback')",
                "len([w for w in string_split(event, ';') if w = 'chargeback']) > 0",
                "lower(event) like 'Charge%'",
            ],
        ),
        "with t as (select left(event, 6) k from e) select count(*) from t where k = 'charge'",
        "select count(*) from (select 'x' k union all select event from e) where k like 'charge%'",
        "select event like 'charge%' as bad from e where bad",
        "select list_contains(list(event), 'chargeback') from e",
        "select count(*) from e join (values ('charge%')) p(pattern) on event like pattern",
    ],
)
def test_a_test_that_fails_only_by_letter_case_stops(tmp_path, select):
    message = r"(?s)e\.csv, line 3, column `event`: .*letter case.*lower\(event\).*event::text"
    with pytest.raises(DataError, match=message):
        rows_of(tmp_path, select, e=EVENTS)


def test_the_ways_to_say_what_is_meant(tmp_path):
    counts = {
        "event ilike 'charge%'": 1,
        "lower(event) like 'charge%'": 1,
        "left(upper(event), 6) = 'CHARGE'": 1,
        "event.lower() = 'chargeback'": 1,
        "event collate nocase = 'chargeback'": 1,
        "regexp_matches(event, 'charge', 'i')": 1,
        "event ~ '(?i)charge.*'": 1,
        "event::text like 'charge%'": 0,
        "left(event::text, 6) = 'charge'": 0,
        "event like 'c%' or event like 'C%'": 1,
        "left(event, 2) = 'ch' or left(event, 2) = 'CH'": 1,
        "event like 'refund%'": 0,
    }
    select = ", ".join(f"count(*) filter (where {condition})" for condition in counts)
    [found] = rows_of(tmp_path, f"select {select} from e", e=EVENTS)
    assert dict(zip(counts, found, strict=True)) == counts


def test_a_guarded_test_can_be_grouped_by(tmp_path):
    select = "select left(event, 1) = 's' from e group by left(event, 1) = 's' order by 1"
    assert rows_of(tmp_path, select, e=EVENTS) == [(False,), (True,)]


JOINS = [
    "from a join b using (k)",
    "from a left join b on a.k = b.k where b.k is not null",
    "from a, b where trim(a.k) = b.k",
    "from a where k in (select k from b)",
    "from a where exists (from (select k as j from b group by k) where k = j)",
]


@pytest.mark.parametrize(
    ("join", "ours", "theirs"),
    [
        *((join, "acme", "ACME") for join in JOINS),
        (JOINS[0], "0042", "42"),
        (JOINS[0], "42", "42.0"),
        (JOINS[0], "100.50", "100.5"),
        (JOINS[0], "01.03.2026", "2026-03-01"),
        (JOINS[0], "ac\u200bme", "acme"),
        (JOINS[0], "acme\nACME", "ACME"),
        ("from a join b on lower(a.k) = lower(b.k)", "0042", "42"),
        ("from a join b on left(a.k, 2) = b.k", "de", "DE"),
    ],
)
def test_keys_that_nearly_match_stop(tmp_path, join, ours, theirs):
    message = r"(?s)a\.csv, line 2, column `k`: .* nearly matches .*`k::text` with `k::text`"
    with pytest.raises(DataError, match=message):
        rows_of(tmp_path, f"select count(*) {join}", a=f"k\n{ours}\n", b=f"k\n{theirs}\n")


@pytest.mark.parametrize(
    ("on", "ours", "theirs", "count"),
    [
        ("a.k::text = b.k::text", "0042", "42", 0),
        ("a.k::hugeint = b.k::hugeint", "0042", "42", 1),
        ("a.k::double = b.k::double", "100.50", "100.5", 1),
        ("a.k::timestamp = b.k::timestamp", "01.03.2026", "2026-03-01", 1),
        ("lower(a.k) = lower(b.k)", "acme", "ACME", 1),
        ("ltrim(a.k, '0') = b.k", "0042", "42", 1),
        ("a.k = b.k", "0042\n42\n7", "42\n0042\n8", 2),
    ],
)
def test_keys_that_are_clear_are_joined(tmp_path, on, ours, theirs, count):
    select = f"select count(*) from a join b on {on}"
    assert answer(tmp_path, select, a=f"k\n{ours}\n", b=f"k\n{theirs}\n") == count


def test_an_integer_has_lost_the_zeros_of_a_text(tmp_path):
    with pytest.raises(DataError, match="nearly matches"):
        rows_of(tmp_path, f"select count(*) {JOINS[0]}", a="k\n0042\n", b=pa.table({"k": [42]}))


STATUSES = "id,status\nA,late\nB,N/A\n"


@pytest.mark.parametrize(
    "condition",
    ["status != 'late'", "lower(status) not like 'l%'", "status is not null", "status = id"],
)
def test_a_marker_in_a_tested_text_stops_until_the_source_says_what_it_is(tmp_path, condition):
    with pytest.raises(DataError, match=r"(?s)line 3, column `status`: 'N/A'.*nulls"):
        rows_of(tmp_path, count_where(condition), e=STATUSES)
    as_text, as_null = (
        answer(tmp_path, "select count(status) from e", options={"nulls": nulls}, e=STATUSES)
        for nulls in ([], ["N/A"])
    )
    assert (as_text, as_null) == (2, 1)


@pytest.mark.parametrize(
    "select",
    [
        count_where("status = 'N/A'"),
        count_where("lower(status) = 'n/a'"),
        "select count(nullif(status, 'N/A')) from e",
        "select count(*) from (select * from e) where id = 'A'",
    ],
)
def test_a_marker_that_is_looked_for_or_not_tested_is_text(tmp_path, select):
    assert answer(tmp_path, select, e=STATUSES) == 1


def test_a_marker_that_is_passed_on_stops_where_it_decides(project):
    def run(option):
        head = f'{HEAD}evidence e = query("from e", e: file("e.csv"{option})) key id\n'
        project.define('stage s { accept when e.status != "late" }', "id\nB\n", head)
        project.write("e.csv", STATUSES)
        project.run()

    with pytest.raises(DataError, match="'N/A' may mean"):
        run("")
    run(', nulls: ["N/A"]')
    assert project.decisions() == {"B": "defer"}


def test_a_cast_reads_money_in_one_currency(tmp_path):
    select = "select sum(try_cast(x as double)) from e"
    assert answer(tmp_path, select, e="x\n$5.10\n(1.20)\nsoon\n") == 3.9
    with pytest.raises(DataError, match=r"two currencies.*line 2.*line 3"):
        answer(tmp_path, select, e="x\n$5\n€5\n")


def test_a_header_with_no_rows_is_an_empty_table(tmp_path):
    select = """select a.id, count(b.id), sum(amount) from a
    left join b on a.id = b.id and b.paid > a.due and kind like 'card%' group by a.id"""
    sources = {"a": "id,due\nA,2026-03-01\n", "b": "id,paid,amount,kind\n"}
    assert rows_of(tmp_path, select, **sources) == [("A", 0, None)]
    assert rows_of(tmp_path, "select id, max(paid) from b group by id", **sources) == []
    assert rows_of(tmp_path, select, **sources | {"b": ""}) is None
