"""Stops at a cell that a query's SQL would take for something else."""

from collections.abc import Sequence

from threeway.sources.casts import cells, numbers, times
from threeway.sources.casts.errors import complaint, miscased
from threeway.sources.parts import Part
from threeway.sources.query.inputs import QueryColumn
from threeway.sources.query.times import UNORDERED_DATE
from threeway_core import sql
from threeway_core.errors import DataError
from threeway_core.values import NUMBER, TIMESTAMP, ValueType, fold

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
            return _as_sql_number(column) if "." in column.use.fates else _as_sql_time(column)
        if separators := column.use.fates & {".", ","}:
            _refuse_misread_numbers(column, sorted(separators))
    return column.value(columns)


def error_at(fate: str, text: str, columns: Sequence[QueryColumn]) -> DataError:
    """The error for a text at which a guard stopped the running query."""
    suspects = [column for column in columns if column.is_text and fate in column.use.fates]
    place, name = "a query", suspects[0].spelling if suspects else "…"
    # The text is a cell, or was cut from one, or was put together from some.
    for test in ("{0} = {1}", "contains({0}, {1})", "contains(lower({1}), lower({0}))"):
        found = [(c.first(test.format(c.alias, sql.literal(text))), c.spelling) for c in suspects]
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
        hint = (
            f"compare `{column.spelling}::hugeint`"
            if column.is_untyped
            else "save it as an integer"
        )
        raise DataError(f"{found[0]}: this number is too long to compare as a float", hint)


def _refuse_other_spellings(column: QueryColumn, spellings: Sequence[str]) -> None:
    name, text = column.spelling, column.alias
    if found := column.first(f"{cells.unless_miscased(text, spellings)} IS NULL"):
        place, cell = found
        raise DataError(f"{place}: {miscased(cell, spellings, name)[0]}", _case_hint(name))
    if "like a date" not in column.use.root.marks:
        return
    time, *others = (_converted(column, t, TIMESTAMP) for t in (text, *map(sql.literal, spellings)))
    is_unlisted = f"NOT list_contains({sql.literal(spellings)}, {text})"
    if found := column.first(f"{is_unlisted} AND {time} IN ({', '.join(others)})"):
        place, cell = found
        cause = f"{cell!r} is a date that the query spells another way and compares as text"
        hint = f"use `{name}` only as a date, or compare `{name}::text`"
        raise DataError(f"{place}: {cause}", hint)


def _converted(column: QueryColumn, text: str, kind: ValueType) -> str:
    return column.by_file(lambda part: cells.converted(text, "VARCHAR", kind, part))


def _as_sql_number(column: QueryColumn) -> str:
    """Numbers stay text, so that a long one keeps its digits, but as SQL writes them."""
    text = column.alias
    digits = column.by_file(lambda part: numbers.digits_of(text, part))
    is_separated = f"regexp_full_match({text}, '{_SEPARATED_NUMBER}')"
    if found := column.first(f"{is_separated} AND {digits} IS NULL"):
        place, cell = found
        cause, hint = complaint(cell, NUMBER, column.name)
        raise DataError(f"{place}: {cause}", hint)
    currency = numbers.currency_of(text)
    money = f"{currency} IS NOT NULL AND {digits} IS NOT NULL"
    if one := column.first(money):
        is_other = f"{currency} != {numbers.currency_of(sql.literal(one[1]))}"
        if other := column.first(f"{money} AND {is_other}"):
            message = "one column has two currencies: {}: {!r}, and {}: {!r}".format(*one, *other)
            raise DataError(message, "convert the amounts")
    return f"coalesce({digits}, {text})"


def _as_sql_time(column: QueryColumn) -> str:
    """Where the column shows whether the day or the month comes first, its dates become ISO."""
    text, orders = column.alias, column.source.conventions.date_orders
    seen = f"SELECT DISTINCT {times.order_of(text)} FROM {column.source.table}"
    shown = [order for (order,) in column.source.database.rows(seen)]
    found = set(filter(None, [*shown, orders.get(fold(column.name))]))
    if len(found) != 1:
        return text
    order = orders[fold(column.name)] = found.pop()
    time = times.from_text(text, TIMESTAMP, Part("", "", (), date_order=order))
    is_unordered = f"regexp_matches({text}, '{UNORDERED_DATE}')"
    return f"coalesce({sql.case([(is_unordered, f'({time})::VARCHAR')])}, {text})"


def _refuse_misread_numbers(column: QueryColumn, separators: Sequence[str]) -> None:
    """The query may cut a number out of anywhere in the cell."""
    name, number = column.spelling, _converted(column, "digits", NUMBER)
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
