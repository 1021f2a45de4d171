"""Reads the sources that a spec names, and blames a missing column on the line that wants it."""

import hashlib
from collections.abc import Sequence

from dsl import Spec
from dsl.spelling import spell_value
from pipelines.sources.origins import Finder, Origin, Overrides
from pipelines.sources.parts import MissingColumnError
from pipelines.sources.rows import Field, Rows
from pipelines.specs import folder_of
from pipelines.version import VERSION
from threeway_core.database import Database
from threeway_core.errors import DataError, ThreewayError, suggestion
from threeway_core.expressions import Column
from threeway_core.policy import Feed
from threeway_core.sources import within
from threeway_core.values import KEY, TEXT, fold


def finder_for(spec: Spec, database: Database, overrides: Overrides | None) -> Finder:
    require_known_sources(spec, overrides or {})
    return Finder(database, folder_of(spec), overrides or {}, spec.policy.dialect.timezone)


def require_known_sources(spec: Spec, overrides: Overrides) -> None:
    names = [name for feed in spec.policy.feeds for name, _ in within(feed.name, feed.source)]
    for name in overrides:
        if fold(name) not in map(fold, names):
            hint = suggestion(name, names) or f"it has {', '.join(names)}"
            raise ThreewayError(f"the spec has no source called `{name}`", hint)


class Reading:
    """One source as it is today. It is found and hashed at once, but read only when asked."""

    def __init__(
        self, spec: Spec, finder: Finder, feed: Feed, fields: Sequence[Field], required: bool
    ) -> None:
        self.feed, self.fields = feed, fields
        types = {field.name: field.type for field in sorted(fields, key=lambda f: f.type == KEY)}
        self.origins: list[Origin] = finder.origins(feed.name, feed.source, required, types)
        self.counts: list[int] | None = None  # the rows of each origin, once they are read
        self._spec, self._database, self._required = spec, finder.database, required
        found = [(origin.label, origin.sha256) for origin in self.origins]
        # Two readings with the same fingerprint give the same rows.
        self.fingerprint = fingerprint(found, feed.source, fields)

    def rows(self) -> Rows:
        try:
            rows = Rows(self._database, self.origins, self.feed.source, self.fields)
        except MissingColumnError as error:
            raise self._blame(error) from None
        if self._required and not rows.has_header:
            raise DataError(f"`{self.feed.name}`: {self.origins[0].label} is empty")
        self.counts = rows.counts
        return rows

    def _blame(self, error: MissingColumnError) -> ThreewayError:
        spec = self._spec
        named = [c for c in spec.places if isinstance(c, Column) and c.name == error.column]
        column = min(named, key=lambda c: c.source != self.feed.name, default=None)
        hint = error.near or error.hint
        if column in spec.policy.types and spec.policy.types[column] == TEXT and not error.near:
            hint = f"if you mean the text, write {spell_value(error.column)}; {hint}"
        return spec.error(column, error.message, hint)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr((VERSION, parts)).encode()).hexdigest()
