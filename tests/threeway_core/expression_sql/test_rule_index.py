"""Indexed conditions must mean what they do one by one, and what the per-row oracle says."""

import json
import math
from fractions import Fraction
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import threeway
from tests.oracle.expressions import COMPARISONS, text
from tests.oracle.lifecycle import Item
from tests.oracle.specs import ACTIONS, NUMBERS, Generator, Spec, Stage
from tests.support import HEAD
from tests.threeway.engine.test_against_oracle import parsed
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.expression_sql import rule_index
from threeway_core.model import subjects
from threeway_core.model.expressions import Column, Let
from threeway_core.model.subjects import NullCauses
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_dsl import parse

seeded = settings(max_examples=25, phases=[Phase.generate])
seeds = st.integers(0, 2**32)


def tuned(**limits):
    return patch.multiple(rule_index, **limits)


def small(random):
    """Limits under which a few rules fill several words and indexes."""
    word = random.choice([3, 127])
    most = {"MOST_CUTS": random.choice([40, 10_000]), "WORD": word, "_FULL": 2**word - 1}
    return tuned(FEWEST_CONDITIONS=1, FEWEST_USES=random.choice([1, 3]), **most)


def results(plan, columns, rows):
    types = {subjects.value_of(c): plan.policy.types[c].sql for c in plan.policy.columns}
    types |= {subjects.unseen(c): "BOOLEAN" for c in plan.scope.null_causes.unseen}
    types |= {subjects.arrived(e.name): "BOOLEAN" for e in plan.policy.evidence}
    types |= {"n": "INTEGER", "as_of": "TIMESTAMP", "deferred_since": "TIMESTAMP"}
    cells = [{"n": n, "as_of": "2026-03-01"} | row for n, row in enumerate(rows)]
    table = json.dumps([[row.get(name) for name in types] for row in cells])
    names = sql.select_list({name: f"c{place}" for place, name in enumerate(types)})
    source = f"SELECT {names} FROM {sql.json_rows(table, list(types.values()))}"
    with Database() as database:
        query = over(source, plan.select(columns, keep=["n"]))
        return [row[1:] for row in sorted(database.rows(query))]


class OracleRules(Generator):
    def test(self):
        pick = self.random.choice
        subject = pick([self.column(), self.column(), ("let", *pick(list(self.lets.items())))])
        test = pick(
            [
                (pick(list(COMPARISONS)), subject, self.constant()),
                (pick(list(COMPARISONS)), self.constant(), subject),
                (pick(["in", "between"]), subject, self.constant(), self.constant()),
                ("=", ("column", "kind"), ("text", pick("xyz"))),
            ]
        )
        return pick([test] * 8 + [("not", test), ("is null", subject), self.condition(1)])

    def rule(self, number):
        pick = self.random.choice
        condition = ("and", self.test(), ("and", self.test(), self.test()))
        condition = pick([condition] * 4 + [("or", condition, ("and", self.test(), self.test()))])
        return pick(ACTIONS), condition, pick([None, f"R{number}"])


@seeded
@given(seeds)
def test_indexed_rules_decide_as_the_oracle_does(seed):
    random = Random(seed)
    made = OracleRules(random)
    made.lets = {"u": ("+", ("column", "a"), ("column", "b")), "v": made.number(1)}
    losses = {"accept": ("0", "6"), "defer": ("1", "2"), "reject": ("4", "0")}
    losses = {action: [("number", cell) for cell in pair] for action, pair in losses.items()}
    stage = Stage("s", None, [made.rule(n) for n in range(30)])
    spec = Spec(made.lets, losses, [stage], [], False)
    rows = [
        {name: random.choice([*NUMBERS, None]) for name in ("a", "b", "e.x", "g.y")}
        | {"kind": random.choice([*"xyzw", None])}
        for _ in range(150)
    ]
    with small(random):
        plan = Plan(parse(spec.text()).policy, {})
    assert "masks" in plan.select(plan.outcome)
    stored = [
        {name if "." in name else f"rows.{name}": cell for name, cell in row.items()}
        | {".arrived.e": True, ".arrived.g": True}
        for row in rows
    ]
    for row, (decision, by, reason) in zip(rows, results(plan, plan.staged, stored), strict=True):
        exact = {k: v if k == "kind" or v is None else Fraction(v) for k, v in row.items()}
        item = Item(spec, exact | {"waited": 0, "arrived e": True}, set())
        assert (decision, by, parsed(reason)) == item.decide(), [text(c) for _, c, _ in stage.rules]


