"""What `check` calls unreachable, against brute force over every case that can differ."""

import operator
from itertools import product
from random import Random

from tests.support import HEAD
from threeway_dsl import parse
from threeway_dsl.checks.reachability import reach

COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
}
VALUES = [None, *(half / 2 for half in range(-1, 6))]
ROWS = [{"x": x, "y": y} for x, y in product(VALUES, VALUES)]


def condition(random, names, depth=2):
    """Its text, and a function from a row to true, false or None."""
    if depth == 0 or random.random() < 0.5:
        name, sign, bound = random.choice(names), random.choice(list(COMPARE)), random.randrange(3)
        return (
            f"{name} {sign} {bound}",
            lambda row: None if row[name] is None else COMPARE[sign](row[name], bound),
        )
    (left, first), (right, second) = (condition(random, names, depth - 1) for _ in range(2))
    joiner = random.choice(["and", "or", "not"])
    if joiner == "not":
        return f"not ({left})", lambda row: None if first(row) is None else not first(row)

    def joined(row):
        sides, decisive = (first(row), second(row)), joiner == "or"
        return decisive if decisive in sides else None if None in sides else not decisive

    return f"({left}) {joiner} ({right})", joined


def found_and_true(seed, names):
    random = Random(seed)
    rules = [condition(random, names) for _ in range(4)]
    lines = "".join(f"reject when {text}\n" for text, _ in rules)
    unreachable, may_pass = reach(parse(f"{HEAD}stage s {{\n{lines}}}").policy)
    answers = [[holds(row) for _, holds in rules] for row in ROWS]
    winners = {row.index(True) + 1 for row in answers if True in row}
    found = {part.rule for part in unreachable}, may_pass
    return found, ({1, 2, 3, 4} - winners, [False] * 4 in answers)


def test_with_one_column_it_finds_exactly_what_is_unreachable():
    for seed in range(150):
        found, true = found_and_true(seed, ["x"])
        assert found == true, seed


def test_with_more_it_never_blames_a_rule_that_can_win():
    blamed = 0
    for seed in range(150):
        (rules, may_pass), (dead, passes) = found_and_true(seed, ["x", "y"])
        assert rules <= dead and may_pass >= passes, seed
        blamed += len(rules)
    assert blamed > 50


def test_a_guarded_stage_shadows_nothing_after_it():
    stages = "stage a when vip { accept when x > 0 }\nstage b { reject when x > 5 }"
    assert reach(parse(HEAD + stages).policy)[0] == []
    [shadowed] = reach(parse(HEAD + stages.replace("when vip", "")).policy)[0]
    assert (shadowed.stage, shadowed.rule) == ("b", 1)
