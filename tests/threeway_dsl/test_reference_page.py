"""docs/language.md names all that the language has, and its small examples are true."""

import re

import pytest

from tests.support import HEAD, ROOT, SCREEN
from threeway_core.evaluators import EVALUATORS
from threeway_core.expression_sql.constants import constant_values
from threeway_core.expression_sql.functions import FUNCTIONS
from threeway_core.model.sources import OUTPUT_ENDINGS, SOURCES
from threeway_core.policy import DECISION_COLUMNS
from threeway_core.strategies import STRATEGIES
from threeway_core.thresholds import THRESHOLDS
from threeway_dsl import parse

PAGE = (ROOT / "docs" / "language.md").read_text("utf-8")
EXAMPLES = [
    row
    for table in re.findall(r"(?m)\| Example \| Gives \|\n((?:\|.*\n)+)", PAGE)
    for row in re.findall(r"(?m)`([^`]+)` \| `([^`]+)` \|$", table)
]


def test_every_keyword_and_kind_is_there():
    keywords = re.findall(
        r'"([a-z]+)"i', (ROOT / "dsl/threeway_dsl/parsing/grammar.lark").read_text("utf-8")
    )
    words = set(re.findall(r"[\w.]+", " ".join(re.findall(r"`+([^`]+)`+", PAGE))))
    words |= {word.removesuffix("s") for word in words}
    kinds = [*EVALUATORS, *THRESHOLDS, *STRATEGIES, *SOURCES, *OUTPUT_ENDINGS, *DECISION_COLUMNS]
    assert {*keywords, *kinds} - words == set()


def test_every_function_has_an_example():
    called = set(re.findall(r"(\w+)\(", " ".join(example for example, _ in EXAMPLES)))
    assert called == set(FUNCTIONS)


@pytest.mark.parametrize(("example", "answer"), EXAMPLES)
def test_an_example_gives_its_answer(example, answer):
    lets = parse(f"{HEAD}{SCREEN}let example = {example}\nlet answer = {answer}").policy.lets
    assert constant_values([lets["example"]], {}) == [lets["answer"].value]
