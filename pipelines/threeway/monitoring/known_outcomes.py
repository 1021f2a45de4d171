"""Reads how the items turned out. Unknown is never good."""

from threeway.ledger import Ledger, item_keys, schema
from threeway.sources.casts.cells import loose_key
from threeway.sources.deduplicate import Deduplication
from threeway.sources.feeds import SourceSnapshot, resolver_for
from threeway.sources.fields import field_for
from threeway.sources.resolver import Overrides, SourceResolver
from threeway.sources.rows import Field
from threeway.training.labels import label_field, require_clear_labels
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.model import subjects
from threeway_core.policy import Outcomes
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import KEY, TEXT, fold
from threeway_dsl import Spec
from threeway_dsl.formatting.unparse import unparse_name

_MOST_WORDS = 12


class KnownOutcomes:
    """One source of outcomes, matched to a ledger's items."""

    def __init__(
        self, ledger: Ledger, spec: Spec, resolver: SourceResolver, feed: Outcomes
    ) -> None:
        """`spec` is today's, so that adding `outcomes` to it needs no run."""
        database, keys = ledger.database, ", ".join(schema.key_columns(len(feed.key)))
        reading, labelled = _read(spec, resolver, feed)
        matched = database.temp_table(
            f"""SELECT item, good, {keys} FROM ({labelled})
            LEFT JOIN {item_keys(ledger, len(feed.key))} USING ({keys})"""
        )
        strays = f"(FROM {matched} WHERE item IS NULL)"
        _refuse_near_keys(ledger, spec, feed, strays)
        self.name = feed.name
        self.files = {origin.label: origin.sha256 for origin in reading.origins}
        self.unmatched: int = database.value(f"SELECT count(*) FROM {strays}")
        self.words = _words(database, labelled)
        # A relation of each `item` whose outcome is known, and whether it is `good`.
        self.labels = (
            f"(SELECT item, good FROM {matched} WHERE item IS NOT NULL AND good IS NOT NULL)"
        )


def read_outcomes(ledger: Ledger, spec: Spec, sources: Overrides | None) -> list[KnownOutcomes]:
    """Each `outcomes` of the spec."""
    resolver = resolver_for(spec, ledger.database, sources)
    return [KnownOutcomes(ledger, spec, resolver, feed) for feed in spec.policy.outcomes]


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


def _refuse_near_keys(ledger: Ledger, spec: Spec, feed: Outcomes, unmatched: str) -> None:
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
    if not loose or not ledger.database.rows(f"FROM {unmatched} LIMIT 1"):
        return
    forms = ", ".join(f"{loose_key(key) if key in loose else key} AS {key}" for key in keys)
    columns = f"SELECT [{', '.join(keys)}] AS written, {forms}"
    for theirs, ours in ledger.database.rows(
        f"""SELECT outcome.written, item.written FROM ({columns} FROM {unmatched}) outcome
        JOIN ({columns} FROM {item_keys(ledger, len(keys))}) item USING ({", ".join(keys)})
        ORDER BY ALL LIMIT 1"""
    ):
        name = next(name for name, a, b in zip(feed.key, theirs, ours, strict=True) if a != b)
        raise DataError(
            f"{spec.places['outcomes', feed.name]}: in `{feed.name}`, the key"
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