NEAR = [0.0, 0.3, 0.1 + 0.2, 0.3 + 5e-10, 0.3 + 1e-9, 0.3 + 2e-9, -0.3, 1.0, 1e6, 1e6 + 1e-8, 1e14]
TIMES = ["2026-01-01", "2026-01-01 00:00:01", "2026-02-01T01:00+01:00", "2026-02-01"]
TEXTS = ["", "a", "A", "a b", "é", "z", "利", "😀", "it's", "a long text past twelve bytes"]
LEVELS = ["low", "mid", "high"]
NUMERIC = ["x", "y", "sum", "x * 3", "abs(x)", "(x + big - big) * 2", "coalesce(e.z, 1)", "e.z"]
LITERALS = {
    **dict.fromkeys(NUMERIC, (*map(repr, NEAR), "limit")),
    **dict.fromkeys(["t", "lower(t)"], tuple(f'"{one}"' for one in TEXTS)),
    **dict.fromkeys(["at", "on"], tuple(f'"{one}"' for one in TIMES)),
    "grade": tuple(f'"{one}"' for one in LEVELS),
    "as_of - at": ("28 days", "59 days", "1416 hours", "1 second"),
}
DECLARED = """evidence e = file("e.csv") key id
column t: text\ncolumn at: timestamp\ncolumn on: date\ncolumn grade: ordered("low", "mid", "high")
let sum = x + y\nlet limit = 0.3\nlet young = x < 1
"""


def any_condition(random, subjects):
    def test():
        subject, pick = random.choice(subjects), random.choice
        a, b, c = random.choices(LITERALS[subject], k=3)
        operator, no = pick(list(COMPARISONS)), pick(["", "", "not"])
        plain = [f"{subject} {operator} {a}", f"{a} {operator} {subject}"]
        plain += [f"{subject} {no} in ({a}, {b}, {c})", f"{subject} {no} between {a} and {b}"]
        odd = ["vip", "young", "x < y", f"{subject} is {no} null", f"{subject} in ({a}, null)"]
        return pick(plain if random.random() < 0.9 else [*odd, "arrived(e)", "true", "null"])

    shapes = ["{} and {} and {}"] * 4 + ["({} or {}) and {} and {}", "not ({} or {}) and {}"]
    return random.choice([*shapes, "{} and {} or {} and {}"]).format(*(test() for _ in range(4)))


def any_rows(random):
    numbers = [one + step for one in NEAR for step in (0, 1e-9, -1e-9)]
    numbers += [math.nextafter(one, side) for one in numbers for side in (-1, 1e20)] + [0.1, 0.2]
    cells = dict.fromkeys(["rows.x", "rows.y", "e.z"], numbers) | {
        "rows.big": [0, 1e9, 1e15],
        "rows.t": [*TEXTS, "b"],
        "rows.at": [*TIMES[:2], "2026-02-01", "2026-01-15"],
        "rows.on": ["2026-01-01", "2026-02-01", "2027-01-01"],
        "rows.grade": LEVELS,
    }
    cells |= dict.fromkeys(["rows.vip", ".arrived.e"], (True, False))
    return [
        {name: random.choice(some) for name, some in cells.items() if random.random() > 0.08}
        | {".unseen.rows.y": random.random() < 0.1}
        for _ in range(200)
    ]


