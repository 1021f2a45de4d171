"""What the ledger remembers of each source between runs: how it was found, and its files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field

from threeway.ledger.file import Ledger
from threeway.sources.parts import SourceFile
from threeway_core import sql

SINGLE = ""  # the path under which a source that is not a glob is remembered, wherever it is


@dataclass
class SourceState:
    """How a run found the items, or one source of evidence."""

    mode: str | None = None  # snapshot or incremental; None until the spec has to say
    found_at: str | None = None  # the spec's own path, once it has been there
    is_absent: bool = True  # nothing is known of its rows, not even that there are none
    since: float = 0  # the rank of what was last taken for the whole of it
    override: str | None = None  # the fingerprint of what `--source` gave this run
    rows: int = 0
    erased: int = 0  # the rows that were left out for that reason when it was last read
    matched: int | None = None  # the items that have a row of this evidence


@dataclass(frozen=True)
class FileState:
    """How one file was last read."""

    sha256: str
    reading: str  # the fingerprint of the columns and options
    rows: int
    rank: float  # a file corrects those of a lower rank


@dataclass(frozen=True)
class RevertedFile:
    """A file that a reverted run brought."""

    source: str
    path: str
    sha256: str
    run: int


def last_states(ledger: Ledger) -> dict[str, SourceState]:
    """The state of each source, as the last run that had it left it."""
    states = ledger.lineage.rows("ledger_states")
    query = f"FROM {states} QUALIFY run = max(run) OVER (PARTITION BY source)"
    return {source: SourceState(*state) for _, source, *state in ledger.database.rows(query)}


def known_files(ledger: Ledger, source: str) -> dict[str, FileState]:
    """How each of a source's files was last read, by path."""
    rows = ledger.database.rows(
        f"""SELECT path, sha256, reading, rows, rank FROM {ledger.lineage.rows("ledger_files")}
        WHERE source = {sql.literal(source)} QUALIFY run = max(run) OVER (PARTITION BY path)"""
    )
    return {path: FileState(*state) for path, *state in rows if state[0]}


def files_of_format_1(ledger: Ledger, name: str) -> dict[str, FileState]:
    """A source's files by path, in format 1, which read them all at once: so as of its last run."""
    rows = ledger.database.rows(
        f"""SELECT path, sha256, '', rows, run FROM {ledger.lineage.rows("ledger_sources")}
        WHERE source = {sql.literal(name)} QUALIFY run = max(run) OVER ()"""
    )
    return {path: FileState(*state) for path, *state in rows}


def record_state(
    ledger: Ledger, run: int, source: str, state: SourceState, files: Mapping[str, FileState | None]
) -> None:
    """Record how a run found a source.

    `files` has those that the run changed; None for one that has left a snapshot.
    """
    ledger.append("ledger_states", [(run, source, *astuple(state))])
    gone = (None,) * 4
    ledger.append(
        "ledger_files",
        [(run, source, path, *(astuple(file) if file else gone)) for path, file in files.items()],
    )


def record_sources(
    ledger: Ledger, run: int, name: str, files: Iterable[tuple[SourceFile, int]], fingerprint: str
) -> None:
    """Record each file that a run took from, with its count of rows."""
    rows = [
        (run, name, one.label, one.size, count, one.sha256, fingerprint) for one, count in files
    ]
    ledger.append("ledger_sources", rows)


def record_query_inputs(ledger: Ledger, run: int, name: str, files: Sequence[SourceFile]) -> None:
    """Record those files under a query that are new or have changed. Their rows are not counted."""
    if not files:
        return
    source = f"{name} input"
    known = ledger.database.rows(
        f"""SELECT path, arg_max(sha256, run) FROM {ledger.lineage.rows("ledger_sources")}
        WHERE source = {sql.literal(source)} GROUP BY path"""
    )
    fresh = {(one.label, one.sha256): one.size for one in files}
    rows = [
        (run, source, path, fresh[path, sha256], None if fresh[path, sha256] else 0, sha256, "")
        for path, sha256 in sorted(fresh.keys() - set(known))
    ]
    ledger.append("ledger_sources", rows)


