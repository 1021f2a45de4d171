"""The ledger's format. Every row of every table belongs to a run, whose seal covers it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from threeway.ledger.stored_terms import TermTypes, term_columns
from threeway_core import sql
from threeway_core.policy import DECISION_COLUMNS

if TYPE_CHECKING:
    from threeway.ledger.lineage import Lineage

FORMAT_VERSION = 2

FIRST_EVENTS, LATER_EVENTS = "ledger_first_events", "ledger_later_events"
_EVENT = "run INTEGER, event BIGINT, item BIGINT, verdict BIGINT, detail VARCHAR, score DOUBLE"

# An event with terms has its `verdict` negated, and their JSON as the first line of its `detail`.
# So they are written in the same pass as the event, and a spec without terms pays for no column.
STORED_VERDICT = "CASE WHEN terms IS NULL THEN verdict ELSE -verdict END AS verdict"
STORED_WITH_TERMS = f"""{STORED_VERDICT},
    CASE WHEN terms IS NULL THEN detail ELSE concat_ws(chr(10), terms, detail) END AS detail"""
OWN_REASON = """CASE WHEN verdict > 0 THEN detail
    WHEN contains(detail, chr(10)) THEN substr(detail, instr(detail, chr(10)) + 1) END"""
_TERMS = "CASE WHEN verdict < 0 THEN split_part(detail, chr(10), 1) END"

TABLES = {
    "ledger_format": "run INTEGER, version INTEGER, decision VARCHAR, key_columns INTEGER",
    "ledger_runs": """run INTEGER, kind VARCHAR, as_of TIMESTAMP, actor VARCHAR,
        spec_sha256 VARCHAR, settings VARCHAR, key_names VARCHAR, models VARCHAR,
        sql_sha256 VARCHAR, program_version VARCHAR, duckdb_version VARCHAR,
        events BIGINT, last_event BIGINT, accept BIGINT, reject BIGINT, defer BIGINT,
        deliveries VARCHAR, digests VARCHAR, restated VARCHAR, seal VARCHAR""",
    # Specs, models and SQL, each kept once however many runs use it.
    "ledger_texts": "run INTEGER, sha256 VARCHAR, content VARCHAR",
    "ledger_sources": """run INTEGER, source VARCHAR, path VARCHAR, bytes BIGINT, rows BIGINT,
        sha256 VARCHAR, fingerprint VARCHAR""",
    # A source gets a new table of facts whenever the spec reads other columns of it.
    "ledger_layouts": "run INTEGER, number INTEGER, source VARCHAR, fields VARCHAR",
    # Most events are an item's first, and every column that those can do without is time saved.
    FIRST_EVENTS: _EVENT,
    # `deferred_earlier` is null where the deferral starts with the event itself.
    LATER_EVENTS: f"{_EVENT}, previous VARCHAR, deferred_earlier TIMESTAMP",
    # The texts that a run's events share. An event's `detail` is a reason of its own.
    "ledger_verdicts": """run INTEGER, verdict BIGINT, decision VARCHAR, decided_by VARCHAR,
        reason VARCHAR, waiting_for VARCHAR""",
}

# Further tables with a `run` and an `item`, whose rows an erase removes with the item's events.
REQUESTS, ANSWERS = "ledger_requests", "ledger_answers"
ITEM_TABLES: dict[str, str] = {
    REQUESTS: "run INTEGER, item BIGINT, evidence VARCHAR",
    # What each person said of an `event`. The answer that settles it names all it is `agreed_by`.
    # A `receipt` is that of an answer given at the desk.
    ANSWERS: """run INTEGER, place BIGINT, item BIGINT, event BIGINT, reviewer VARCHAR,
        is_supervisor BOOLEAN, decision VARCHAR, reason VARCHAR, note VARCHAR, terms VARCHAR,
        answered_at TIMESTAMP, effect VARCHAR, agreed_by VARCHAR, receipt VARCHAR""",
}

# What format 2 adds. The new columns are null in older runs, whose seals leave them out.
NEW_RUN_COLUMNS = {"withdrawn": "BIGINT", "language": "INTEGER", "details": "VARCHAR"}
NEW_TABLES = {
    # The rows that a snapshot no longer had. `version` is the run that had stored the row.
    "ledger_removals": "run INTEGER, source VARCHAR, entry BIGINT, version INTEGER",
    # How each run found the items and the evidence: see `SourceState`.
    "ledger_states": """run INTEGER, source VARCHAR, mode VARCHAR, found_at VARCHAR,
        is_absent BOOLEAN, since DOUBLE, override VARCHAR, rows BIGINT, erased BIGINT,
        matched BIGINT""",
    # A file's latest row says how it was last read. Its `sha256` is null once it has gone.
    "ledger_files": """run INTEGER, source VARCHAR, path VARCHAR, sha256 VARCHAR,
        reading VARCHAR, rows BIGINT, rank DOUBLE""",
    # Salted hashes of erased keys. `erased` is false where one was readmitted.
    "ledger_erased": "run INTEGER, digest VARCHAR, erased BOOLEAN",
    # See `SegmentFile`. A number's latest row counts, and has no `rows` where an erase left none.
    "ledger_segments": """run INTEGER, number INTEGER, part_of VARCHAR, packed_by INTEGER,
        rows BIGINT, bytes BIGINT, sha256 VARCHAR""",
    **ITEM_TABLES,
}
# These, and the tables of facts, may have rows in segments.
LARGE_TABLES = (
    FIRST_EVENTS,
    LATER_EVENTS,
    "ledger_texts",
    "ledger_removals",
    "ledger_erased",
    *ITEM_TABLES,
)


def whole(table: str) -> str:
    """The view of a large table's rows, in the catalog and in segments: see `Storage.link`."""
    return f"{table}_all"


