"""The step that decides: it appends a run's events, and counts what it left as it was."""

from collections.abc import Mapping
from functools import partial

from threeway.engine.decision_queries import Apply, DecisionQueries
from threeway.engine.orders import order_evidence
from threeway.ledger import PastRuns, RunTransaction, item_keys, schema
from threeway_core.compiler.stages import ERROR
from threeway_core.errors import DataError
from threeway_core.model.kinds import Model
from threeway_core.sql.pipeline import over


class Deciding:
    """One run's decisions. Making it writes them, with the plan applied by `apply`."""

    def __init__(
        self,
        transaction: RunTransaction,
        past: PastRuns,
        models: Mapping[str, Model],
        apply: Apply,
        touched: Mapping[str, str | None],
    ) -> None:
        self._transaction, self._database = transaction, transaction.ledger.database
        self._with_terms = bool(transaction.spec.policy.terms)
        queries = DecisionQueries(past, transaction.spec.policy, transaction.record, models)
        transaction.record.sql_sha256 = transaction.keep(queries.sql)
        self.inputs = queries.inputs
        self.left_despite_changes = self.undetermined = 0
        self.verdicts: dict[int, tuple[str | None, ...]] = {}  # the meaning of those that occur
        if transaction.previous:
            self._decide_older_items(queries, apply, queries.inputs.touched_items(touched))
        self._decide_new_items(queries, apply)
        meaning = queries.verdicts.meaning
        self.tally = transaction.tally(lambda one: self.verdicts.setdefault(one, meaning(one)))
        if any(decision == ERROR for _, decision, _, _ in self.tally):
            raise self._spec_fails_an_item()
        self.requested = order_evidence(transaction, queries)

    def count(self, *previous: str | None) -> int:
        """How many events follow one of these decisions, where None is that of a new item."""
        return sum(events for _, _, was, events in self.tally if was in previous)

    def _decide_older_items(self, queries: DecisionQueries, apply: Apply, items: str) -> None:
        database, run = self._database, self._transaction.number
        touched = database.temp_table(f"FROM {items}")
        among = queries.may_change(touched)
        record = self._transaction.record
        is_reconsidered = self._transaction.spec.policy.reconsider
        open_items = record.defer + (record.accept + record.reject) * is_reconsidered
        due = open_items if among.most is None else min(open_items, among.most)
        due = max(due, database.value(f"SELECT count(*) FROM {touched}"))
        with database.joins_as_written(record.is_much(due)):
            self._transaction.add_later_events(queries.older_items(among, apply), self._with_terms)
        if undetermined := queries.undetermined_items(among):
            self.undetermined = database.value(f"SELECT count(*) FROM ({undetermined})")
        is_touched = f"item IN (FROM {touched})"
        self.left_despite_changes = database.value(
            f"""SELECT count(*) FROM {schema.current_decisions(run - 1, is_touched)}
            ANTI JOIN (FROM {schema.later_events()} WHERE run = {run}) USING (item)
            WHERE {is_touched} AND decision IN ('accept', 'reject')"""
        )

    def _decide_new_items(self, queries: DecisionQueries, apply: Apply) -> None:
        new = queries.inputs.first_seen
        [(first, last)] = self._database.rows(f"SELECT min(entry), max(entry) FROM {new}")
        if first:
            items = range(first, last + 1)
            apply = over if self._transaction.ledger.storage.is_spread(items) else apply
            decide = partial(queries.new_items_in_order, apply=apply)
            with self._database.joins_as_written(self._transaction.record.is_much(len(items))):
                self._transaction.add_first_events(decide, items, self._with_terms)

    def _spec_fails_an_item(self) -> DataError:
        spec, ledger = self._transaction.spec, self._transaction.ledger
        keys = schema.key_columns(len(spec.policy.items.key))
        [(stage, problem, *key)] = self._database.rows(
            f"""SELECT decided_by, reason, {", ".join(keys)}
            FROM {schema.events_with_text()} JOIN {item_keys(ledger, len(keys))} USING (item)
            WHERE decision = '{ERROR}' ORDER BY item LIMIT 1"""
        )
        where = spec.places["stage", stage]
        return DataError(f"{where}: in stage `{stage}`, for the item `{', '.join(key)}`: {problem}")
