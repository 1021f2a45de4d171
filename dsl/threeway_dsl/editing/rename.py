"""Renames a `let`, a table, a source or a stage, where that provably changes no decision.

The edited specs are read again, and each name in them must stand for what it did before.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from threeway_core.compiler.variants import thresholds_of
from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import (
    Column,
)
from threeway_core.policy import Policy
from threeway_core.values import fold
from threeway_dsl.diagnostics import Span, SpecFile, span_of
from threeway_dsl.editing.analysis import SOURCE_SORTS, SpecAnalysis, Symbol
from threeway_dsl.editing.fixes import Replacement
from threeway_dsl.editing.names_in_texts import (
    require_no_reader_downstream,
    require_no_test_of_name,
)
from threeway_dsl.formatting.unparse import unparse_name
from threeway_dsl.parsing.includes import Reader


def require_renamable(symbol: Symbol) -> tuple[str, str]:
    """The symbol, unless its name is not the spec's to change."""
    if isinstance(symbol, Column):
        raise ThreewayError(f"`{symbol.name}` is a column, so its data gives its name")
    if symbol[0] == "term":
        raise ThreewayError(f"`{symbol[1]}` is a term, so its name is part of each acceptance")
    return symbol


def rename(
    symbol: tuple[str, str],
    declared_at: Span,
    new_name: str,
    specs: Sequence[SpecAnalysis],
    read: Reader,
) -> list[Replacement]:
    """Its edits, given all the `specs` that might notice it. Raises `ThreewayError`."""
    new_name = new_name.strip()
    if len(new_name) > 2 and new_name[0] == new_name[-1] == "`":
        new_name = new_name[1:-1].replace("``", "`")
    identity = _identity(declared_at)
    owners = [spec for spec in specs if _identity(spec.names.places.get(symbol)) == identity]
    spans = {_identity(span): span for spec in owners for span in spec.mentions_of(symbol)}
    edits = [Replacement(span, unparse_name(new_name)) for span in spans.values()]
    texts = _edited(edits)

    def read_edited(path: Path) -> str:
        return texts.get(path.resolve()) or read(path)

    renamed = {Path(owner.path).resolve() for owner in owners}
    for before in specs:
        require_no_reader_downstream(before, renamed, symbol[0])
        if before.spec and not before.errors:
            files = [before.path, *before.spec.included]
            if any(Path(path).resolve() in texts for path in files):
                _require_same_meaning(before, read_edited)
            if before in owners:
                require_no_test_of_name(before.spec.policy, symbol, new_name)
                _require_same_split(before.spec.policy, symbol[0])
        elif before in owners or _includes_any(before, texts):
            first = min(error.place for error in before.errors)
            raise ThreewayError(f"mend the error at {first} first: it may hide a use of the name")
    return edits


def _require_same_split(policy: Policy, sort: str) -> None:
    """Past cases are sorted by their columns, each under its source's name, and then drawn."""
    for stage in policy.stages if sort in ("items", "evidence", "history") else ():
        if history := getattr(thresholds_of(stage), "history", None):
            raise ThreewayError(
                f"`{stage.name}` learns its thresholds on a split of `{history}` that depends on"
                " the sources' names, so they could move",
                "rename it by hand, and see what that changes with `threeway diff`",
            )


def _identity(span: Span | None) -> tuple[Path, int, int] | None:
    """Two specs may reach one file by different paths."""
    return (Path(span.path).resolve(), span.line, span.column) if span else None


def _includes_any(spec: SpecAnalysis, texts: Mapping[Path, str]) -> bool:
    return any(Path(path).resolve() in texts for path in spec.names.files.included)


def _edited(edits: Sequence[Replacement]) -> dict[Path, str]:
    rows: dict[Path, list[str]] = {}
    files: dict[SpecFile, Path] = {e.span.file: Path(e.span.path).resolve() for e in edits}
    for edit in sorted(edits, key=lambda one: -one.span.column):
        at = edit.span
        if files[at.file] not in rows:
            rows[files[at.file]] = at.file.text.split("\n")
        lines = rows[files[at.file]]
        row = lines[at.line - 1]
        lines[at.line - 1] = row[: at.column - 1] + edit.text + row[at.column - 1 + at.width :]
    return {path: "\n".join(lines) for path, lines in rows.items()}


def _require_same_meaning(before: SpecAnalysis, read: Reader) -> None:
    after = SpecAnalysis(read(Path(before.path)), before.path, read)
    if after.errors:
        first = min(after.errors, key=lambda error: error.place)
        raise ThreewayError(f"that would be an error at {first.place}: {first.message}")
    old, new = _bindings(before), _bindings(after)
    if changed := [line for line in sorted({*old, *new}) if old.get(line) != new.get(line)]:
        path, number = changed[0]
        raise ThreewayError(f"a name at {path}:{number} would then stand for something else")


def _bindings(analysis: SpecAnalysis) -> dict[tuple[str, int], list[object]]:
    """By line, what its names stand for, in terms that have none of the spec's own names."""
    places = analysis.names.places

    def declaration(symbol: Symbol | None) -> object:
        if isinstance(symbol, Column):
            return declaration(analysis.lookup(symbol.source, *SOURCE_SORTS)), fold(symbol.name)
        return (places[symbol].path, places[symbol].line) if symbol else None

    found = dict.fromkeys((span_of(t), declaration(s)) for t, s in analysis.names.mentions)
    lines: dict[tuple[str, int], list[object]] = {}
    for span, meaning in sorted(found, key=lambda pair: pair[0]):
        lines.setdefault((span.path, span.line), []).append(meaning)
    return lines
