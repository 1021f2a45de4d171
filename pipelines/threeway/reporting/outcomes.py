"""Sets the standing decisions against how the items turned out. Unknown is never good."""

import math
from dataclasses import dataclass

from threeway.ledger import item_keys, schema
from threeway.reporting.current_decisions import IS_COUNTED, CurrentDecisions
from threeway.reporting.flow import FlowNode
from threeway.reporting.style import shortened
from threeway.sources.casts.cells import loose_key
from threeway.sources.deduplicate import Deduplication
from threeway.sources.feeds import SourceSnapshot
from threeway.sources.fields import field_for
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Field
from threeway.training.labels import label_field, require_clear_labels
from threeway_core import sql
from threeway_core.compiler.plan import Plan
from threeway_core.compiler.stakes import losses_for
from threeway_core.errors import DataError
from threeway_core.model import subjects
from threeway_core.policy import Outcomes
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import ACTIONS, KEY, NUMBER, TEXT, fold
from threeway_dsl import Spec
from threeway_dsl.formatting.unparse import unparse_name

_MOST_WORDS = 12


@dataclass(frozen=True)
class OutcomeCounts:
    """How the items with one decision, from one decider, turned out."""

    decided_by: str | None  # None for the deferred, whoever deferred them
    line: str | None
    decision: str
    items: int
    good: int
    bad: int
    unknown: int
    loss: float | None  # in all, over those that are `priced`
    priced: int  # their outcome is known, and so is their cell of the loss table

    @property
    def errors(self) -> int:
        """The bad items that were accepted, or the good ones that were rejected."""
        return {"accept": self.bad, "reject": self.good}.get(self.decision, 0)


@dataclass(frozen=True)
class Realised:
    """The decisions set against one source of outcomes."""

    outcomes: str
    files: dict[str, str]  # the SHA-256 of each
    losses: str | None
    unknown: int
    unmatched: int  # rows whose key is no item's
    # Where one column of a few words gives the outcome: under `good` and `bad`, each word's rows.
    words: dict[str, dict[str, int]]
    results: list[OutcomeCounts]

    def word_lines(self) -> list[str]:
        """Sentences that say which labels counted as good and as bad."""
        return [
            f"Counted as {side}: {', '.join(f'{shortened(w)} ({n:,})' for w, n in counts.items())}."
            for side, counts in self.words.items()
        ]


def measure(
    standing: CurrentDecisions,
    flow: list[FlowNode],
    spec: Spec,
    resolver: SourceResolver,
    feed: Outcomes,
) -> Realised:
    """`spec` is today's, so that adding `outcomes` to it needs no run."""
    database, keys = standing.database, schema.key_columns(len(feed.key))
    reading, labelled = _read(spec, resolver, feed)
    matched = database.new_name()
    database.run(
        f"""CREATE TEMP TABLE {matched} AS SELECT item, good, {", ".join(keys)} FROM ({labelled})
        LEFT JOIN {item_keys(standing.ledger, len(keys))} USING ({", ".join(keys)})"""
    )
    _refuse_near_keys(standing, spec, feed, f"(FROM {matched} WHERE item IS NULL)")
    plan = standing.plan()
    losses = _loss_table(plan)
    events = standing.events(
        f"{IS_COUNTED} AND item IN (SELECT item FROM {matched} WHERE good IS NOT NULL)"
    )
    items = f"""SELECT decided.*, good, line FROM ({standing.inputs.decided_on(events)}) decided
        JOIN {matched} USING (item) LEFT JOIN {standing.detours} USING (item)"""
    columns = {"decider": "CASE WHEN decision != 'defer' THEN decided_by END"}
    columns["loss"] = _loss(plan, losses) if losses else "NULL::DOUBLE"
    query = plan.select(columns, keep=["line", "decision", "good"])
    known = {
        (decider, line, decision): numbers
        for decider, line, decision, *numbers in database.rows(
            f"""SELECT decider, line, decision, count(*) FILTER (good), count(*) FILTER (NOT good),
                fsum(loss), count(loss)
            FROM ({over(items, query)}) GROUP BY ALL"""
        )
    }
    groups: dict[tuple[str | None, str | None, str], int] = {}
    groups |= {(step.decided_by, step.line, "accept"): step.accept for step in flow}
    groups |= {(step.decided_by, step.line, "reject"): step.reject for step in flow}
    groups[None, None, "defer"] = standing.last.defer
    results = []
    for group, count in groups.items():
        good, bad, loss, priced = known.get(group, (0, 0, None, 0))
        if loss is not None and not math.isfinite(loss):
            loss, priced = None, 0
        if count:
            results.append(
                OutcomeCounts(*group, count, good, bad, count - good - bad, loss, priced)
            )
    return Realised(
        feed.name,
        {origin.label: origin.sha256 for origin in reading.origins},
        losses,
        sum(result.unknown for result in results),
        database.value(f"SELECT count(*) FROM {matched} WHERE item IS NULL"),
        _words(database, labelled),
        results,
    )


