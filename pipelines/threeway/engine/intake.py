"""What a run takes in from the items or from one source of evidence: rows, and their absence."""

import glob
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatch

from threeway.engine.file_order import RankedFile, in_order, rank_new, ranked, to_read
from threeway.engine.summary import SourceSummary
from threeway.fingerprints import fingerprint
from threeway.ledger import (
    SINGLE,
    Batch,
    FileState,
    Ingestion,
    Ledger,
    SourceState,
    files_of_format_1,
    has_item_keys,
    input_schema,
    known_files,
    record_sources,
    record_state,
    schema,
)
from threeway.sources.connectors.listing import NoFileError, Presence
from threeway.sources.feeds import blame_column, types_of
from threeway.sources.parts import MissingColumnError, Part, SourceFile, header_rank
from threeway.sources.resolver import SourceResolver
from threeway.sources.rows import Rows
from threeway_core.errors import DataError
from threeway_core.model.sources import File, Select, Table, within
from threeway_core.policy import Facts
from threeway_core.values import fold
from threeway_dsl import Spec

SNAPSHOT, INCREMENTAL = "snapshot", "incremental"


@dataclass(frozen=True)
class IntakeContext:
    """What the intakes of one run share."""

    spec: Spec
    ledger: Ledger
    resolver: SourceResolver
    patches: SourceResolver  # its overrides are the patches
    run: int
    has_earlier_runs: bool
    states: dict[str, SourceState]  # as earlier runs left them
    last_erasure: int  # or readmission: after one, the ledger may lack rows of an unchanged file
    horizon: datetime | None  # the latest time that `latest by` may give
    force: bool


