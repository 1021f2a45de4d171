"""What `explain` knows of an item, worked out for a whole queue at once."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from threeway.audit.explanation import Outlook, explain_item, outlook_of
from threeway.audit.trace import Trace, Tracing
from threeway.engine.holds import is_held
from threeway.ledger import Inputs, Key, Ledger, PastRuns, schema
from threeway.reviews.given_answers import answer_log
from threeway.web.tables import RowsByItem
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.policy import Policy
from threeway_core.sql.pipeline import over
from threeway_core.values import WITHDRAWN


@dataclass(frozen=True)
class Dossier:
    """An item's decision, its way through the plan, and its past."""

    standing: dict[str, Any]  # its current event, with the columns of the log
    policy: Policy  # that it was traced under
    trace: Trace
    outlook: Outlook | None
    events: list[dict[str, Any]]
    answers: list[dict[str, Any]]  # as `answer_log` has them
    terms: dict[str, Any] = field(default_factory=dict)  # of an acceptance


class _Pasts:
    """The events of some items, reverted or not, and what people answered about them."""

    def __init__(self, ledger: Ledger, is_wanted: str) -> None:
        is_reverted, stands = f"NOT ({ledger.lineage.has_run})", ledger.lineage.has_event
        with ledger.whole_history():
            self.events = RowsByItem(
                ledger.database,
                f"""SELECT * EXCLUDE terms, {is_reverted} AS reverted, {stands} AS stands
                FROM {schema.log(f"(FROM {schema.all_events()} WHERE {is_wanted})")}
                JOIN (SELECT run, kind, actor AS "by" FROM {schema.all_runs()}) USING (run)""",
                "event",
            )
        answers = f"FROM {answer_log(ledger)} WHERE {is_wanted}"
        self.answers = RowsByItem(ledger.database, answers, "answered_at")


def _standing(events: list[dict[str, Any]]) -> dict[str, Any]:
    gone = events[-1] | {"decision": WITHDRAWN}  # it came with a run that was reverted
    return next((event for event in reversed(events) if event["stands"]), gone)


class DeferredDossiers:
    """The dossiers of some deferred items, under the last run's spec. They outlast the ledger."""

    def __init__(self, ledger: Ledger, is_wanted: str) -> None:
        """`is_wanted` is a condition on `item`."""
        database, past, record = ledger.database, PastRuns(ledger), ledger.latest("run")
        self._policy, self._as_of = past.policy(record), record.as_of
        inputs = Inputs(ledger, self._policy, record.run, under=record)
        plan = Plan(self._policy, past.models(record), inputs.null_causes)
        self._whole, self._resolve = Tracing(plan), Tracing(plan, only_resolve=True)
        deferred = f"""(SELECT item, deferred_since
            FROM {schema.current_decisions(None, is_wanted)} WHERE {is_wanted})"""
        subjects = database.temp_table(  # it may have been reopened since that run
            f"""SELECT * REPLACE (greatest(as_of, deferred_since) AS as_of)
            FROM ({inputs.of(deferred, record.as_of)})"""
        )
        self._now = RowsByItem(database, self._whole.query(f"FROM {subjects}", ["item"]))
        self._at_deadline = {}
        for place, line in enumerate(plan.resolutions):
            if line.deadline:
                due = over(f"FROM {subjects}", plan.select({":due": line.deadline}, ["item"]))
                then = f"""SELECT subject.* REPLACE (":due" AS as_of) FROM {subjects} subject
                    JOIN ({due}) USING (item) WHERE ":due" > {sql.literal(record.as_of)}"""
                self._at_deadline[place] = RowsByItem(database, self._resolve.query(then, ["item"]))
        self._pasts = _Pasts(ledger, is_wanted)

    def of(self, item: int) -> Dossier | None:
        """The dossier of an item, if it is one of these."""
        if not (rows := self._now.of(item)):
            return None

        def trace_at(line: int, _: datetime) -> Trace:
            return self._resolve.read(list(self._at_deadline[line].of(item)[0].values()))

        trace, events = self._whole.read(list(rows[0].values())), self._pasts.events.of(item)
        standing = _standing(events)
        held = is_held(standing["decided_by"], standing["waiting_for"])
        outlook = outlook_of(trace, trace_at, self._as_of, held)
        return Dossier(standing, self._policy, trace, outlook, events, self._pasts.answers.of(item))


def dossier_of(ledger: Ledger, key: Key, item: int) -> Dossier:
    """The dossier of any one item. One that is settled is traced as the spec last saw it."""
    pasts = _Pasts(ledger, f"item = {item}")
    events = pasts.events.of(item)
    standing = _standing(events)
    if standing["decision"] == "defer":
        dossier = DeferredDossiers(ledger, f"item = {item}").of(item)
        assert dossier
        return dossier
    told = [event for event in explain_item(ledger, key).events if event.event <= standing["event"]]
    computed = [event for event in told if event.kind == "run"]
    last = ([event for event in computed if not event.reverted] or computed)[-1]
    with ledger.whole_history():
        policy = PastRuns(ledger).policy(ledger.runs(f"run = {last.run}")[0])
    trace = Trace(
        last.values, last.tables, last.stages, last.strategies, last.waiting_for, last.decision
    )
    return Dossier(standing, policy, trace, None, events, pasts.answers.of(item), told[-1].terms)
