"""The contract of a `Cause`: it is data on an exit of the plan, and text only for display."""

from dataclasses import dataclass, field

import pytest

from tests.support import HEAD, SCREEN
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.reasons import looks_built_in
from threeway_core.learning.levels import fit_with_levels
from threeway_core.learning.training_set import TrainingSet
from threeway_core.model import subjects
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Column
from threeway_core.model.subjects import NO_NULL_CAUSES, NullCauses
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import TEXT
from threeway_dsl import parse

SCORE, NOTE = Column(source="rows", name="score"), Column(source="rows", name="note")
LEARNED = """history past = file("past.csv") good when ok
column note: text
stage learned {
 evaluate rough(past, on: [note], min_support: 1)
 accept >= 0.8
}
"""


@dataclass(frozen=True)
class Example:
    """A spec, and the cells in which its one item differs from an ordinary one."""

    body: str
    reason: str
    cells: dict = field(default_factory=dict)
    null_causes: NullCauses = NO_NULL_CAUSES


def rule(line):
    return f"stage gate {{\n {line}\n}}\n"


NO_SCORE = {subjects.value_of(SCORE): "NULL::DOUBLE"}
EXAMPLES = {
    Cause.BOUNDARY: Example(SCREEN, "boundary"),
    Cause.HELD: Example(rule("defer when score > 0"), "held"),
    Cause.MISSING: Example(SCREEN, "missing: score", NO_SCORE),
    Cause.INVALID: Example(
        SCREEN, "invalid: score", NO_SCORE | {subjects.INVALID: "'score'"}, NullCauses(invalid=True)
    ),
    Cause.NOT_SEEN: Example(
        SCREEN,
        "not seen: score",
        NO_SCORE | {subjects.unseen(SCORE): "true"},
        NullCauses(unseen=frozenset([SCORE])),
    ),
    Cause.UNKNOWN_LEVEL: Example(LEARNED, "unknown level: note"),
}
ORDINARY = {
    subjects.AS_OF: "TIMESTAMP '2026-01-01'",
    subjects.DEFERRED_SINCE: "NULL::TIMESTAMP",
    subjects.INVALID: "NULL::VARCHAR",
    subjects.unseen(SCORE): "false",
    subjects.value_of(SCORE): "0.5e0",
    subjects.value_of(NOTE): "'new'",
}

each_cause = pytest.mark.parametrize("cause", Cause, ids=lambda cause: cause.name)
each_origin = pytest.mark.parametrize("is_literal", [True, False], ids=["literal", "cell"])


def decide(body, cells=None, null_causes=NO_NULL_CAUSES):
    """The one item's decision, its reason, and the causes that it has."""
    policy = parse(HEAD + body).policy
    with Database() as database:
        models = {}
        if policy.histories:
            database.run("CREATE TABLE past AS FROM (VALUES ('a', true), ('b', false)) t(c0, good)")
            [stage], cases = policy.stages, TrainingSet(database, "past", (TEXT,))
            models[stage.name] = fit_with_levels(stage.evaluate, cases, [False])
        plan = Plan(policy, models, null_causes)
        flags = {cause.name: plan.has_cause(cause) for cause in Cause}
        item = f"SELECT {sql.select_list(ORDINARY | (cells or {}))}"
        [row] = database.records(over(item, plan.select(plan.outcome | flags)))
    assert None not in (row[name] for name in flags)
    return row["decision"], row["reason"], {cause for cause in Cause if row[cause.name]}


def decide_with_text(action, text, is_literal, ending=""):
    """The same, for a rule whose `because` is in the spec or in a cell of the item."""
    because = f'"{text}"' if is_literal else "note"
    body = rule(f"{action} when score > 0 because {because}") + ending
    return decide(body, {subjects.value_of(NOTE): sql.literal(text)})


@each_cause
def test_an_item_has_its_own_cause_and_no_other(cause):
    example = EXAMPLES[cause]
    found = decide(example.body, example.cells, example.null_causes)
    assert found == ("defer", example.reason, {cause})


@each_cause
def test_its_text_is_known_to_be_built_in(cause):
    reason = EXAMPLES[cause].reason
    assert reason.startswith(cause.value)
    assert looks_built_in(reason)
    assert not looks_built_in(f"not {reason}")


@pytest.mark.parametrize(("score", "decision"), [("0.9e0", "accept"), ("0.1e0", "reject")])
def test_a_decided_item_has_no_cause(score, decision):
    null_causes = NullCauses(unseen=frozenset([SCORE]), invalid=True)
    found = decide(SCREEN, {subjects.value_of(SCORE): score}, null_causes)
    assert found == (decision, None, set())


@each_cause
def test_the_cause_outlasts_a_resolution_that_replaces_the_text(cause):
    example = EXAMPLES[cause]
    body = example.body + 'resolve {\n reject because "out of time"\n}\n'
    assert decide(body, example.cells, example.null_causes) == ("reject", "out of time", {cause})


@each_cause
@each_origin
def test_a_rejection_with_a_look_alike_text_has_no_cause(cause, is_literal):
    text = EXAMPLES[cause].reason
    assert decide_with_text("reject", text, is_literal) == ("reject", text, set())


@each_cause
@each_origin
def test_a_deferral_with_a_look_alike_text_is_only_held(cause, is_literal):
    text = EXAMPLES[cause].reason
    assert decide_with_text("defer", text, is_literal) == ("defer", text, {Cause.HELD})
