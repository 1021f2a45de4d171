"""Reads the sources that a spec names, and blames a missing column on the line that wants it."""

from collections.abc import Sequence

from threeway.fingerprints import fingerprint
from threeway.sources.parts import MissingColumnError
from threeway.sources.resolver import Overrides, SourceResolver
from threeway.sources.rows import Field, Rows
from threeway.specs import folder_of
from threeway_core.errors import DataError, ThreewayError, suggestion, suggestion_or_names
from threeway_core.model.expressions import Column
from threeway_core.model.sources import File, Table, is_object_url, within
from threeway_core.policy import Feed
from threeway_core.sql.database import Database
from threeway_core.values import KEY, TEXT, ValueType, fold
from threeway_dsl import Spec
from threeway_dsl.formatting.unparse import unparse_value


def resolver_for(spec: Spec, database: Database, overrides: Overrides | None) -> SourceResolver:
    """The resolver of a spec's sources. Stops at an override that names none of them."""
    require_known_sources(spec, overrides or {})
    policy, folder = spec.policy, folder_of(spec)
    parts = [source for feed in policy.feeds for _, source in within(feed.name, feed.source)]
    parts += [output.destination for output in policy.outputs]
    paths = [part.path for part in parts if isinstance(part, File | Table)]
    urls = list(filter(is_object_url, paths))
    named = [folder / path for path in paths if path not in urls]
    return SourceResolver(
        database, folder, overrides or {}, policy.dialect.timezone, named=named, urls=urls
    )


def require_known_sources(spec: Spec, overrides: Overrides) -> None:
    """Stop at an override that names no source of the spec."""
    names = [name for feed in spec.policy.feeds for name, _ in within(feed.name, feed.source)]
    for name in overrides:
        if fold(name) not in map(fold, names):
            hint = suggestion_or_names(name, names)
            raise ThreewayError(f"the spec has no source called `{name}`", hint)


def require_patchable(spec: Spec, patches: Overrides) -> None:
    """Stop at a patch of anything but the items or the evidence, as only they are stored."""
    names = [feed.name for feed in spec.policy.facts]
    for name in patches:
        if fold(name) not in map(fold, names):
            hint = suggestion(name, names) or f"it takes one of {', '.join(names)}"
            raise ThreewayError(f"--patch {name}: the spec has no such items or evidence", hint)


class SourceSnapshot:
    """One source as it is today. It is found and hashed at once, but read only when asked."""

    def __init__(
        self,
        spec: Spec,
        resolver: SourceResolver,
        feed: Feed,
        fields: Sequence[Field],
        required: bool,
    ) -> None:
        self.feed, self.fields = feed, fields
        self.listing = resolver.find(feed.name, feed.source, required, types_of(fields))
        self.origins = self.listing.origins
        self.counts: list[int] | None = None  # the rows of each origin, once they are read
        self._spec, self._database, self._required = spec, resolver.database, required
        found = [(origin.label, origin.sha256) for origin in self.origins]
        # Two readings with the same fingerprint give the same rows.
        self.fingerprint = fingerprint(found, feed.source, fields, resolver.timezone)

    def rows(self) -> Rows:
        """Read the source. Stops if it lacks a column, or is required and has no header."""
        try:
            rows = Rows(self._database, self.origins, self.feed.source, self.fields)
        except MissingColumnError as error:
            raise blame_column(self._spec, self.feed, error) from None
        if self._required and not rows.has_header:
            raise DataError(f"`{self.feed.name}`: {self.origins[0].label} is empty")
        self.counts = rows.counts
        return rows


def types_of(fields: Sequence[Field]) -> dict[str, ValueType]:
    """The fields' types, by column. One that is also a key counts as that."""
    strict = (field for field in fields if not field.is_watched)
    return {field.name: field.type for field in sorted(strict, key=lambda f: f.type == KEY)}


def blame_column(spec: Spec, feed: Feed, error: MissingColumnError) -> ThreewayError:
    """The error, at the line of the spec that wants the column."""
    named = [c for c in spec.places if isinstance(c, Column) and c.name == error.column]
    column = min(named, key=lambda c: c.source != feed.name, default=None)
    hint = error.near or error.hint
    if column in spec.policy.types and spec.policy.types[column] == TEXT and not error.near:
        hint = f"if you mean the text, write {unparse_value(error.column)}; {hint}"
    return spec.error(column, error.message, hint)
