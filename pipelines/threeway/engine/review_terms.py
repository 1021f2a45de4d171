"""The terms of the acceptances that a person makes: those of the spec, unless they set others."""

from functools import cached_property

from threeway.ledger import Inputs, PastRuns, RunRecord, is_set_by_hand, term_columns, terms_in
from threeway.sources.rows import Field
from threeway_core import sql
from threeway_core.compiler.acceptance_terms import compile_terms
from threeway_core.compiler.plan import Plan
from threeway_core.policy import Policy
from threeway_core.sql.pipeline import over

PROPOSED = "proposed_"  # before a term's name, in the queue


def answer_fields(policy: Policy) -> dict[str, Field]:
    """By term, the column of the answers in which a person may set it."""
    return {
        term.name: Field(
            term.name, term.type, f"set_term_{place}", term.name, optional=True, is_strict=True
        )
        for place, term in enumerate(policy.terms)
    }


class ReviewTerms:
    """Terms for a review, by the spec, the models and the values of the last run before it."""

    def __init__(self, past: PastRuns, review: RunRecord) -> None:
        self._past, self._as_of = past, review.as_of
        last = past.ledger.last_run("run", before=review.run)
        assert last
        self._last, self.policy = last, past.policy(last)

    def beside(self, answers: str, accepts: str, unique: str) -> str:
        """A relation of `answers`, with the `terms` and any `unknown_terms` where it `accepts`.

        `answers` has `item`, `deferred_since`, a `unique` column, and those of `answer_fields`.
        """
        policy, models = self.policy, self._past.models(self._last)
        plan = Plan(policy.replace(terms=()), models, self._inputs.null_causes)
        by_hand = {name: field.sql for name, field in answer_fields(policy).items()}
        terms = compile_terms(plan.scope, policy, by_hand)
        columns = {
            "terms": terms.json,
            "unknown_terms": terms.unknown,
            "unknown_because": sql.case((hold.condition, hold.reason) for hold in terms.holds),
        }
        accepted = f"""(SELECT {unique}, item, deferred_since, {", ".join(by_hand.values())}
            FROM {answers} WHERE {accepts})"""
        found = over(self._inputs.of(accepted, self._as_of), plan.select(columns, keep=[unique]))
        return f"""(SELECT * FROM (SELECT * EXCLUDE terms FROM {answers})
            LEFT JOIN ({found}) USING ({unique}))"""

    def recomputed(self, events: str) -> str:
        """A query for a review's `events`, with the terms that nobody set computed again."""
        if not self.policy.terms:
            return events
        stored, fields = term_columns(terms_in(self.policy)), answer_fields(self.policy)
        given = {
            field.alias: sql.case([(is_set_by_hand(name), stored[name])])
            for name, field in fields.items()
        }
        answers = f"(SELECT *, item AS entry, {sql.select_list(given)} FROM ({events}))"
        return "FROM " + self.beside(answers, "decision = 'accept'", "entry")

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(self._past.ledger, self.policy, self._last.run)