class Intake:
    """One source's part in a run. Making it opens the files; nothing is written until `store`."""

    def __init__(self, context: IntakeContext, feed: Facts) -> None:
        self._context, self.feed = context, feed
        policy, resolver = context.spec.policy, context.resolver
        self._is_items, self._shape = feed is policy.items, input_schema(policy, feed)
        inner = list(within(feed.name, feed.source))
        self._is_given = any(fold(name) in map(fold, resolver.overrides) for name, _ in inner)
        self._paths = [source.path for _, source in inner if isinstance(source, File | Table)]
        self._known = known_files(context.ledger, self._shape.source)
        self._before = context.states.get(self._shape.source) or self._state_in_format_1()
        self.state = replace(self._before, mode=feed.mode or self._default_mode(), override=None)
        self._reading = fingerprint(
            feed.source.model_dump(exclude={"path"}),
            self._shape.fields,
            resolver.timezone,
            context.last_erasure,
            self.state.mode == SNAPSHOT,
        )
        is_inbox = context.has_earlier_runs and any(map(glob.has_magic, self._paths))
        self._types = types_of(self._shape.fields)
        self.listing = resolver.find(
            feed.name, feed.source, self._is_items and not is_inbox, self._types
        )
        is_patched = fold(feed.name) in map(fold, context.patches.overrides)
        self._top = context.run - is_patched / 2  # the rank of its last new file, below any patch
        self._present: list[RankedFile] = []
        self._unread: list[RankedFile] = []
        self._is_whole = False  # so a stored row that does not come again has been lost
        self._has_shrunk = False  # a snapshot has lost or changed a file
        self._files: dict[str, FileState | None] = {}  # to be recorded
        self._counts: dict[str, int] = {}  # the rows of the files that were read
        if self.listing.presence == Presence.FOUND:
            self._plan()
        else:
            self._allow_absence()
        self._patches = self._find_patches()
        self._batch = self._open()
        self.ingestion: Ingestion | None = None
        self.removed = 0

    def _default_mode(self) -> str | None:
        source, folder = self.feed.source, self._context.resolver.folder
        if isinstance(source, File):
            is_glob = glob.has_magic(source.path) and not (folder / source.path).exists()
            return INCREMENTAL if is_glob or self._is_items else None
        return SNAPSHOT if isinstance(source, Select) and not self._is_items else None

    def _state_in_format_1(self) -> SourceState:
        context = self._context
        files = (
            files_of_format_1(context.ledger, self.feed.name) if context.has_earlier_runs else {}
        )
        patterns = [f"{path}*" for path in self._paths] + ["query(*)"]
        was_found = any(fnmatch(label, pattern) for label in files for pattern in patterns)
        self._known = files | ({SINGLE: files[min(files)]} if len(files) == 1 else {})
        return SourceState(found_at=self._place if was_found else None, is_absent=not files)

    @property
    def _place(self) -> str:
        return ", ".join(self._paths)

    def _allow_absence(self) -> None:
        """Only a source that was never there, or whose files are removed once read, may be."""
        before, listing, mode = self._before, self.listing, self.state.mode
        is_consumed = listing.presence == Presence.NO_FILE and before.found_at == self._place
        if self._is_given:
            hint = "check the path after --source"
        elif before.found_at is None:  # so any rows that it has came by `--source`
            self.state.is_absent |= mode == SNAPSHOT and not self._is_items
            return
        elif is_consumed and mode == INCREMENTAL:
            return
        else:
            hint = "earlier runs had this source; bring it back, or correct the path"
            hint += "; if its files are removed once read, add `incremental`" * is_consumed
        what = "file" if listing.presence == Presence.NO_FILE else "folder for"
        raise NoFileError(f"`{self.feed.name}`: there is no {what} {listing.lacking}", hint)

    def _plan(self) -> None:
        listing, state, top = self.listing, self.state, self._top
        state.is_absent = False
        state.found_at = state.found_at if self._is_given else self._place
        origins = {
            origin.label if listing.is_glob else SINGLE: origin for origin in listing.origins
        }
        if self._is_given and SINGLE in origins and state.mode != SNAPSHOT:
            # It does not take the place of the spec's own file, so its corrections stand.
            state.override = fingerprint(origins[SINGLE].sha256, self._reading)
            if state.override != self._before.override:
                self._unread = [RankedFile(SINGLE, origins[SINGLE], top)]
                self._is_whole, state.since = state.mode is None, top
            return
        self._present = ranked(origins, self._known, top, state.mode == SNAPSHOT)
        self._unread = to_read(self._present, self._reading)
        if state.mode == SNAPSHOT:
            self._plan_snapshot(origins)
        elif state.mode is None and not listing.is_glob:
            self._is_whole = bool(self._unread) or not origins
            state.since = max((one.rank for one in self._present), default=top)

    def _plan_snapshot(self, origins: dict[str, SourceFile]) -> None:
        """Files that are only added can remove no row, so the others need not be read again."""
        same = {one.path for one in self._present if one.earlier}
        has_shrunk = bool(self._known.keys() - same) or self._before.mode != SNAPSHOT
        if has_shrunk:
            self._unread = in_order(self._present)
            self._files = dict.fromkeys(self._known.keys() - origins.keys())
        if has_shrunk or len(same) < len(origins):
            self.state.since = self._top
        self._has_shrunk = has_shrunk
        self._is_whole = has_shrunk or 0 < len(self._unread) == len(origins)

    def _find_patches(self) -> list[RankedFile]:
        context, name = self._context, self.feed.name
        if self._top == context.run:
            return []
        if self.state.is_absent and self.state.mode != INCREMENTAL:
            hint = f"give the whole of it first, with --source {name}=PATH"
            raise DataError(f"`{name}` has not been found, so there is nothing to patch", hint)
        self.state.is_absent = False
        source = self.feed.source
        if isinstance(source, Select):  # a patch has the columns of the query's result
            source = File(path=name).model_copy(update={"on_error": source.on_error})
        found = context.patches.origins(name, source, required=True, types=self._types)
        patches = [RankedFile(origin.label, origin) for origin in found]
        rank_new(patches, self._top, context.run)
        return in_order(patches)

    def _open(self) -> Batch | None:
        context, fields = self._context, self._shape.fields
        names = list({fold(field.name): field.name for field in fields}.values())
        parts = [(one, one.origin.open(names)) for one in self._unread + self._patches]
        for one, part in parts:
            if part is None and not self._may_be_blank(one):
                return None
        parts = self._without_outdated(parts, names)
        if not parts:
            return None
        read = [one for one, _ in parts]
        try:
            origins = [one.origin.opened(part) for one, part in parts]
            rows = Rows(context.ledger.database, origins, self.feed.source, fields)
        except MissingColumnError as error:
            raise blame_column(context.spec, self.feed, error) from None
        self._counts = {one.origin.label: n for one, n in zip(read, rows.counts, strict=True)}
        is_snapshot = self.state.mode == SNAPSHOT
        # A snapshot is one statement, in however many files.
        since = self.state.since if is_snapshot else None
        own = len(read) - len(self._patches)
        return Batch(
            rows,
            [since or one.rank for one in read[:own]] + [one.rank for one in self._patches],
            lambda later, earlier: earlier < own <= later or read[later].corrects(read[earlier]),
            is_whole_truth=is_snapshot and self._is_whole,
            has_item_keys=has_item_keys(context.spec.policy, self.feed),
            horizon=context.horizon,
        )

    def _may_be_blank(self, file: RankedFile) -> bool:
        """A file without even a header is one that is still to be written, not an empty list.

        False where it is all that there is of evidence that has not been found before.
        """
        is_first = self._before.is_absent and len(self._unread + self._patches) == 1
        if self.listing.may_be_blank(file.origin) and not (self._is_items and is_first):
            return True
        if is_first and not (self._is_items or self._patches):
            self.state, self._present, self._is_whole = replace(self._before), [], False
            return False
        is_required = self._is_items and (file.path == SINGLE or is_first)
        if is_required or self.state.mode != INCREMENTAL:
            hint = "if it has no rows, it still needs its header"
            raise DataError(f"`{self.feed.name}`: {file.origin.label} is empty", hint)
        return True

    def _without_outdated(
        self, parts: list[tuple[RankedFile, Part | None]], names: list[str]
    ) -> list[tuple[RankedFile, Part | None]]:
        """An old file need not have a column that the spec now reads, if another file has it."""

        def is_complete(part: Part | None) -> bool:
            return bool(part and header_rank([h.name for h in part.headings], names) == len(names))

        if self._has_shrunk or not any(is_complete(part) for _, part in parts):
            return parts
        kept = [
            (one, part)
            for one, part in parts
            if not one.earlier or is_complete(part) or (part and part.is_sparse)
        ]
        self._is_whole &= len(kept) == len(parts)
        return kept

    def store(self) -> None:
        """Store the rows, and remove those that a snapshot has lost."""
        context, state = self._context, self.state
        self.ingestion = ingestion = Ingestion(context.ledger, context.run, self._shape)
        if self._batch:
            ingestion.store(self._batch)
            state.erased = ingestion.erased
        if self._is_whole and context.has_earlier_runs:
            lost = ingestion.lost(state.since)
            if state.mode == SNAPSHOT:
                self.removed = ingestion.remove(lost)
                self._refuse_dropping_most(ingestion)
            else:
                self._ask_for_mode(lost)
        for one in self._present:
            file = FileState(one.origin.sha256, self._reading, self.rows_of(one), one.rank)
            if file != self._known.get(one.path):
                self._files[one.path] = file
        if state.override is None:
            state.rows = sum(map(self.rows_of, self._present))
        elif self._unread:
            state.rows = self.rows_of(self._unread[0])

    @property
    def has_news(self) -> bool:
        """Whether the run read any rows of the source, or removed any."""
        return bool(self._batch or self.removed)

    def rows_of(self, file: RankedFile) -> int:
        """How many rows a file has, as counted by this run or by an earlier one."""
        return self._counts.get(file.origin.label, file.earlier.rows if file.earlier else 0)

    def _refuse_dropping_most(self, ingestion: Ingestion) -> None:
        if not (self._is_given and self.removed) or self._context.force:
            return
        name, stored = self.feed.name, ingestion.count_stored()
        if 2 * self.removed > stored:
            raise DataError(
                f"`{name}` is a snapshot, and --source would drop {self.removed:,} of its"
                f" {stored:,} rows",
                f"to correct some rows, use --patch {name}=PATH; if this is all of it, add --force",
            )

    def _ask_for_mode(self, lost: str) -> None:
        spec, keys = self._context.spec, ", ".join(field.sql for field in self._shape.key)
        what, effect = "rows", "are gone"
        if self._is_items:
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
            hint += "; to correct some rows, use --patch in place of --source" * self._is_given
            line = spec.places["items" if self._is_items else "evidence", self.feed.name].line
            raise DataError(
                f"{spec.path}:{line}: `{self.feed.name}` has lost {count:,} of its {what},"
                f" such as `{', '.join(key)}`",
                hint,
            )

    def record(self) -> None:
        """Record what was read, and what the next run must know of it."""
        ledger, run = self._context.ledger, self._context.run
        record_state(ledger, run, self._shape.source, self.state, self._files)
        read = [(one.origin, self.rows_of(one)) for one in self._unread + self._patches]
        if not (self._unread or self.listing.is_glob):
            read += [(origin, self.state.rows) for origin in self.listing.origins]
        record_sources(ledger, run, self.feed.name, read, self._reading)

    def summary(self) -> SourceSummary:
        """What the run found in the source, once it is stored."""
        known = (one for one in self._present if one.earlier and one.path not in self._known)
        return SourceSummary(
            name=self.feed.name,
            files=len(self.listing.origins) + len(self.listing.copies) * self.listing.is_glob,
            rows=self.state.rows,
            unchanged=bool(self.listing.origins) and not (self._unread or self._is_whole),
            found=not self.state.is_absent,
            matched=self.state.matched,
            removed=self.removed,
            older=self.ingestion.older if self.ingestion else 0,
            erased=self.state.erased,
            patched=sum(map(self.rows_of, self._patches)),
            identical=self.listing.copies + [one.path for one in known],
        )
