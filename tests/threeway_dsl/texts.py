"""Random specs, right and wrong, and what must hold of any text. Tests and the fuzzer share it."""

import re
from datetime import datetime

from tests.support import ROOT
from threeway.authoring.spec_tests import SpecTestRun
from threeway_core.evaluators import EVALUATORS
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.sql.database import Database
from threeway_core.strategies import STRATEGIES
from threeway_core.thresholds import THRESHOLDS
from threeway_dsl import SpecError, formatted, parse_draft
from threeway_dsl.checks.lints import warnings_in

LEAVES = {
    "number": [
        "x",
        "y",
        "`loan amount`",
        "利润率",
        "e.n",
        "limit",
        "0",
        "1",
        ".5",
        "2.",
        "1e308",
        "1_000",
    ],
    "text": ["key", "e.order", '"a"', "'it''s'", '"# | }"', '""', '"""two\n  lines"""'],
    "boolean": ["flag", "true", "FALSE", "arrived(e)"],
    "timestamp": ["opened", "as_of", '"2026-03-01"'],
    "duration": ["waited", "1 day", "36 Hours", "0.5 seconds", "365000 days"],
}
SHAPES = {
    "number": [
        "N + N",
        "N - ( N - N )",
        "N * N",
        "N / N",
        "- N",
        "+ ( N )",
        "band ( N , [ -1 , 2 ] )",
    ],
    "text": ['top_reasons ( 2 , { T : N , "B" : N } )', "concat ( T , N , D , S , B )"],
    "boolean": [
        "( N < N )",
        "( N <> N )",
        "( T = T )",
        "( S >= S )",
        "( D > D )",
        "( B AND B )",
        "( B or B )",
        "( not B )",
        "( N is not null )",
        "( N not between N and N )",
        "( T in ( T , T , ) )",
        '( grade >= "mid" )',
        'regexp_matches ( T , "^a+" )',
    ],
    "timestamp": ["date ( S + D )", "date ( S - D )"],
    "duration": ["( date ( S ) - S )", "( D + D )"],
}
LETTERS = {"N": "number", "T": "text", "B": "boolean", "S": "timestamp", "D": "duration"}
for _name, _function in FUNCTIONS.items():
    _slots = [getattr(slot, "name", None) for slot in (*_function.parameters, _function.returns)]
    if all(_slots) and _name not in ("band", "top_reasons", "regexp_matches"):
        _letters = [next(k for k, v in LETTERS.items() if v == slot) for slot in _slots[:-1]]
        SHAPES[_slots[-1]].append(f"{_name} ( {' , '.join(_letters)} )")
for _letter, _kind in LETTERS.items():
    SHAPES[_kind] += [
        f"case when B then {_letter} else {_letter} end",
        f"coalesce ( null , {_letter} )",
    ]

# Upper-case letters stand for an expression of that type, and ¶ for a line's end.
REQUIRED = [
    "decision d",
    'items rows = file ( "items.csv" , nulls : [ "?" , ] ) key id latest by seen',
    'Evidence e = file ( "e/*.csv" ) KEY id',
    "let limit = - 3",
    "column opened : date",
    'column grade : ordered ( "low" , "mid" , "high" )',
    "stage first when B { ¶ reject when B because T ¶ defer when B ¶ accept when B ¶ }",
]
OPTIONAL = [
    "let unused = N",
    "stage short { accept when B }",
    "stage hand { ¶ evaluate N ¶ accept > N because T ¶ reject < N ¶ }",
    "losses costs { ¶ | bad | good ¶ accept | 6 | 0 ¶ defer | N | 1 ¶ reject | - 1 | 4 } ¶"
    " stage odds { evaluate chance of bad sigmoid ( N ) ¶ thresholds from costs because T ¶ }",
    'history past = file ( "past.csv" ) bad when outcome = "no" ¶'
    " stage learnt { ¶ evaluate rough ( past , on : [ key ] , min_support : 3 ) ¶ accept >= 1 }",
    "resolve { ¶ review ( priority : N , show : [ T ] ) ¶"
    " after 1 week from opened when B : reject ¶ }",
    'output changes file ( "out/{run}.csv" ) when decision = "accept" with [ N ]',
    'schedule "0 2 * * *" timezone "Europe/Berlin" ¶ schedule on new data ¶ reconsider',
    'test "t" { ¶ | limit_ | waited | expect | ¶'
    ' - 1 | ( 2 days ) | accept ¶ | null | null | "defer" }',
]
CONSTANT_PLACES = [
    "resolve { after D : reject }",
    "schedule every D",
    "let c = band ( limit + 1.0 , [ N , N ] )",
    "let c = regexp_matches ( T , T )",
    "losses costs { | good | bad ¶ accept | N | N ¶ defer | N | N ¶ reject | N | N }",
    "stage hand { evaluate N ¶ accept > N ¶ reject < N }",
    'test "t" { as_of_ | waited_ | expect ¶ S | D | accept }',
    "output file ( T )",
]
LITERALS = {
    "number": ["0", "-1", "0.5", "3", "1e308", "1e-320", "1e18"],
    "text": ['"a"', '""', '"("', '"2026-03-01"', '"\0"'],
    "boolean": ["true", "false"],
    "timestamp": [
        '"2026-03-01"',
        '"2026-13-01"',
        '"0001-01-01"',
        '"9999-12-31T23:00-05:00"',
        '"a"',
    ],
    "duration": ["1 day", "0 seconds", "365000 days"],
}
ALL_NULL = 'test "nothing known" { ¶ expect ¶ defer ¶ }'