def counting(table: str, lineage: "Lineage") -> str:
    """The condition that a row of a large table counts in a lineage.

    A text, an erasure and whatever else was done for an item, such as an order, cannot be undone.
    """
    if table in (FIRST_EVENTS, LATER_EVENTS):
        return lineage.has_event
    return "true" if table in ("ledger_texts", "ledger_erased", *ITEM_TABLES) else lineage.has_run


def create_tables(tables: Mapping[str, str], kind: str = "TABLE") -> str:
    """The statements that create tables, given their columns by name."""
    return "; ".join(f"CREATE {kind} {name} ({columns})" for name, columns in tables.items())


# Each table of facts starts with these. A key keeps its `entry` through all its rows, and an
# item's `entry` is the `item` of its events. `changed` is false where a row only restates values.
FACT_COLUMNS = "run INTEGER, revised BOOLEAN, changed BOOLEAN, entry BIGINT"
RANK = "rank"  # a column of facts: that of the file which brought the values; null for `run`
EVENTS = f"(FROM {whole(FIRST_EVENTS)} UNION ALL BY NAME FROM {whole(LATER_EVENTS)})"


def facts_table(number: int) -> str:
    """The name of the table of inputs that has this number."""
    return f"ledger_facts_{number}"


def key_columns(count: int) -> list[str]:
    """The names under which the parts of a key are stored."""
    return [f"key_{place}" for place in range(1, count + 1)]


def all_runs() -> str:
    """A relation of every run, reverted or not, with the fields of `RunRecord` as its columns."""
    return "ledger_runs"


def all_events() -> str:
    """A relation of every event: its `run`, `event`, `item` and `score`, without its texts."""
    return EVENTS


def later_events() -> str:
    """The events that follow another of their item, with `previous` and `deferred_earlier`."""
    return whole(LATER_EVENTS)


def requests() -> str:
    """A relation of each `item` and `evidence`, in lower case, with the `run` that ordered it."""
    return whole(REQUESTS)


def answers() -> str:
    """A relation of all that people have answered, though a revert has dropped it since."""
    return whole(ANSWERS)


def with_terms_apart(events: str) -> str:
    """Stored events with the `verdict`, `detail` and `terms` that their run gave them."""
    return f"""(SELECT * REPLACE (abs(verdict) AS verdict, {OWN_REASON} AS detail),
        {_TERMS} AS terms FROM {events})"""


