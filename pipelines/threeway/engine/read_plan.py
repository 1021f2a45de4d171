"""Plans which files of the items, or of one source of evidence, a run must read."""

import glob
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatch

from threeway.engine.database_reads import Watermarks
from threeway.engine.file_order import RankedFile, in_order, rank_new, ranked, to_read
from threeway.fingerprints import fingerprint
from threeway.ledger import (
    SINGLE,
    Ledger,
    SourceState,
    files_of_format_1,
    has_item_keys,
    input_schema,
    known_files,
)
from threeway.sources.connectors.listing import NoFileError, Presence
from threeway.sources.feeds import types_of
from threeway.sources.parts import SourceFile
from threeway.sources.resolver import SourceResolver, is_overridden
from threeway_core.errors import DataError
from threeway_core.model.sources import Decisions, File, Select, Sql, Table, within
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
    last_retention: int  # the last run in which `retain` erased
    horizon: datetime | None  # the latest time that `latest by` may give
    force: bool
    watermarks: Watermarks


class ReadPlan:
    """The files of one source that a run must read, from those there and those read before."""

    def __init__(self, context: IntakeContext, feed: Facts) -> None:
        self._context, self._feed = context, feed
        policy, resolver = context.spec.policy, context.resolver
        self.is_items, self.input_schema = feed is policy.items, input_schema(policy, feed)
        source, fields = self.input_schema.source, self.input_schema.fields
        inner = list(within(feed.name, feed.source))
        self.is_given = is_overridden(resolver.overrides, feed.name, feed.source)
        self._paths = [one.path for _, one in inner if isinstance(one, File | Table | Decisions)]
        self.known = known_files(context.ledger, source)
        self.before = context.states.get(source) or self._state_in_format_1()
        self.state = replace(self.before, mode=feed.mode or self._default_mode(), override=None)
        self.reading = fingerprint(
            feed.source.model_dump(exclude={"path"}),
            fields,
            resolver.timezone,
            self._last_erasure(),
            self.state.mode == SNAPSHOT,
        )
        is_inbox = context.has_earlier_runs and any(map(glob.has_magic, self._paths))
        self._types = types_of(fields)
        bounded = context.watermarks.bounded(feed, self.reading)
        self.is_only_recent = bounded is not feed.source and not self.is_given  # by `$since`
        self.listing = resolver.find(
            feed.name, bounded, self.is_items and not is_inbox, self._types
        )
        if not self.is_given:
            context.watermarks.advance(feed, self.reading, self.listing, resolver)
        is_patched = fold(feed.name) in map(fold, context.patches.overrides)
        self._top = context.run - is_patched / 2  # the rank of its last new file, below any patch
        self.present: list[RankedFile] = []
        self.unread: list[RankedFile] = []
        self.gone: set[str] = set()  # the paths that have left a snapshot
        self.is_whole = False  # so a stored row that does not come again has been lost
        self.has_shrunk = False  # a snapshot has lost or changed a file
        if self.listing.presence == Presence.FOUND:
            self._plan()
        else:
            self._allow_absence()
        self.patches = self._find_patches()

    @property
    def files(self) -> list[RankedFile]:
        """The files to read, each after those that it may correct."""
        return self.unread + self.patches

    def take_as_not_found(self) -> None:
        """Leave the source as earlier runs knew it, as its only file is still to be written."""
        self.state, self.present, self.is_whole = replace(self.before), [], False

    def _last_erasure(self) -> int:
        """`retain` erases on most days, so it counts only where a later item may need the rows."""
        context = self._context
        is_shared = not has_item_keys(context.spec.policy, self._feed)
        may_lack_rows = is_shared and self.state.mode != INCREMENTAL
        return max(context.last_erasure, context.last_retention if may_lack_rows else 0)

    def _default_mode(self) -> str | None:
        source, folder = self._feed.source, self._context.resolver.folder
        if isinstance(source, Decisions):
            return SNAPSHOT
        if isinstance(source, File):
            is_glob = glob.has_magic(source.path) and not (folder / source.path).exists()
            return INCREMENTAL if is_glob or self.is_items else None
        if isinstance(source, Sql) and source.since:
            return INCREMENTAL
        return SNAPSHOT if isinstance(source, Select) and not self.is_items else None

    def _state_in_format_1(self) -> SourceState:
        context = self._context
        files = (
            files_of_format_1(context.ledger, self._feed.name) if context.has_earlier_runs else {}
        )
        patterns = [f"{path}*" for path in self._paths] + ["query(*)"]
        was_found = any(fnmatch(label, pattern) for label in files for pattern in patterns)
        self.known = files | ({SINGLE: files[min(files)]} if len(files) == 1 else {})
        return SourceState(found_at=self._place if was_found else None, is_absent=not files)

    @property
    def _place(self) -> str:
        return ", ".join(self._paths)

    def _allow_absence(self) -> None:
        """Only a source that was never there, or whose files are removed once read, may be."""
        before, listing, mode = self.before, self.listing, self.state.mode
        is_consumed = listing.presence == Presence.NO_FILE and before.found_at == self._place
        if self.is_given:
            hint = "check the path after --source"
        elif before.found_at is None:  # so any rows that it has came by `--source`
            self.state.is_absent |= mode == SNAPSHOT and not self.is_items
            return
        elif is_consumed and mode == INCREMENTAL:
            return
        else:
            hint = "earlier runs had this source; bring it back, or correct the path"
            hint += "; if its files are removed once read, add `incremental`" * is_consumed
        what = "file" if listing.presence == Presence.NO_FILE else "folder for"
        raise NoFileError(f"`{self._feed.name}`: there is no {what} {listing.lacking}", hint)

    def _plan(self) -> None:
        listing, state, top = self.listing, self.state, self._top
        state.is_absent = False
        state.found_at = state.found_at if self.is_given else self._place
        origins = {
            origin.label if listing.is_glob else SINGLE: origin for origin in listing.origins
        }
        if self.is_given and SINGLE in origins and state.mode != SNAPSHOT:
            # It does not take the place of the spec's own file, so its corrections stand.
            state.override = fingerprint(origins[SINGLE].sha256, self.reading)
            if state.override != self.before.override:
                self.unread = [RankedFile(SINGLE, origins[SINGLE], top)]
                self.is_whole, state.since = state.mode is None, top
            return
        self.present = ranked(origins, self.known, top, state.mode == SNAPSHOT)
        self.unread = to_read(self.present, self.reading)
        if state.mode == SNAPSHOT:
            self._plan_snapshot(origins)
        elif state.mode is None and not listing.is_glob:
            self.is_whole = bool(self.unread) or not origins
            state.since = max((one.rank for one in self.present), default=top)

    def _plan_snapshot(self, origins: dict[str, SourceFile]) -> None:
        """Files that are only added can remove no row, so the others need not be read again."""
        same = {one.path for one in self.present if one.earlier}
        has_shrunk = bool(self.known.keys() - same) or self.before.mode != SNAPSHOT
        if has_shrunk:
            self.unread = in_order(self.present)
            self.gone = self.known.keys() - origins.keys()
        if has_shrunk or len(same) < len(origins):
            self.state.since = self._top
        self.has_shrunk = has_shrunk
        self.is_whole = has_shrunk or 0 < len(self.unread) == len(origins)

    def _find_patches(self) -> list[RankedFile]:
        context, name = self._context, self._feed.name
        if self._top == context.run:
            return []
        if self.state.is_absent and self.state.mode != INCREMENTAL:
            hint = f"give the whole of it first, with --source {name}=PATH"
            raise DataError(f"`{name}` has not been found, so there is nothing to patch", hint)
        self.state.is_absent = False
        source = self._feed.source
        if isinstance(source, Select):  # a patch has the columns of the query's result
            source = File(path=name).model_copy(update={"on_error": source.on_error})
        found = context.patches.origins(name, source, required=True, types=self._types)
        patches = [RankedFile(origin.label, origin) for origin in found]
        rank_new(patches, self._top, context.run)
        return in_order(patches)