def _read(spec: Spec, resolver: SourceResolver, feed: Outcomes) -> tuple[SourceSnapshot, str]:
    """The query gives each key once, with `good`, which is null where it is not known."""
    policy, database = spec.policy, resolver.database
    aliases = schema.key_columns(len(feed.key))
    key = [Field(n, KEY, a, n, required=True) for n, a in zip(feed.key, aliases, strict=True)]
    fields = {
        column: label_field(field_for(policy, column))
        for column in policy.reader.columns(feed.good)
    }
    distinct = {field.alias: field for field in fields.values()}.values()
    reading = SourceSnapshot(spec, resolver, feed, [*key, *distinct], required=False)
    rows = reading.rows()
    table = rows.to_table()
    Deduplication(database, rows, key, None, hint="keep one outcome for each item").apply(table)
    scope = policy.scope()
    good = sql.case([("invalid IS NULL", scope.condition(feed.good, "good"))])
    values = {name: name for name in (*aliases, "invalid")}
    values |= {subjects.value_of(column): field.sql for column, field in fields.items()}
    is_by_word = [field.type for field in fields.values()] == [TEXT]
    word = scope.term(next(iter(fields))).sql if is_by_word else "NULL::VARCHAR"
    query = scope.query.select(f"{', '.join(aliases)}, {good} AS good, {word} AS word")
    cases = f"SELECT {sql.select_list(values)} FROM {table}"
    require_clear_labels(spec, database, feed, f"{cases} WHERE invalid IS NULL")
    return reading, over(cases, query)


def _refuse_near_keys(
    standing: CurrentDecisions, spec: Spec, feed: Outcomes, unmatched: str
) -> None:
    """An outcome under `42` is likely that of the item `0042`, which would count as unknown."""
    policy, keys = spec.policy, schema.key_columns(len(feed.key))
    exact = {
        (one.column.source, fold(one.column.name))
        for one in policy.inputs
        if one.is_declared and one.type == TEXT
    }
    loose = {
        key: name
        for key, name, own in zip(keys, feed.key, policy.items.key, strict=True)
        if exact.isdisjoint([(feed.name, fold(name)), (policy.items.name, fold(own))])
    }
    if not loose or not standing.database.rows(f"FROM {unmatched} LIMIT 1"):
        return
    forms = ", ".join(f"{loose_key(key) if key in loose else key} AS {key}" for key in keys)
    columns = f"SELECT [{', '.join(keys)}] AS written, {forms}"
    for theirs, ours in standing.database.rows(
        f"""SELECT outcome.written, item.written FROM ({columns} FROM {unmatched}) outcome
        JOIN ({columns} FROM {item_keys(standing.ledger, len(keys))}) item USING ({", ".join(keys)})
        ORDER BY ALL LIMIT 1"""
    ):
        name = next(name for name, a, b in zip(feed.key, theirs, ours, strict=True) if a != b)
        raise DataError(
            f"{spec.path}:{spec.places['outcomes', feed.name].line}: in `{feed.name}`, the key"
            f" {', '.join(map(repr, theirs))} is no item's, but nearly that of"
            f" {', '.join(map(repr, ours))}",
            "write the keys alike or, if they are different items, add"
            f" `column {unparse_name(feed.name)}.{unparse_name(name)}: text`",
        )


def _words(database: Database, labelled: str) -> dict[str, dict[str, int]]:
    """The labels that count on each side, where there are few."""
    rows = database.rows(
        f"""SELECT good, word, count(*) AS rows FROM ({labelled})
        WHERE good IS NOT NULL AND word IS NOT NULL
        GROUP BY ALL ORDER BY good DESC, rows DESC, word LIMIT {_MOST_WORDS + 1}"""
    )
    words: dict[str, dict[str, int]] = {}
    for good, word, count in rows if len(rows) <= _MOST_WORDS else ():
        words.setdefault("good" if good else "bad", {})[word] = count
    return words


def _loss_table(plan: Plan) -> str | None:
    """One table prices every decider, so that they can be compared."""
    if not plan.policy.losses:
        return None
    return losses_for(plan.policy, next(reversed(plan.chances), ""))


def _loss(plan: Plan, losses: str) -> str:
    cells = [plan.scope.term(c, "loss", NUMBER).sql for c in plan.policy.losses[losses].cells()]
    cases = [f"decision = '{a}' AND {side}" for a in ACTIONS for side in ("good", "NOT good")]
    return sql.case(zip(cases, cells, strict=True))
