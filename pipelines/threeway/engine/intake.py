"""Opens and stores the files that a run takes from the items, or from one source of evidence."""

from threeway.engine.database_reads import with_fields
from threeway.engine.file_order import RankedFile, in_order
from threeway.engine.read_plan import INCREMENTAL, SNAPSHOT, IntakeContext, ReadPlan
from threeway.engine.summary import SourceSummary
from threeway.guards.context import SourceNews
from threeway.ledger import (
    SINGLE,
    Batch,
    FileState,
    Ingestion,
    SourceState,
    has_item_keys,
    record_query_inputs,
    record_sources,
    record_state,
    schema,
)
from threeway.sources.feeds import blame_column
from threeway.sources.parts import MissingColumnError, Part
from threeway.sources.rows import Rows
from threeway_core.errors import DataError
from threeway_core.policy import Facts
from threeway_core.values import fold


class Intake:
    """One source's part in a run. Making it opens the files; nothing is written until `store`."""

    def __init__(self, context: IntakeContext, feed: Facts) -> None:
        self._context, self.feed = context, feed
        self._plan = ReadPlan(context, feed)
        self._files: dict[str, FileState | None] = dict.fromkeys(self._plan.gone)  # to be recorded
        self._counts: dict[str, int] = {}  # the rows of the files that were read
        self._batch = self._open()
        self._removed = self._older = 0

    @property
    def state(self) -> SourceState:
        """How the run found the source, which `record` stores."""
        return self._plan.state

    def _open(self) -> Batch | None:
        plan = self._plan
        context, fields = self._context, plan.input_schema.fields
        names = list(
            {fold(field.name): field.name for field in fields if not field.optional}.values()
        )
        parts = [(one, one.origin.open(names)) for one in plan.files]
        for one, part in parts:
            if part is None and not self._may_be_blank(one):
                return None
        if plan.is_only_recent and plan.unread:
            (recent, part), *patches = parts
            parts = [(recent, part and with_fields(part, names)), *patches]
        parts = self._without_outdated(parts, names)
        if not parts:
            return None
        known = self._only_in_older_files([part for _, part in parts if part], names)
        parts = [(one, part and part.filled_out(known)) for one, part in parts]
        read = [one for one, _ in parts]
        try:
            origins = [one.origin.opened(part) for one, part in parts]
            is_one_column = len(self.feed.key) == 1
            rows = Rows(context.ledger.database, origins, self.feed.source, fields, is_one_column)
        except MissingColumnError as error:
            raise blame_column(context.spec, self.feed, error) from None
        self._counts = {one.origin.label: n for one, n in zip(read, rows.counts, strict=True)}
        is_snapshot = plan.state.mode == SNAPSHOT
        # A snapshot is one statement, in however many files.
        since = plan.state.since if is_snapshot else None
        own = len(read) - len(plan.patches)
        return Batch(
            rows,
            [since or one.rank for one in read[:own]] + [one.rank for one in plan.patches],
            lambda later, earlier: earlier < own <= later or read[later].corrects(read[earlier]),
            is_whole_truth=is_snapshot and plan.is_whole,
            has_item_keys=has_item_keys(context.spec.policy, self.feed),
            horizon=context.horizon,
        )

    def _only_in_older_files(self, parts: list[Part], names: list[str]) -> set[str]:
        """The fields that today's JSON lacks, but that a file which is not read again has."""
        sparse = [part for part in parts if part.is_sparse]
        lacking = {name for name in names if not all(part.has(name) for part in sparse)}
        lacking = {name for name in lacking if not any(part.shows(name) for part in parts)}
        found: set[str] = set()
        for file in reversed(in_order(self._plan.present)) if lacking else ():
            if file.earlier and found != lacking and (part := file.origin.open(names)):
                found |= set(filter(part.shows, lacking))
        return found

    def _may_be_blank(self, file: RankedFile) -> bool:
        """A file without even a header is one that is still to be written, not an empty list.

        False where it is all that there is of evidence that has not been found before.
        """
        plan = self._plan
        is_first = plan.before.is_absent and len(plan.files) == 1
        if plan.listing.may_be_blank(file.origin) and not (plan.is_items and is_first):
            return True
        if is_first and not (plan.is_items or plan.patches):
            plan.take_as_not_found()
            return False
        is_required = plan.is_items and (file.path == SINGLE or is_first)
        if is_required or plan.state.mode != INCREMENTAL:
            hint = "if it has no rows, it still needs its header"
            raise DataError(f"`{self.feed.name}`: {file.origin.label} is empty", hint)
        return True

    def _without_outdated(
        self, parts: list[tuple[RankedFile, Part | None]], names: list[str]
    ) -> list[tuple[RankedFile, Part | None]]:
        """An old file need not have a column that the spec now reads, if another file has it."""

        def is_complete(part: Part | None) -> bool:
            return bool(part and all(map(part.has, names)))

        if self._plan.has_shrunk or not any(is_complete(part) for _, part in parts):
            return parts
        kept = [
            (one, part)
            for one, part in parts
            if not one.earlier or is_complete(part) or (part and part.is_sparse)
        ]
        self._plan.is_whole &= len(kept) == len(parts)
        return kept

    def store(self) -> None:
        """Store the rows, and remove those that a snapshot has lost."""
        plan = self._plan
        context, state = self._context, plan.state
        ingestion = Ingestion(context.ledger, context.run, plan.input_schema)
        if self._batch:
            ingestion.store(self._batch, finds_lost=plan.is_whole)
            state.erased, self._older = ingestion.erased, ingestion.older
        if plan.is_whole and context.has_earlier_runs:
            lost = ingestion.lost(state.since)
            if state.mode == SNAPSHOT:
                self._removed = ingestion.remove(lost)
                self._refuse_dropping_most(ingestion)
            else:
                self._ask_for_mode(lost)
        for one in plan.present:
            file = FileState(one.origin.sha256, plan.reading, self._rows_of(one), one.rank)
            if file != plan.known.get(one.path):
                self._files[one.path] = file
        if state.override is None:
            state.rows = sum(map(self._rows_of, plan.present))
        elif plan.unread:
            state.rows = self._rows_of(plan.unread[0])

    @property
    def has_news(self) -> bool:
        """Whether the run read any rows of the source, or removed any."""
        return bool(self._batch or self._removed)

    def news(self) -> SourceNews:
        """What the run's checks must know of the source, once it is stored."""
        plan = self._plan
        fresh = [self._rows_of(one) for one in plan.unread if not one.earlier]
        rows = sum(fresh) if fresh else None
        if plan.state.mode == SNAPSHOT and (fresh or plan.gone):
            rows = plan.state.rows
        return SourceNews(not plan.state.is_absent, rows, self._removed, bool(self._batch))

    def _rows_of(self, file: RankedFile) -> int:
        """How many rows a file has, as counted by this run or by an earlier one."""
        return self._counts.get(file.origin.label, file.earlier.rows if file.earlier else 0)

    def _refuse_dropping_most(self, ingestion: Ingestion) -> None:
        plan = self._plan
        if not (plan.is_given and self._removed) or self._context.force:
            return
        name, stored = self.feed.name, ingestion.count_stored()
        if 2 * self._removed > stored:
            raise DataError(
                f"`{name}` is a snapshot, and --source would drop {self._removed:,} of its"
                f" {stored:,} rows",
                f"to correct some rows, use --patch {name}=PATH; if this is all of it, add --force",
            )

    def _ask_for_mode(self, lost: str) -> None:
        plan = self._plan
        spec, keys = self._context.spec, ", ".join(field.sql for field in plan.input_schema.key)
        what, effect = "rows", "are gone"
        if plan.is_items:
            is_open = "decided_by != 'review'" if spec.policy.reconsider else "false"
            standing = f"FROM {schema.current_decisions()} WHERE decision = 'defer' OR {is_open}"
            lost = f"(FROM {lost} WHERE entry IN (SELECT item {standing}))"
            what, effect = "open items", "are withdrawn"
        [(count, key)] = self._context.ledger.database.rows(
            f"SELECT count(*), arg_min([{keys}], entry) FROM {lost}"
        )
        if count:
            hint = (
                f"after its key, write `snapshot` if they {effect}, or `incremental` if they stand"
            )
            hint += "; to correct some rows, use --patch in place of --source" * plan.is_given
            place = spec.places[spec.policy.statement_of(self.feed), self.feed.name]
            raise DataError(
                f"{place}: `{self.feed.name}` has lost {count:,} of its {what},"
                f" such as `{', '.join(key)}`",
                hint,
            )

    def record(self) -> None:
        """Record what was read, and what the next run must know of it."""
        plan = self._plan
        ledger, run = self._context.ledger, self._context.run
        record_state(ledger, run, plan.input_schema.source, plan.state, self._files)
        read = [(one.origin, self._rows_of(one)) for one in plan.files]
        if not (plan.unread or plan.listing.is_glob):
            read += [(origin, plan.state.rows) for origin in plan.listing.origins]
        record_sources(ledger, run, self.feed.name, read, plan.reading)
        record_query_inputs(ledger, run, self.feed.name, plan.listing.inputs)

    def summary(self) -> SourceSummary:
        """What the run found in the source, once it is stored."""
        plan = self._plan
        known = (one for one in plan.present if one.earlier and one.path not in plan.known)
        return SourceSummary(
            name=self.feed.name,
            files=len(plan.listing.origins) + len(plan.listing.copies) * plan.listing.is_glob,
            rows=plan.state.rows,
            unchanged=bool(plan.listing.origins) and not (plan.unread or plan.is_whole),
            found=not plan.state.is_absent,
            matched=plan.state.matched,
            removed=self._removed,
            older=self._older,
            erased=plan.state.erased,
            patched=sum(map(self._rows_of, plan.patches)),
            identical=plan.listing.copies + [one.path for one in known],
        )
