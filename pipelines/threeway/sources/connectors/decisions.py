"""Reads `decisions(…)`: the current decisions in another spec's ledger, as of its last seal."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

from threeway.ledger import copy_decisions, reading
from threeway.options import Resources
from threeway.sources.connectors.listing import Listing, NoFileError, Presence
from threeway.sources.connectors.protocol import SourceLookup
from threeway.sources.formats.files import open_parquet
from threeway.sources.parts import Part, SourceFile
from threeway.specs import SPEC_ENDING, find_ledger
from threeway_core.errors import DataError, ThreewayError, suggestion
from threeway_core.model.sources import Decisions


@dataclass(frozen=True)
class UpstreamRun:
    """The last run in another decision's ledger, when a source read that."""

    source: str
    path: str  # as the spec has it
    profile: str | None  # under which that path leads to the ledger
    decision: str
    run: int
    seal: str
    as_of: datetime
    ledger: str

    def sealed(self) -> dict[str, object]:
        """What the reading run records, which holds on any machine."""
        return {name: v for name, v in vars(self).items() if name not in ("as_of", "ledger")}


def list_decisions(source: Decisions, lookup: SourceLookup) -> tuple[Listing, UpstreamRun | None]:
    """The decisions as one file, whose fingerprint is the seal; or nothing, before a first run."""
    given, database = lookup.folder / source.path, lookup.database
    if source.path.endswith(SPEC_ENDING) and not os.path.lexists(given):
        near = suggestion(given.name, (one.name for one in given.parent.glob(f"*{SPEC_ENDING}")))
        hint = near or "paths in a spec are relative to the spec"
        raise NoFileError(f"`{lookup.name}`: there is no spec {given}", hint)
    with ExitStack() as stack:
        try:
            path, decision = find_ledger(given, None, source.profile)
            if not path.exists():
                return _not_yet(source, lookup, path), None
            ledger = stack.enter_context(reading(path, decision, _resources(lookup)))
            last = ledger.latest()
            if decision and source.profile not in (None, last.profile):
                message = f"{path} was not written with the profile `{source.profile}`"
                raise ThreewayError(message, f"run {source.path} with that profile first")
        except NoFileError:
            raise
        except ThreewayError as error:
            raise DataError(f"`{lookup.name}`: {error.message}", error.hint) from None
        found = UpstreamRun(
            lookup.name,
            source.path,
            source.profile,
            ledger.decision,
            last.run,
            last.seal,
            last.clock,
            str(path),
        )
        # It stays open, so that the rows are those of this seal whatever is committed meanwhile.
        held = stack.pop_all()
        database.on_close(held.close)

    @cache
    def copy() -> Path:
        with held:
            copy_decisions(ledger, file := database.scratch_file(".parquet"))
        return file

    def open_part(_: Sequence[str]) -> Part:
        return open_parquet(database, copy(), f"the decision `{found.decision}`")

    label = f"decisions({source.path})"
    origin = SourceFile(label, 0, last.seal, open_part, conventions=lookup.conventions())
    return Listing([origin]), found


def _not_yet(source: Decisions, lookup: SourceLookup, ledger: Path) -> Listing:
    if lookup.required:
        hint = f"run {source.path} first, or both in one `threeway run`"
        raise NoFileError(f"`{lookup.name}`: there is no ledger at {ledger} yet", hint)
    return Listing([], Presence.NO_FILE, str(ledger))


def _resources(lookup: SourceLookup) -> Resources:
    """The limits that the reading run has."""
    [limits] = lookup.database.rows(
        "SELECT current_setting('threads'), current_setting('memory_limit')"
    )
    return Resources(threads=limits[0], memory_limit=limits[1])
