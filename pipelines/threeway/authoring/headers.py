"""Checks the columns that a spec reads against the headers of the sources that exist."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from threeway.sources.connectors.listing import matching_files
from threeway.sources.connectors.partitions import with_partitions
from threeway.sources.connectors.registry import is_remote
from threeway.sources.databases.addresses import UnsetVariableError
from threeway.sources.formats.files import open_file, unreadable
from threeway.sources.nested import relation_part
from threeway.sources.parts import MissingColumnError, Part, completed
from threeway.sources.resolver import SourceResolver, resolve_override
from threeway.specs import ledger_path, load_spec
from threeway_core import sql
from threeway_core.compiler.fit_tasks import fit_tasks
from threeway_core.errors import DataError, ThreewayError, suggestion
from threeway_core.learning.training_set import Learner
from threeway_core.model.expressions import Column
from threeway_core.model.sources import Decisions, File, Sql
from threeway_core.policy import DECISION_COLUMNS, Facts, Feed, History, Policy
from threeway_core.sql.database import Database
from threeway_core.values import TEXT, fold
from threeway_dsl import Diagnostic, Spec
from threeway_dsl.formatting.unparse import unparse_name, unparse_path, unparse_value

_BEFORE_A_VALUE = re.compile(r"(?i)(=|<>|\b(because|then|else|in *\([^)]*))\s*$")
_MOST_FILES = 50  # under one glob, the last by name


class Headers:
    """The check of a spec's columns against its sources: `errors`, and what is `absent`."""

    def __init__(self, spec: Spec, resolver: SourceResolver) -> None:
        self.errors: list[Diagnostic] = []
        self.absent: list[str] = []  # the sources that have nothing yet
        self._spec, self._resolver = spec, resolver
        self._has_run = ledger_path(spec, None).exists()
        self._parts: dict[str, list[Part]] = {}
        wanted = {feed.name: _columns_of(spec.policy, feed) for feed in spec.policy.feeds}
        for feed in spec.policy.feeds:
            try:
                self._parts[feed.name] = self._open(feed, wanted[feed.name])
            except UnsetVariableError:  # a spec is also checked where its secrets are not
                self._parts[feed.name] = []
            except (DataError, OSError) as found:
                error = found if isinstance(found, DataError) else unreadable(found.filename, found)
                place = spec.places[spec.policy.statement_of(feed), feed.name]
                self.errors.append(Diagnostic(place, error.message, error.hint))
        for name, parts in self._parts.items():
            self.absent += [] if parts else [name]
            self.errors += [e for column in wanted[name] for e in self._check(column, parts)]

    def unwatchable(self) -> Iterator[Diagnostic]:
        """Warnings on the missing columns that a run goes on without, as they decide nothing."""
        policy, places = self._spec.policy, self._spec.places
        for column in (one.column for one in policy.watched if one.column not in policy.columns):
            try:
                for part in self._parts.get(column.source, [])[-1:]:
                    part.heading(column.name)
            except DataError as error:
                place = places.get(column) or places["challenger", 1]
                yield Diagnostic(place, error.message, error.hint, "warning")

    def _open(self, feed: Feed, columns: list[Column]) -> list[Part]:
        resolver, names = self._resolver, list(dict.fromkeys(column.name for column in columns))
        folder, source = resolve_override(
            resolver.folder, resolver.overrides, feed.name, feed.source
        )
        is_overridden = fold(feed.name) in map(fold, resolver.overrides)
        if isinstance(source, File) and not (is_overridden or is_remote(source)):
            # There is no need to hash what may be gigabytes.
            paths = {n: folder / n for n in matching_files(folder, source.path)[-_MOST_FILES:]}
            parts = [
                with_partitions(open_file(resolver.database, path, str(path), source, names), label)
                for label, path in paths.items()
            ]
            if not paths:
                resolver.find(feed.name, source, required=False)  # which stops at a near name
        else:
            resolver = replace(resolver, is_sample=isinstance(source, File | Sql))
            known = self._spec.policy.types
            types = {column.name: known[column] for column in columns if column in known}
            parts = [o.open(names) for o in resolver.origins(feed.name, feed.source, False, types)]
            if isinstance(source, Decisions) and not parts:
                parts = [_promised(resolver.database, folder, source)]
        return completed([part for part in parts if part], names)

    def _check(self, column: Column, parts: list[Part]) -> Iterator[Diagnostic]:
        # An old file under a glob need not have a column that only later ones brought.
        having = [p for p in parts if p.has(column.name)]
        is_stored = any(feed.name == column.source for feed in self._spec.policy.facts)
        try:
            for part in having if is_stored and having and self._has_run else parts:
                part.heading(column.name)
        except MissingColumnError as error:
            yield Diagnostic(self._spec.places[column], error.message, self._hint(column, error))
        except DataError as error:
            yield Diagnostic(self._spec.places[column], error.message, error.hint)

    def _hint(self, column: Column, error: MissingColumnError) -> str | None:
        policy = self._spec.policy
        if column.source == policy.items.name and fold(column.name) not in map(
            fold, policy.items.key
        ):
            for evidence in policy.evidence:
                if any(part.has(column.name) for part in self._parts.get(evidence.name, [])):
                    return (
                        f"did you mean `{unparse_name(evidence.name)}.{unparse_path(column.name)}`?"
                    )
        near = error.near or suggestion(column.name, [*policy.lets, "as_of", "waited"])
        place = self._spec.places[column]
        before = place.whole_line[: place.column - 1][-200:]
        rows = (
            self._spec.places["row", name, number]
            for name, table in policy.tables.items()
            for number in range(1, len(table.rows) + 1)
        )
        is_cell = any((row.file, row.line) == (place.file, place.line) for row in rows)
        if policy.types.get(column) == TEXT and (is_cell or _BEFORE_A_VALUE.search(before)):
            return f"if you mean the text, write {unparse_value(column.name)}; {near or error.hint}"
        return near or error.hint


def _promised(database: Database, folder: Path, source: Decisions) -> Part | None:
    """The columns that another spec's decisions will have, before its first run."""
    try:
        policy = load_spec(folder / source.path, profile=source.profile).policy
    except ThreewayError:  # its own check says what is wrong with it
        return None
    names = [*policy.items.key, *DECISION_COLUMNS, *(term.name for term in policy.terms)]
    relation = f"(SELECT {sql.select_list(dict.fromkeys(names, 'NULL::VARCHAR'))})"
    return relation_part(database, f"the decision `{policy.name}`", relation)


def _columns_of(policy: Policy, feed: Feed) -> list[Column]:
    names = list(getattr(feed, "key", ()))
    if feed is policy.items:
        names += [name for evidence in policy.evidence for name in evidence.on]
    columns = [Column(source=feed.name, name=name) for name in names]
    if isinstance(feed, Facts):
        columns += [feed.latest_by.column] if feed.latest_by else []
        columns += [column for column in policy.columns if column.source == feed.name]
    elif isinstance(feed, History):
        taught = [task for task in fit_tasks(policy) if task.kind.history == feed.name]
        parts = [one.kind if isinstance(one.kind, Learner) else one.reads for one in taught]
        weights = [kind.case_weight for kind in parts if isinstance(kind, Learner)]
        columns += policy.reader.columns([feed.good, *parts, *weights])
    return list(dict.fromkeys(columns))