def assert_as_one_by_one(random, body, columns_of):
    zone = random.choice(["", "", 'timezone "Europe/Berlin"\n'])
    policy, rows = parse(HEAD + zone + DECLARED + body).policy, any_rows(random)
    unseen = frozenset([Column(source="rows", name="y")])
    causes = random.choice([{}, {}, {"unseen": unseen}, {"absent": frozenset("e")}])
    found = []
    for limits in (small(random), tuned(FEWEST_CONDITIONS=10**6)):
        with limits:
            plan = Plan(policy, {}, NullCauses(**causes))
            columns = columns_of(plan) | plan.scope.used_lets()
        found.append((sorted(columns), results(plan, dict(sorted(columns.items())), rows)))
    assert found[0] == found[1]


@seeded
@given(seeds)
def test_indexed_rules_give_the_reasons_and_notes_of_the_plain_case(seed):
    random = Random(seed)
    subjects = random.sample(list(LITERALS), 5)
    rules = [
        f"{random.choice([*ACTIONS, 'withdraw'])} when {any_condition(random, subjects)}"
        + random.choice(["", f' because "R{n}"', " because concat(x + 1)"])
        for n in range(25)
    ]
    body = "stage s {\n" + "\n".join(rules) + "\n}"
    assert_as_one_by_one(random, body, lambda plan: plan.outcome | plan.stages[0].notes)


@seeded
@given(seeds)
def test_an_indexed_case_gives_the_value_of_the_plain_one(seed):
    random = Random(seed)
    subjects = random.sample(list(LITERALS), 4)
    values = random.choice(
        [
            ["1", "0.3", "limit", "null"],
            ["0.3", "x", "sum", "x + big - big", "null"],
            ['"a"', '"b"', "t"],
            ['"2026-01-01"', "at", "null"],
            ['"low"', '"high"', "grade"],
            ["true", "false", "vip"],
            ["1 day", "2 days"],
        ]
    )
    arms = [
        f"when {any_condition(random, subjects)} then {random.choice(values)}" for _ in range(20)
    ]
    body = f"let v = case {' '.join(arms)} else {random.choice(values)} end\n"
    body += f"stage s {{ reject when v >= {values[0]} }}"
    assert_as_one_by_one(
        random, body, lambda plan: plan.outcome | {"value": plan.scope.shown(Let(name="v"))}
    )


def many_rules(count):
    lines = (f'reject when code = "c{n}" and age < {n % 50} because "R{n}"' for n in range(count))
    return "stage s {\n" + "\n".join(lines) + "\naccept when age * 2 > 100\n}"


@pytest.mark.parametrize(
    ("count", "language", "is_indexed"), [(98, 2, 0), (300, 2, 1), (300, 1, 0)]
)
def test_only_a_long_stage_of_this_language_is_indexed(count, language, is_indexed):
    plan = Plan(parse(HEAD + many_rules(count), language=language).policy, {})
    assert ("masks" in plan.select(plan.outcome)) == is_indexed


def test_an_unreadable_cell_holds_its_item_before_a_long_stage(project):
    head = HEAD.replace('"items.csv"', '"items.csv", on_error: "hold"')
    rules = many_rules(300).replace(" age", " coalesce(age, 0)")
    project.define(rules, "id,code,age\na,c7,old\nb,c7,\n", head).run()
    assert project.decisions("reason") == {"a": "invalid: age", "b": "R7"}


def test_every_command_reads_a_long_stage(project):
    items = "id,code,age\na,c299,48\nb,c299,49\nc,,10\nd,c7,\ne,,60\n"
    project.define(many_rules(300) + "\nresolve { review() }", items).run(1)
    assert project.decisions("decision, reason") == {
        "a": ("reject", "R299"),
        "b": ("defer", "boundary"),
        "c": ("defer", "missing: code"),
        "d": ("defer", "missing: age"),
        "e": ("accept", None),
    }
    assert '300: reject when code = "c299" and age < 49' in project.cli("explain", "a").output
    assert len(threeway.queue(project.spec).items) == 3
    project.write("items.csv", items.replace("c,,10", "c,c11,10"))
    assert project.run(2).events == 1
    assert threeway.diff(project.spec).unchanged == 5
    project.assert_sound()
    project.write("items.csv", items + "f,C200,1\n")
    with pytest.raises(threeway.ThreewayError, match="c200"):
        project.run(3)