def events_with_text(events: str = EVENTS) -> str:
    """Events with the texts of their verdicts, and their `terms` as JSON."""
    return f"""(SELECT run, event, item, decision, previous, decided_by,
        coalesce({OWN_REASON}, reason) AS reason, score, waiting_for, deferred_earlier,
        {_TERMS} AS terms
    FROM {events} JOIN ledger_verdicts USING (run, verdict))"""


def log(events: str = EVENTS) -> str:
    """Events with their times: `item`, then the columns of a decision, then `terms`."""
    return f"""(SELECT item, decision, decided_by, reason, score, waiting_for,
        previous, event, run, as_of AS decided_at,
        CASE WHEN decision = 'defer' THEN coalesce(deferred_earlier, as_of) END AS deferred_since,
        terms
    FROM {events_with_text(events)} JOIN (SELECT run, as_of FROM ledger_runs) USING (run))"""


def current_decisions(run: int | None = None, first_events: str = "true") -> str:
    """Each item's latest event, now or after `run`, with the columns of `log`.

    Most events are an item's first. A condition that the wanted ones of those meet, on `run`,
    `item` or `verdict`, spares looking up the texts of the rest.
    """
    return latest_events("true" if run is None else f"run <= {run}", first_events)


def latest_events(among: str, first_events: str = "true") -> str:
    """Each item's latest event among those that meet a condition, with the columns of `log`."""
    return log(_latest(among, first_events))


def _latest(among: str, first_events: str) -> str:
    first = f"FROM {whole(FIRST_EVENTS)} WHERE {sql.all_of([among, first_events])}"
    later = f"FROM {later_events()} WHERE {among}"
    # Most items have one event, so the side that is hashed stays small.
    return f"""(SELECT * FROM ({first} UNION ALL BY NAME {later}) earlier
        ANTI JOIN ({later}) later ON earlier.item = later.item AND earlier.event < later.event)"""


def may_be(*decisions: str) -> str:
    """A condition that each stored event with one of these decisions meets."""
    verdicts = f"SELECT verdict FROM ledger_verdicts WHERE decision IN {sql.literal(decisions)}"
    return f"verdict IN ({verdicts})"


def is_by(decider: str) -> str:
    """The condition that a stored event has this `decided_by`."""
    theirs = f"SELECT run, verdict FROM ledger_verdicts WHERE decided_by = {sql.literal(decider)}"
    return f"(run, verdict) IN ({theirs})"


def deferred_groups() -> str:
    """The deferred, as `items` by `decided_by`, `reason`, `waiting_for` and `deferred_since`."""
    counted = f"""(SELECT run, verdict, detail, deferred_earlier, count(*) AS items
        FROM {_latest("true", may_be("defer"))} GROUP BY ALL)"""
    return f"""(SELECT decided_by, coalesce(detail, reason) AS reason, waiting_for,
            coalesce(deferred_earlier, as_of) AS deferred_since, items
        FROM {counted} JOIN ledger_verdicts USING (run, verdict) JOIN ledger_runs USING (run)
        WHERE decision = 'defer')"""


def public_keys(names: Sequence[str]) -> dict[str, str]:
    """The key's columns by their public names, which give way to those of a decision."""
    return {
        f"item_{name}" if name.lower() in DECISION_COLUMNS else name: column
        for name, column in zip(names, key_columns(len(names)), strict=True)
    }


def views(
    key_names: Sequence[str],
    keys: str,
    terms: TermTypes,
    lineage: "Lineage",
    version: int = FORMAT_VERSION,
) -> dict[str, str]:
    """The public views over the whole history, given the relation of each `item` and its key."""
    columns = f"{sql.select_list(public_keys(key_names))}, {', '.join(DECISION_COLUMNS)}"
    columns += f", {sql.select_list(term_columns(terms))}" if terms else ""
    added = f", coalesce(withdrawn, 0) AS withdrawn, NOT {lineage.has_run} AS reverted"
    standing = latest_events(lineage.has_event)
    return {
        "decision_log": f"SELECT {columns} FROM {log()} JOIN {keys} USING (item)",
        "decisions": f"SELECT {columns} FROM {standing} JOIN {keys} USING (item)",
        "runs": f"""SELECT run, kind, as_of, spec_sha256, seal, events, accept, reject, defer,
            actor, settings, program_version, duckdb_version{added * (version > 1)}
            FROM ledger_runs""",
    }
