"""Decision tables: their values against plain Python, and what check, explain and test say."""

from itertools import product
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import threeway
from tests.support import HEAD
from threeway_dsl import SpecError, formatted, parse
from threeway_dsl.checks.lints import warnings_in

CAP = """table cap {
    grade | age  | cap
    "A"   | < 25 | 5_000
    "A"   | any  | 20_000
    "B"   | any  | 0.1 * income
}
"""
STAGE = "stage s {\n    reject when amount > cap\n    accept when true\n}\n"


def table_warnings(table):
    spec = parse(f"{HEAD}{table}\nstage s {{ accept when t > 0 }}\nresolve {{ review() }}")
    return [(found.place.line - 2, found.message) for found in warnings_in(spec)]


def test_the_first_row_that_fits_gives_the_value(project):
    rows = ["A,24,", "A,25,", "A,,", "B,,900", "C,30,", ",30,900"]
    items = "".join(f"{n},6000,{row}\n" for n, row in enumerate(rows))
    project.define(CAP + STAGE, "id,amount,grade,age,income\n" + items).run()
    events = [threeway.explain(project.spec, str(n)).events[0] for n in range(6)]
    assert [(e.values["cap"], e.tables[0].row, e.decision) for e in events] == [
        (5000, 1, "reject"),
        (20000, 2, "accept"),
        (None, None, "defer"),
        (90, 3, "reject"),
        (None, 0, "defer"),
        (None, None, "defer"),
    ]
    assert 'table cap, row 1: grade = "A" and age < 25' in project.cli("explain", "0").output
    assert "table cap: no row fits" in project.cli("explain", "4").output
    project.assert_sound()


def test_a_long_table_gives_what_plain_python_does(project):
    random = Random(1)
    rows = [(random.randrange(40), random.randrange(90), n) for n in range(400)]
    lines = "".join(f'"z{zone}" | >= {low} and < {low + 9} | {n}\n' for zone, low, n in rows)
    items = list(product(range(41), [*range(0, 100, 7), ""]))
    project.define(
        f"table t {{\nzone | age | t\n{lines}}}\nstage s {{ reject when true because concat(t) }}",
        "id,zone,age\n" + "".join(f"{zone}-{age},z{zone},{age}\n" for zone, age in items),
    ).run()

    def value(zone, age):
        fitting = (n for z, low, n in rows if z == zone and age != "" and low <= age < low + 9)
        return next(map(str, fitting), None)

    assert project.decisions("reason") == {f"{z}-{age}": value(z, age) for z, age in items}
    zone, age = next(item for item in items if value(*item))
    [table] = threeway.explain(project.spec, f"{zone}-{age}").events[0].tables
    assert table.row == int(value(zone, age)) + 1


def test_test_lists_the_rows_that_decided_nothing(project):
    early = "stage early { reject when age > 90 }\n"
    cases = 'test "t" {\ngrade | age | amount | expect\n"A"|20|1|accept\n"A"|99|1|reject\n}'
    project.define(CAP + early + STAGE + cases)
    unreached = [part.text for part in threeway.test(project.spec).unreached]
    assert unreached[:2] == ['"A"   | any  | 20_000', '"B"   | any  | 0.1 * income']


@pytest.mark.parametrize(
    ("rows", "gaps"),
    [
        (
            'g | x | t\n"A" | < 2 | 1\n"A" | > 3 | 2',
            ['g = "A" and x >= 2 and x <= 3', "any other g"],
        ),
        ("age | t\n< 25 | 1\n> 25 and < 60 | 2", ["age = 25", "age >= 60"]),
        ("grade | vip | t\nany | true | 1", ["vip = false"]),
        ("vip | t\ntrue | 1\nfalse | 2", []),
        ('level | t\n>= "mid" | 1', ['level = "low"']),
        ('on | t\n<= "2026-01-31" | 1\n>= "2026-02-01" | 2', []),
        (
            'on | t\n<= "2026-01-31" | 1\n> "2026-02-01" | 2',
            ['on > "2026-01-31" and on <= "2026-02-01"'],
        ),
        ("band(age, [20, 30]) | t\n0 | 1\nin (1, 2) | 2", []),
        ("age | t\n< income | 1\n>= income | 2", []),
    ],
)
def test_gaps(rows, gaps):
    declared = 'column level: ordered("low", "mid", "high")\ncolumn on: date'
    found = table_warnings(f"table t {{\n{rows}\n}}\n{declared}")
    assert [message.partition("no row fits ")[2] for _, message in found] == gaps


