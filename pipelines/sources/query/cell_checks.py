"""Stops at a cell that a query's SQL would take for something else."""

from collections.abc import Mapping, Sequence

from pipelines.sources import cells
from pipelines.sources.complaints import complaint, miscased
from pipelines.sources.query.inputs import QueryColumn
from pipelines.sources.query.uses import Use
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.values import NUMBER, TIMESTAMP

_DIGITS = r"\d+([.,]\d+)+"
_SEPARATED_NUMBER = r"[+-]?\d+([.,]\d{3})*[.,]\d+"  # unlike the date 01.03.2026


def checked_value(column: QueryColumn, columns: Sequence[QueryColumn]) -> str:
    """SQL for the values of one of the columns that a query reads."""
    use = column.use.root
    if column.type == NUMBER and "equated" in use.marks:
        _refuse_long_numbers(column)
    if column.is_text and column.is_untyped:
        if use.spellings:
            _refuse_other_spellings(column, sorted(use.spellings))
        if "cast from text" in use.marks and not (use.is_seen_as_text or use.spellings):
            return _in_sql_notation(column)
        if separators := column.use.fates & {".", ","}:
            _refuse_misread_numbers(column, sorted(separators))
    return column.value(columns)


def refuse_near_misses(sides: Sequence[Use], columns: Mapping[Use, QueryColumn]) -> None:
    """Stop where two sides of an equality fail to meet only by the spelling of a key."""
    left, right = (
        [c for use, c in columns.items() if c.is_text and use in {o.column for o in lineage}]
        for lineage in (side.loose_lineage for side in sides)
    )
    if not (left and right) or left == right:
        return
    lineage = [one for side in sides for one in side.loose_lineage]
    exact = "lower({})" if any(one.is_folded for one in lineage) else "{}"
    # The query may have seen to zeros and spaces in a text that it has worked on.
    loose = cells.loose_key("key") if all(one.is_whole for one in lineage) else "lower(key)"

    def keys(side: Sequence[QueryColumn]) -> str:
        rows = (f"SELECT {exact.format(c.alias)} AS key FROM {c.source.table}" for c in side)
        return f"""SELECT key, {loose} AS loose, count(*) AS uses
        FROM ({" UNION ALL ".join(rows)}) WHERE key IS NOT NULL GROUP BY key"""

    for own, other in ((left, right), (right, left)):
        # A table that others look keys up in may well list both 7 and 007.
        misses = own[0].source.database.rows(
            f"""WITH own AS ({keys(own)}), other AS ({keys(other)})
            SELECT own.key, other.key FROM own JOIN other USING (loose)
            WHERE own.key NOT IN (SELECT key FROM other) AND NOT (
                other.key IN (SELECT key FROM own)
                AND (SELECT max(uses) FROM own) = 1 AND (SELECT max(uses) FROM other) > 1
            ) ORDER BY ALL LIMIT 1"""
        )
        for key, near in misses:
            found = (c.first(f"{exact.format(c.alias)} = {sql.literal(key)}") for c in own)
            place, cell = next(filter(None, found))
            a, b = (f"{side[0].source.name}.{side[0].name}" for side in (own, other))
            raise DataError(
                f"{place}: {cell!r} matches no `{b}`, but nearly matches {near!r}",
                "if they are the same, correct one, or compare both by `lower(…)` or `::hugeint`;"
                f" if not, compare `{a}::text = {b}::text`",
            )


def error_at(fate: str, text: str, columns: Sequence[QueryColumn]) -> DataError:
    """The error for a text at which a guard stopped the running query."""
    suspects = [column for column in columns if column.is_text and fate in column.use.fates]
    place, name = "a query", suspects[0].name if suspects else "…"
    # The text is a cell, or was cut from one, or was put together from some.
    for test in ("{0} = {1}", "contains({0}, {1})", "contains(lower({1}), lower({0}))"):
        found = [(c.first(test.format(c.alias, sql.literal(text))), c.name) for c in suspects]
        if cells_found := [(len(at[1]), at[0], name) for at, name in found if at]:
            _, place, name = max(cells_found)
            break
    if fate == "cast to time":
        hint = f"give its format in the query, as in `try_strptime({name}, '%d/%m/%Y')`"
        return DataError(
            f"{place}: {text!r} is ambiguous: the day or the month may come first", hint
        )
    cause = f"{text[:60]!r} differs only in letter case from what the query looks for"
    return DataError(f"{place}: {cause}", _case_hint(name))