def row_counts(ledger: Ledger, run: int, name: str) -> list[int]:
    """The rows of each file that a run took from a source, in the order of their paths."""
    rows = ledger.database.rows(
        f"""SELECT rows FROM ledger_sources WHERE run = {run}
        AND source = {sql.literal(name)} ORDER BY path"""
    )
    return [count for (count,) in rows]


def reverted_files(ledger: Ledger) -> list[RevertedFile]:
    """The files that only reverted runs brought, and that no run has taken since their revert."""
    found: dict[tuple[str, str], RevertedFile] = {}
    counting, last = ledger.lineage.rows("ledger_sources"), ledger.latest("run").run
    for gap in ledger.lineage.gaps:
        first, revert = gap.runs.start, gap.runs.stop
        # Once the ledger has gone on, a file with only a header is just another quiet day's.
        for row in ledger.database.rows(
            f"""SELECT source, arg_min(path, (run, path)), sha256, min(run) AS first
            FROM (FROM ledger_sources WHERE run >= {first} AND run < {revert}) ANTI JOIN (
                FROM {counting} WHERE run <= {last}
                QUALIFY run > {revert} OR run = max(run) OVER (PARTITION BY source, path)
            ) USING (source, sha256)
            WHERE rows IS DISTINCT FROM 0 OR {sql.literal(last < revert)}
            GROUP BY source, sha256 ORDER BY ALL"""
        ):
            found.setdefault((row[0], row[2]), RevertedFile(*row))
    return list(found.values())


def files_taken(ledger: Ledger, run: int) -> dict[tuple[str, str], str]:
    """The path of each file that a run took from, by its source and its SHA-256."""
    query = f"SELECT source, sha256, path FROM ledger_sources WHERE run = {run} ORDER BY ALL"
    return {(source, sha256): path for source, sha256, path in ledger.database.rows(query)}


def read_alike_since(ledger: Ledger, name: str, run: int) -> int:
    """The run from which a source has been read with the columns and options that `run` used."""
    sources = ledger.lineage.rows("ledger_sources")
    readings = f"FROM {sources} WHERE source = {sql.literal(name)} AND run <= {run}"
    other = f"fingerprint != (SELECT arg_max(fingerprint, run) {readings})"
    return int(ledger.database.value(f"SELECT coalesce(max(run), 0) + 1 {readings} AND {other}"))


def absent_sources(ledger: Ledger, run: int) -> set[str]:
    """The sources that a deciding run had not found."""
    query = f"SELECT source FROM ledger_states WHERE run = {run} AND is_absent"
    return {source for (source,) in ledger.database.rows(query)}


@dataclass
class Absences:
    """The stretches of runs during which a source of evidence had not been found."""

    stretches: list[range] = field(default_factory=list)

    def __contains__(self, run: int) -> bool:
        return any(run in stretch for stretch in self.stretches)

    def sql(self, run: str) -> str:
        """The condition that a run, given as SQL, is in one of the stretches."""
        return sql.any_of(f"({run} BETWEEN {s.start} AND {s.stop - 1})" for s in self.stretches)


def absences(ledger: Ledger, run: int) -> dict[str, Absences]:
    """When each source had not been found, up to `run`."""
    found: dict[str, Absences] = defaultdict(Absences)
    for source, start, stop in ledger.database.rows(
        f"""WITH turns AS (
            SELECT source, run, is_absent FROM {ledger.lineage.rows("ledger_states")}
            WHERE run <= {run}
            QUALIFY is_absent
                IS DISTINCT FROM lag(is_absent) OVER (PARTITION BY source ORDER BY run))
        SELECT source, run, lead(run, 1, {run + 1}) OVER (PARTITION BY source ORDER BY run)
        FROM turns QUALIFY is_absent ORDER BY ALL"""
    ):
        found[source].stretches.append(range(start, stop))
    return found
