"""The events that a run must write, from what the ledger holds. A replay asks the same question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from threeway.engine.holds import IS_HELD
from threeway.ledger import (
    Inputs,
    PastRuns,
    RunRecord,
    absent_sources,
    schema,
    terms_differ,
    terms_of,
)
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.verdicts import Verdicts
from threeway_core.model.causes import Cause
from threeway_core.model.expressions import Arrived, Context, Leaf
from threeway_core.model.kinds import Model
from threeway_core.model.subjects import GONE
from threeway_core.policy import Policy
from threeway_core.sql import zones
from threeway_core.sql.pipeline import only, over
from threeway_core.values import Months

_AS_OF, _WAITED = Context(name="as_of"), Context(name="waited")

# From the subjects' query and the plan's, to a query for the decisions. A cluster has its own.
Apply = Callable[[str, str], str]


@dataclass(frozen=True)
class Candidates:
    """Which standing decisions to look at: by a condition on them, and on stored first events."""

    decisions: str = "true"
    first_events: str = "true"
    most: int | None = None  # of the first events that are not touched, if that is known


_ALL = Candidates()


def earlier_decisions(
    run: int, where: str = "true", with_terms: bool = False, first_events: str = "true"
) -> str:
    """What stood before a run, under names that leave the plan its own."""
    standing = schema.current_decisions(run - 1, first_events)
    return f"(SELECT {as_earlier(with_terms)} FROM {standing} WHERE {where})"


def as_earlier(with_terms: bool) -> str:
    """The columns of `earlier_decisions`, from those of a decision."""
    return (
        """item, decision AS previous, decided_by AS previous_by, reason AS previous_reason,
        deferred_since"""
        + ", terms AS previous_terms" * with_terms
    )


def is_open(policy: Policy) -> str:
    """The condition that a run may change a standing decision."""
    may_change = "true" if policy.reconsider else "decision = 'withdrawn'"
    return f"((decision = 'defer' AND NOT {IS_HELD}) OR (decided_by != 'review' AND {may_change}))"


def _stages_end_waits(policy: Policy) -> bool:
    return _WAITED in policy.reader.leaves(policy.stages)


def with_waits_resumed(subjects: str, policy: Policy, run: int) -> str:
    """`subjects`, where an item that waiting settled, and that has no news, has waited that long.

    So a refit or an edit that says nothing new of it settles it again, and starts no new wait.
    `subjects` has `previous` and `previous_by`.
    """
    stages_end_waits = _stages_end_waits(policy)
    if not (stages_end_waits or (policy.reconsider and policy.resolve)):
        return subjects
    ended = "previous != 'defer'" if stages_end_waits else "previous_by = 'resolve'"
    waits = f"""SELECT item, min(decided_at) FILTER (event > deferral) - max(deferred_since) AS wait
        FROM (SELECT *, max(event) FILTER (decision = 'defer') OVER (PARTITION BY item) AS deferral
            FROM {schema.log()} WHERE run < {run} AND item IN (
                SELECT item FROM {schema.later_events()} WHERE previous = 'defer' AND run < {run}))
        GROUP BY item"""
    since = sql.case([(f"{ended} AND NOT has_news", "as_of - wait")], "deferred_since")
    return f"""SELECT * EXCLUDE wait REPLACE ({since} AS deferred_since)
        FROM ({subjects}) LEFT JOIN ({waits}) USING (item)"""


class DecisionQueries:
    """The queries for one run's events, with the columns that a `RunTransaction` takes."""

    kept: tuple[str, ...] = ("item",)  # the columns of the subjects that an event has

    def __init__(
        self, past: PastRuns, policy: Policy, record: RunRecord, models: Mapping[str, Model]
    ) -> None:
        self._policy, self._record = policy, record
        self._database = past.ledger.database
        self.inputs = Inputs(past.ledger, policy, record.run, under=record)
        self.plan = Plan(policy, models, self.inputs.null_causes)
        self.sql = self.plan.select(self.plan.outcome)
        self.verdicts = Verdicts(self.plan)
        self._outcome = self.plan.outcome | self.verdicts.columns
        reads = policy.reader.leaves((policy.stages, tuple(policy.losses.values())))
        self._clock_reopens = policy.reconsider and _AS_OF in reads
        self.last = last = past.ledger.last_run("run", before=record.run)
        self._models = models
        self._reconsidered_terms = terms_of(record) if policy.reconsider else {}
        self._is_edited = last is not None and _rules_differ(past, last, record, policy)
        self.rules_changed = self._is_edited or (
            last is not None
            and absent_sources(past.ledger, last.run) != absent_sources(past.ledger, record.run)
        )

    def new_items(self, among: range | None = None, apply: Apply = over) -> str:
        """A query for the first event of each item that the run brought, or of some of them."""
        nothing = {"previous": "NULL::VARCHAR", "deferred_earlier": "NULL::TIMESTAMP"}
        decided = self.plan.select(self._outcome | nothing, keep=self.kept)
        return apply(self._new_subjects(among), decided)

    def new_items_in_order(self, among: range, apply: Apply = over) -> str:
        """As `new_items`, in the order of `item`. They are stored so, but a join keeps no order."""
        query = self.new_items(among, apply)
        has_join = self.inputs.has_evidence or " JOIN " in self.sql
        return f"FROM ({query}) ORDER BY item" if has_join else query

    def older_items(self, among: Candidates = _ALL, apply: Apply = over) -> str:
        """A query for the events of the earlier items of which there is something new to say.

        `among` narrows the standing decisions to look at; see `may_change`.
        """
        outcome = self._outcome
        defers = f"{outcome['decision']} = 'defer'"
        is_news = f"""touched OR {outcome["decision"]} != previous
            OR {outcome["decided_by"]} != previous_by
            OR {outcome["reason"]} IS DISTINCT FROM previous_reason"""
        if types := self._reconsidered_terms:
            terms = outcome.get("terms", "NULL::VARCHAR")
            is_news += f" OR {terms_differ(types, terms, 'previous_terms')}"
        is_news = f"({is_news}) AND NOT {self._is_undetermined()}"
        if self.inputs.null_causes.gone:  # an item that a rule withdrew keeps its reason
            is_news += f" AND NOT (previous = 'withdrawn' AND {GONE})"
        if self._clock_reopens and not self.rules_changed:
            # Time alone must not start again a wait that has been ended.
            restarts = f"{defers} AND {self._wait_was_ended()}"
            is_news += f" AND (previous = 'defer' OR touched OR NOT ({restarts}))"
        # Where a wait was resumed, an event that settles the item keeps it, for `explain`.
        keeps_wait = f"({defers}) = (previous = 'defer')"
        columns = outcome | {
            "deferred_earlier": sql.case([(keeps_wait, "deferred_since")]),
            "is_news": is_news,
        }
        plan = self.plan.select(columns, keep=[*self.kept, "previous"])
        return only(apply(self._subjects(among), plan), "is_news")

    def undetermined_items(self, among: Candidates) -> str | None:
        """Committed items that stay as they are, since the spec needs a value that they lack."""
        if not self._policy.reconsider or self._is_undetermined() == "false":
            return None
        plan = self.plan.select({"is_kept": self._is_undetermined()}, keep=["item"])
        return only(over(self._subjects(among), plan), "is_kept")

    def _new_subjects(self, among: range | None) -> str:
        return self.inputs.of_new_items(self._record.as_of, among)

    def _standing_subjects(self, among: Candidates) -> str:
        run, with_terms = self._record.run, bool(self._reconsidered_terms)
        standing = earlier_decisions(run, among.decisions, with_terms, among.first_events)
        return self.inputs.of(standing, self._record.as_of)

    def _subjects(self, among: Candidates) -> str:
        policy, record = self._policy, self._record
        among = replace(among, decisions=sql.all_of([is_open(policy), among.decisions]))
        subjects = f"FROM ({self._standing_subjects(among)})"
        if not self.rules_changed:
            is_stale = "previous != 'withdrawn'" if self._clock_reopens else "previous = 'defer'"
            subjects += f" WHERE {is_stale} OR touched"
        if policy.dialect.language == 1:
            return subjects
        return with_waits_resumed(subjects, policy, record.run)

    def _is_undetermined(self) -> str:
        """An edit that reads what a settled item never had says nothing about that item."""
        null_causes = self.inputs.null_causes
        causes = [Cause.NOT_SEEN] if null_causes.unseen else []
        causes += [Cause.MISSING] if null_causes.absent else []
        if self._policy.dialect.language == 1 or not causes:
            return "false"
        return f"(previous != 'defer' AND NOT has_news AND {self.plan.has_cause(*causes)})"

    def _wait_was_ended(self) -> str:
        return "true" if _stages_end_waits(self._policy) else "previous_by = 'resolve'"

    def may_change(self, touched: str) -> Candidates:
        """What every standing decision which this run changes is among."""
        policy, as_of = self._policy, self._record.as_of
        is_upgraded = self.last and self.last.program_version != self._record.program_version
        if self._is_edited or self._clock_reopens or is_upgraded:
            return _ALL
        parts = policy.stages, policy.resolve, policy.terms, tuple(policy.losses.values())
        reads = policy.reader.leaves(parts)
        if self.rules_changed and (policy.reconsider or self._tells_absent_from_empty(reads)):
            return _ALL
        deferred = ["decided_by = 'review'"]  # reopened
        if _AS_OF in reads or _WAITED in reads or any(line.since for line in policy.resolve):
            deferred = ["true"]
        elif self.last:
            deferred += [
                f"({self._due(line.after, as_of)} AND NOT {self._due(line.after, self.last.as_of)})"
                for line in policy.resolve
                if line.after is not None
            ]
        is_touched, is_due = f"item IN (FROM {touched})", sql.any_of(deferred)
        # A first event's wait starts with its run, and no person makes one.
        runs = f"SELECT *, '' AS decided_by, as_of AS deferred_since FROM {schema.all_runs()}"
        [(first, last, events)] = self._database.rows(
            f"SELECT min(run), max(run), sum(events) FROM ({runs}) WHERE {is_due}"
        )
        is_due_first = f"(run BETWEEN {first} AND {last})" if events else "false"
        return Candidates(
            f"({is_touched} OR (decision = 'defer' AND {is_due}))",
            sql.any_of([is_touched, is_due_first]),
            events or 0,
        )

    def _tells_absent_from_empty(self, reads: Sequence[Leaf]) -> bool:
        """Whether finding evidence can change an item for which it has no row."""
        policy = self._policy
        plans = (
            Plan(policy, self._models, replace(self.inputs.null_causes, absent=frozenset(absent)))
            for absent in ((), [evidence.name for evidence in policy.evidence])
        )
        differ = len({plan.select(plan.outcome) for plan in plans}) > 1
        return differ or any(isinstance(leaf, Arrived) for leaf in reads)

    def _due(self, after: timedelta | Months, time: datetime) -> str:
        zone = self._policy.dialect.timezone
        deadline = zones.moved("deferred_since", "+", sql.literal(after), zone)
        return f"({deadline} <= {sql.literal(time)})"


def _rules_differ(past: PastRuns, last: RunRecord, record: RunRecord, policy: Policy) -> bool:
    if last.model_digests != record.model_digests:
        return True
    if (last.spec_sha256, last.settings) == (record.spec_sha256, record.settings):
        return False
    return not past.policy(last).decides_like(policy)
