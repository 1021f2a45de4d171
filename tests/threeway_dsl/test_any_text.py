"""Any text gives a policy or diagnostics, and formatting changes neither. See also the fuzzer."""

from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import HEAD, SCREEN
from tests.threeway_dsl import texts
from threeway_dsl import parse
from threeway_dsl.formatting.unparse import unparse

randoms = st.integers(0, 2**32).map(Random)
KNOWN = texts.known_specs()


def test_the_untidy_specs_are_mostly_right_and_all_keep_their_policy_and_comments():
    policies = [texts.assert_well_handled(texts.untidy_spec(Random(seed))) for seed in range(40)]
    assert sum(policy is not None for policy in policies) > 20


@settings(max_examples=100)
@given(randoms, st.sampled_from([texts.untidy_spec, texts.constant_spec]))
def test_a_damaged_random_spec(random, make):
    texts.assert_well_handled(texts.damaged(random, make(random)))


@settings(max_examples=100)
@given(randoms, st.sampled_from(KNOWN))
def test_a_damaged_real_spec(random, text):
    texts.assert_well_handled(texts.damaged(random, text))


@given(st.text(st.characters()), st.sampled_from(["", HEAD + SCREEN, HEAD + SCREEN + "let a = "]))
def test_any_characters(text, before):
    texts.assert_well_handled(before + text)


@settings(max_examples=60)
@given(randoms)
def test_an_expression_reads_back_as_it_is_spelt(random):
    def read(expression):
        statements = "\n".join(texts.REQUIRED[:-1])
        return parse(f"{statements}\n{SCREEN}let a = {expression}").policy.lets["a"]

    written = " ".join(texts.expression(random, "boolean", 3)).replace("\n", "")
    expr = read(written)
    assert read(unparse(expr, "rows")) == expr