def _case_hint(name: str) -> str:
    return (
        f"in the query, compare `lower({name})` with small letters if they mean the same,"
        f" or `{name}::text` if not"
    )


def _refuse_long_numbers(column: QueryColumn) -> None:
    if found := column.first(f"abs({column.alias}) >= {2**53}"):
        hint = f"compare `{column.name}::hugeint`" if column.is_untyped else "save it as an integer"
        raise DataError(f"{found[0]}: this number is too long to compare as a float", hint)


def _refuse_other_spellings(column: QueryColumn, spellings: Sequence[str]) -> None:
    name, text = column.name, column.alias
    if found := column.first(f"{cells.unless_miscased(text, spellings)} IS NULL"):
        place, cell = found
        raise DataError(f"{place}: {miscased(cell, spellings, name)[0]}", _case_hint(name))
    if "like a date" not in column.use.root.marks:
        return
    time, *times = (column.converted(t, TIMESTAMP) for t in (text, *map(sql.literal, spellings)))
    is_unlisted = f"NOT list_contains({sql.literal(spellings)}, {text})"
    if found := column.first(f"{is_unlisted} AND {time} IN ({', '.join(times)})"):
        place, cell = found
        cause = f"{cell!r} is a date that the query spells another way and compares as text"
        hint = f"use `{name}` only as a date, or compare `{name}::text`"
        raise DataError(f"{place}: {cause}", hint)


def _in_sql_notation(column: QueryColumn) -> str:
    """Numbers stay text, so that a long one keeps its digits, but as SQL writes them."""
    text, number = column.alias, column.converted(column.alias, NUMBER)
    is_separated = f"regexp_full_match({text}, '{_SEPARATED_NUMBER}')"
    if found := column.first(f"{is_separated} AND {number} IS NULL"):
        place, cell = found
        cause, hint = complaint(cell, NUMBER, column.name)
        raise DataError(f"{place}: {cause}", hint)
    ungrouped = [f"regexp_replace({text}, '[{group}''\\pZ]', '', 'g')" for group in ",."]
    notations = [text, *(f"replace({one}, ',', '.')" for one in ungrouped)]
    matches = [(f"TRY_CAST({one} AS DOUBLE) = {number}", one) for one in notations]
    return sql.case(matches, f"coalesce(({number})::VARCHAR, {text})")


def _refuse_misread_numbers(column: QueryColumn, separators: Sequence[str]) -> None:
    """The query may cut a number out of anywhere in the cell."""
    name, number = column.name, column.converted("digits", NUMBER)
    as_sql = "TRY_CAST(replace(digits, ',', '') AS DOUBLE)"
    misread = {
        ",": "contains(digits, ',')",
        ".": f"contains(digits, '.') AND {number} IS DISTINCT FROM {as_sql}",
    }
    is_misread = sql.any_of(misread[one] for one in separators)
    if found := column.first(
        f"regexp_full_match(digits, '{_SEPARATED_NUMBER}') AND ({is_misread})",
        f", unnest(regexp_extract_all({column.alias}, '{_DIGITS}')) AS digits",
    ):
        place, cell = found
        raise DataError(
            f"{place}: the query uses {cell[:60]!r} as text and then as a number,"
            " so its separators could be misread",
            f"cast only the bare column, as in `{name}::double`; or settle them in the query:"
            f" `replace(replace({name}, '.', ''), ',', '.')` for 1.200,5,"
            f" `replace({name}, ',', '')` and `decimal: \".\"` for 1,200.5",
        )
