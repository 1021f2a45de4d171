"""Renames a `let`, a table, a source or a stage, where that provably changes no decision.

The edited specs are read again, and each name in them must stand for what it did before.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import (
    Apply,
    Arithmetic,
    Column,
    Constant,
    Context,
    Let,
    Node,
    Reasons,
    expressions_in,
    resolved,
)
from threeway_core.policy import Policy
from threeway_core.values import fold
from threeway_dsl.diagnostics import Span, SpecFile, span_of
from threeway_dsl.editing.analysis import SOURCE_SORTS, SpecAnalysis, Symbol
from threeway_dsl.editing.fixes import Replacement
from threeway_dsl.formatting.unparse import unparse, unparse_name
from threeway_dsl.parsing.includes import Reader

# The built-in texts in which names appear, and the sorts of those names.
_NAMED_IN = {
    "reason": ("items", "evidence", "stage", "let"),
    "decided_by": ("items", "stage"),
    "waiting_for": ("evidence",),
}
_PASS_TEXT_ON = ("concat", "coalesce", "case", "lower", "upper", "trim")
_MATCH_WHOLE, _MATCH_PART = ("=", "!=", "in"), ("contains", "starts_with", "ends_with")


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
    """The edits of a rename, in all the `specs` that share a file. Raises `ThreewayError`."""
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

    for before in specs:
        if before.spec and not before.errors:
            files = [before.path, *before.spec.included]
            if any(Path(path).resolve() in texts for path in files):
                _require_same_meaning(before, read_edited)
            if before in owners:
                _require_no_test_of_name(before.spec.policy, symbol, new_name)
        elif before in owners or _spells(before, texts):
            first = min(error.place for error in before.errors)
            raise ThreewayError(f"mend the error at {first} first: it may hide a use of the name")
    return edits


def _identity(span: Span | None) -> tuple[Path, int, int] | None:
    """Two specs may reach one file by different paths."""
    return (Path(span.path).resolve(), span.line, span.column) if span else None


def _spells(spec: SpecAnalysis, texts: Mapping[Path, str]) -> bool:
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


def _require_no_test_of_name(policy: Policy, symbol: tuple[str, str], new_name: str) -> None:
    """A name also appears in texts, as in `reason = "missing: bureau.rating"`."""
    sort, old_name = symbol
    carrying: set[str] = set()

    def carries(expr: Node) -> bool:
        match expr:
            case Context(name=name):
                return sort in _NAMED_IN.get(name, ())
            case Reasons():
                return sort in _NAMED_IN["reason"]
            case Let(name=name):
                return name in carrying
            case Apply(function=function, operands=operands):
                return function in _PASS_TEXT_ON and any(map(carries, operands))
        return False

    for name, expr in policy.lets.items():  # each comes after those that it uses
        carrying |= {name} if carries(expr) else set()
    words = _words(f"{old_name} {new_name}")
    parts = [policy, *(list(p.values()) for _, p in policy if isinstance(p, dict))]
    for test in (call for root in expressions_in(parts) for call in _calls(root)):
        if test.function in (*_PASS_TEXT_ON, "is null") or not any(map(carries, test.operands)):
            continue
        if not _is_blind(test, words, carries, policy.lets):
            written = unparse(test, policy.items.name)
            raise ThreewayError(f"`{written}` reads a text in which this name may appear")


def _is_blind(
    test: Apply, words: set[str], carries: Callable[[Node], bool], lets: Mapping[str, Node]
) -> bool:
    """Whether it compares with constant texts that cannot tell either name from the other."""
    others = [resolved(operand, lets) for operand in test.operands if not carries(operand)]
    texts = [str(other.value) for other in others if isinstance(other, Constant)]
    if len(texts) < len(test.operands) - 1:
        return False
    pieces = _words(" ".join(texts))
    if test.function in _MATCH_WHOLE:
        return not pieces & words
    is_cut = not pieces or any(piece in word for piece in pieces for word in words)
    return test.function in _MATCH_PART and carries(test.operands[0]) and not is_cut


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", fold(text))) or {fold(text).strip()}


def _calls(expr: Node) -> Iterator[Apply]:
    if isinstance(expr, Apply):
        yield expr
    for operand in expr.operands if isinstance(expr, Apply | Arithmetic) else ():
        yield from _calls(operand)
