"""SHA-256 of the rows that each run wrote to a table of the catalog.

A row is one line of text, in a form that no version of DuckDB writes otherwise. The lines are
sorted, so a digest stays the same wherever the rows are moved, and whatever their order there.
"""

from collections.abc import Mapping

from threeway_core import sql
from threeway_core.sql.database import Database

_MARK = "2:"  # the digests of format 1 have none


def row_digests(
    database: Database, rows: str, stated: Mapping[int, str] | None = None
) -> dict[int | None, str]:
    """The digest of each run's rows in a relation, made as its `stated` digest was."""
    old = ", ".join(str(run) for run, one in (stated or {}).items() if not one.startswith(_MARK))
    if not old:
        return _line_digests(database, rows)
    from threeway.ledger.format_1_digests import column_digests

    # A list of constants would be joined, which keeps no order.
    is_old = f"coalesce(list_contains([{old}], run), false)"
    digests = column_digests(database, f"(FROM {rows} WHERE {is_old})")
    return digests | _line_digests(database, f"(FROM {rows} WHERE NOT {is_old})")


def _line_digests(database: Database, rows: str) -> dict[int | None, str]:
    columns = database.column_types(rows)
    heading = sql.literal("".join(f"{name} {kind}\n" for name, kind in columns.items()))
    cells = (f"coalesce({_text(sql.identifier(name), kind)}, '')" for name, kind in columns.items())
    return dict(
        database.rows(
            f"""SELECT run,
                '{_MARK}' || sha256({heading} || string_agg(line, chr(10) ORDER BY line))
            FROM (SELECT run, concat_ws(',', {", ".join(cells)}) AS line FROM {rows})
            GROUP BY run"""
        )
    )


def _text(cell: str, kind: str) -> str:
    match kind:
        case "VARCHAR":
            return f"strlen({cell}) || ':' || {cell}"
        case "DOUBLE":  # its bits; storage may turn -0 into 0
            return f"({cell} + 0e0)::BIT::BIGINT::VARCHAR"
    return f"{cell}::VARCHAR"