_TOKEN = re.compile(
    r'''"""[\s\S]*?"""|"[^"\n]*"|'(?:[^'\n]|'')*'|`[^`\n]*`|#.*|[\w.]+|[<>!]=|\s|.'''
)
_JUNK = [
    *"(){}[]|,:.\"'`#\n\r\t\0\\-+*/=<>，（）“”：\u200b\u2028\ufeff\ud800",
    '"""',
    "null",
    "1e999",
]
_JUNK += [
    "-1",
    "1e-320",
    "1e18",
    '"0000-00-00"',
    '"9999-12-31"',
    '"0001-01-01"',
    '"\0"',
    "``",
    "[]",
    "{}",
]
_JUNK += [
    *FUNCTIONS,
    *EVALUATORS,
    *STRATEGIES,
    *THRESHOLDS,
    "committed",
    "first.score",
    "hand.score",
]
_JUNK += [leaf for leaves in LEAVES.values() for leaf in leaves] + ["grade", "reason", "score"]


def expression(random, kind, depth):
    if depth == 0 or random.random() < 0.3:
        return [random.choice(LEAVES[kind])]
    return _filled(random, random.choice(SHAPES[kind]), depth - 1)


def _filled(random, shape, depth):
    words = re.findall(r'"[^"]*"|\S+', shape)
    return [
        t for w in words for t in (expression(random, LETTERS[w], depth) if w in LETTERS else [w])
    ]


def untidy_spec(random):
    """A spec that is mostly right, with its spaces, line breaks and comments left to chance."""
    statements = [*REQUIRED, ALL_NULL, *(s for s in OPTIONAL if random.random() < 0.5)]
    random.shuffle(statements)
    text, depth = [], 0
    for word in _filled(random, " ¶ ".join(statements), 3):
        depth += (word in "([") - (word in ")]")
        breaks = ["\n", "\n", "\n\n\n", f' # note {len(text)} }} "\n', f"\n\t#{len(text)}|(\n"]
        if word == "¶":
            text.append(random.choice(breaks))
        else:
            is_mark = word in "()[]{},:|+*/"
            text += [word, random.choice(["", " "] if is_mark else [" ", " ", "  ", "\t"])]
            text += [random.choice(breaks)] if depth and random.random() < 0.1 else []
    return "".join(text)


def known_specs():
    """Those of the examples, the cases and the manual."""
    texts = [path.read_text("utf-8") for path in sorted(ROOT.glob("[et]*/**/*.3wd"))]
    for page in sorted(ROOT.glob("docs/*.md")):
        texts += re.findall(r"(?ms)^```3wd file=\S+\n(.*?)^```$", page.read_text("utf-8"))
    return texts


def constant_spec(random):
    """Expressions of literals alone, in the places where the checker itself works them out."""
    shape = random.choice(CONSTANT_PLACES)
    words = _filled(random, shape, 3)
    literal = {leaf: LITERALS[kind] for kind, leaves in LEAVES.items() for leaf in leaves}
    words = [random.choice([*literal[w], "null"]) if w in literal else w for w in words]
    return (
        " ¶ ".join(
            [*REQUIRED[:-1], "stage s { accept when opened < as_of }", ALL_NULL, " ".join(words)]
        )
        .replace("¶", "\n")
        .replace("_ |", " |")
    )


def damaged(random, text):
    tokens = _TOKEN.findall(text) or [""]
    for _ in range(random.choice([1, 1, 1, 2, 5])):
        words = [place for place, token in enumerate(tokens) if token.strip(" ")] or [0]
        place, other = random.choice(words), tokens[random.choice(words)]
        old = tokens[place]
        new = ["", other, f"{old} {other}", old[:-1], *random.choices(_JUNK, k=3)]
        new.append(" ".join(expression(random, random.choice(list(LEAVES)), 2)))
        tokens[place] = random.choice(new)
    return "".join(tokens)


def policy_of(text):
    """None where the text has errors, each of which must have a place in it."""
    draft, errors = parse_draft(text)
    assert draft or errors
    for error in errors or warnings_in(draft):
        assert 1 <= error.place.line <= text.count("\n") + 1
        assert error.message in error.render()
    return None if errors else draft.policy


def comments(text):
    return [token.strip() for token in _TOKEN.findall(text) if token.startswith("#")]


def assert_well_handled(text, run=False):
    """Gives the policy, if there is one."""
    policy = policy_of(text)
    try:
        tidy = formatted(text)
    except SpecError as error:
        assert error.diagnostics and policy is None
        return None
    assert formatted(tidy) == tidy
    assert comments(tidy) == comments(text)
    assert policy_of(tidy) == policy
    if run and policy and policy.tests:
        with Database({"threads": "1"}) as database:
            SpecTestRun(database, policy, {}, datetime(2026, 3, 1)).trace(0)
    return policy
