"""Finds what would notice a rename, as names also appear in texts such as `decided_by`."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from threeway_core.errors import ThreewayError
from threeway_core.model.expressions import (
    Apply,
    Arithmetic,
    Constant,
    Context,
    Let,
    Node,
    Reasons,
    expressions_in,
    resolved,
)
from threeway_core.model.sources import Decisions, Select, within
from threeway_core.policy import Policy
from threeway_core.values import fold
from threeway_dsl.editing.analysis import SpecAnalysis
from threeway_dsl.formatting.unparse import unparse

# The built-in texts in which names appear, and the sorts of those names.
_NAMED_IN = {
    "reason": ("items", "evidence", "stage", "let"),
    "decided_by": ("items", "stage"),
    "waiting_for": ("evidence",),
}
_PASS_TEXT_ON = ("concat", "coalesce", "case", "lower", "upper", "trim")
_MATCH_WHOLE, _MATCH_PART = ("=", "!=", "in"), ("contains", "starts_with", "ends_with")


def require_no_reader_downstream(reader: SpecAnalysis, specs: Collection[Path], sort: str) -> None:
    """Raise if `reader` takes, from the decisions of `specs`, a text with names of that sort."""
    texts = {name for name, sorts in _NAMED_IN.items() if sort in sorts}
    for feed, source in reader.sources().items():
        read = {fold(column.name) for column in reader.names.column_types if column.source == feed}
        paths = []
        for _, part in within(feed, source):
            read |= _words(part.sql) if isinstance(part, Select) else set()
            paths += [Path(reader.path).parent / part.path] if isinstance(part, Decisions) else []
        # A ledger that is given by its own path may be any decision's.
        if read & texts and any(p.suffix == ".duckdb" or p.resolve() in specs for p in paths):
            column = f"{feed}.{min(read & texts)}"
            raise ThreewayError(f"{reader.path} reads `{column}`, in which this name may appear")


def require_no_test_of_name(policy: Policy, symbol: tuple[str, str], new_name: str) -> None:
    """Raise at a condition such as `reason = "missing: bureau.rating"`, for `bureau`."""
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
