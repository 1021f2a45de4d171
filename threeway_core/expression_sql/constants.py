"""The values of expressions that read nothing, computed by the same SQL as any other."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from threeway_core import sql
from threeway_core.expression_sql.compiler import ExpressionCompiler
from threeway_core.model.dialect import Dialect
from threeway_core.model.expressions import Node
from threeway_core.sql.database import Database
from threeway_core.sql.pipeline import over
from threeway_core.values import MONTHS, Months


def constant_values(
    exprs: Sequence[Node], lets: Mapping[str, Node], dialect: Dialect | None = None
) -> list[Any] | None:
    """The value of each expression, or None if any of them can differ by item or run."""
    scope = ExpressionCompiler(lets, {}, dialect=dialect)
    if scope.reader.leaves(exprs):
        return None
    terms = [scope.term(expr) for expr in exprs]
    if all(term.constant is not None for term in terms):
        return [term.constant for term in terms]
    # A constant goes on to be compared exactly, so 0.1 + 0.2 must come out as 0.3.
    values = [scope.shown(e) if t.is_number else t.sql for e, t in zip(exprs, terms, strict=True)]
    row = _row_of(over("SELECT 1", scope.query.select(", ".join(values))))
    # DuckDB gives Python a month as 30 days.
    return [
        Months(value.days // 30) if term.type == MONTHS and value is not None else value
        for term, value in zip(terms, row, strict=True)
    ]


# An editor checks a spec at each keystroke, and a connection takes longer than the rest of that.
@lru_cache
def _row_of(query: str) -> Sequence[Any]:
    with Database() as database:
        [row] = database.rows(query)
    return row


@lru_cache
def is_time_zone(name: str) -> bool:
    """Whether Python and DuckDB both know it. Only Python has `localtime`, the machine's own."""
    import duckdb

    try:
        ZoneInfo(name)
        with Database() as database:
            database.run(f"SET TimeZone = {sql.literal(name)}")
    except (KeyError, ValueError, OSError, duckdb.Error):
        return False
    return True


@lru_cache
def is_time_format(pattern: str) -> bool:
    """Whether DuckDB can read dates, years included, by this `strptime` pattern."""
    import duckdb

    with Database() as database:
        try:
            database.run(f"SELECT try_strptime('', {sql.literal(pattern)})")
        except duckdb.Error:
            return False
    return any(year in pattern for year in ("%Y", "%y", "%-y", "%G", "%c", "%x"))
