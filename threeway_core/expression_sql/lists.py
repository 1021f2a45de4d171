"""SQL for lists. A list is held as the text of a JSON array, so it is stored like any text."""

from threeway_core import sql
from threeway_core.expression_sql.terms import Term, compare
from threeway_core.values import NUMBER


def elements(array: str) -> str:
    """SQL for a list's elements as texts: null for one that is empty, a list or an object."""
    text = "nullif(nfc_normalize(trim(pair[1], ' \t\r\n\xa0')), '')"
    plain = sql.case([("pair[2] NOT IN ('ARRAY', 'OBJECT')", text)])
    pairs = f"list_zip(({array} ->> '$[*]'), json_type({array}, '$[*]'))"
    return sql.case([(f"{array} IS NOT NULL", f"[{plain} FOR pair IN {pairs}]")])


def has(array: Term, value: Term) -> str:
    """As for `in`, the answer is unknown where no element matches and one might."""
    if array.sql.startswith("NULL") or value.type is None:
        return "NULL::BOOLEAN"
    is_equal = f"element = {value}"
    if value.is_number:
        number = Term("TRY_CAST(element AS DOUBLE)", NUMBER, computed=False)
        is_equal = sql.case([(f"isfinite({number})", compare(number, "=", value))])
    ranks = f"[coalesce(2 * ({is_equal})::INTEGER, 1) FOR element IN {elements(array.sql)}]"
    answer = f"[false, NULL, true][1 + coalesce(list_max({ranks}), 0)]"
    return sql.case([(f"{array} IS NOT NULL AND {value} IS NOT NULL", answer)])


def count(cell: Term) -> str:
    """SQL for how many elements a list has, or else how many characters a text has."""
    # A typed list that was read as text is not JSON: its texts have no quotes.
    listed = f"coalesce(TRY(json_array_length({cell})), len(TRY_CAST({cell} AS VARCHAR[])))"
    in_brackets = sql.case([(f"starts_with({cell}, '[')", listed)])
    return f"coalesce({in_brackets}, length({cell}))::DOUBLE"