CELLS = {
    "any": lambda x: True,
    "is null": lambda x: x is None,
    "is not null": lambda x: x is not None,
    "1": lambda x: x and x == 1,
    "!= 2": lambda x: x and x != 2,
    "< 2": lambda x: x and x < 2,
    ">= 2": lambda x: x and x >= 2,
    "> 1 and <= 3": lambda x: x and 1 < x <= 3,
    "between 3 and 1": lambda x: x and False,
    "not between 1 and 2": lambda x: x and not 1 <= x <= 2,
    "in (1, 3)": lambda x: x and x in (1, 3),
    "not in (2, 3)": lambda x: x and x not in (2, 3),
}


@settings(max_examples=60, phases=[Phase.generate])
@given(st.lists(st.tuples(*[st.sampled_from(list(CELLS))] * 2), min_size=1, max_size=8))
def test_check_finds_what_trying_every_item_does(rows):
    winners, has_gap = set(), False
    for item in product([0.5, 1, 1.5, 2, 2.5, 3, 3.5, None], repeat=2):
        for line, row in enumerate(rows, 3):
            truths = [CELLS[cell](value) for cell, value in zip(row, item, strict=True)]
            if False not in truths:
                winners |= set() if None in truths else {line}
                break
        else:
            has_gap |= None not in item
    lines = "".join(f"{a} | {b} | 1\n" for a, b in rows)
    found = table_warnings(f"table t {{\na | b | t\n{lines}}}\ncolumn a: number\ncolumn b: number")
    assert any(line == 1 for line, _ in found) == has_gap
    assert {line for line, _ in found} - {1} == set(range(3, len(rows) + 3)) - winners


@pytest.mark.parametrize(
    ("rows", "line", "words"),
    [
        ("age | limit\n1 | 2", 4, "one column `cap`"),
        ("age | cap", 3, "at least one row"),
        ("age | cap\n1 | 2 | 3", 5, "3 cells"),
        ("age | cap\n1 | any", 5, "cannot be a test"),
        ("< 3 | cap\n1 | 2", 4, "names an input"),
        ("age | cap\n18-25 | 2", 5, "between 18 and 25"),
        ("age | cap\n5,000 | 2", 5, "1_000"),
        ("age | cap\nnull | 2", 5, "is null"),
        ('age | cap\n< 3 | 2\n"old" | 3', 6, "`age` is used as text here"),
        ("age | cap\n1 | cap + 1", 3, "defined by itself"),
    ],
)
def test_a_mistake_is_shown_at_its_line(rows, line, words):
    with pytest.raises(SpecError, match=words) as raised:
        parse(f"{HEAD}table cap {{\n{rows}\n}}\n{STAGE}")
    assert [found.place.line for found in raised.value.diagnostics] == [line]


def test_fmt_aligns_a_table():
    assert (
        formatted('TABLE cap{|grade|age|cap|\n"A"|<25|5_000\n"A"|any|20_000\n"B"|any|0.1*income}')
        == CAP
    )


def test_the_new_keywords_are_still_names():
    body = "let table = include + months\nstage include { accept when table > years and any }"
    assert len(parse(HEAD + body).policy.columns) == 4


@pytest.mark.parametrize(
    ("row", "hint"),
    [
        ("- | 1", "write `any`"),
        ("| * | 1 |", "write `any`"),
        ("|---|---|", "no line under its header"),
        ("A | 1", 'if you mean the text, write "A"'),
    ],
)
def test_a_cell_as_other_tools_write_it_gets_a_hint(project, row, hint):
    table = f"table cap {{\n grade | cap\n {row}\n}}\nstage s {{ reject when cap > 1 }}"
    assert hint in project.define(table, "id,grade\n").cli("check").stdout
