"""SQL that turns a source's cell into a value of the spec's type, or into null if it is not one."""

from collections.abc import Sequence

from pipelines.sources.parts import Heading, Part
from threeway_core import sql
from threeway_core.values import KEY, ValueType

ISO_WITHOUT_OFFSET = r"\d{4}-\d\d-\d\d([T ][\d:.]+)?"

_SPACES = " \t\r\n\xa0\u202f\u3000"
_TRUE = ("true", "t", "yes", "y", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "0", "0.0")
_THOUSANDS_OR_DECIMALS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_DAY, _CLOCK, _OFFSET = r"\d{4}[-/]\d\d?[-/]\d\d?", r"[T ] *[\d:.]+", r"[+-]\d\d(:?\d\d)*"
# Only spellings that no country reads another way. 03/04/2026 needs a declared format.
_PLAIN_DATES = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_COMPACT_DATE = "%Y%m%d"


def _is_numeric(kind: str) -> bool:
    return (
        kind in ("DOUBLE", "FLOAT")
        or kind.startswith("DECIMAL")
        or kind.endswith(("INT", "INTEGER"))
    )


def _is_time(kind: str) -> bool:
    return kind == "DATE" or kind.startswith("TIMESTAMP")


def _matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {sql.literal(pattern)})"


def raw_cell(heading: Heading, nulls: Sequence[str]) -> str:
    """The cell, or null where it holds one of the source's marks for "no value"."""
    if not nulls:
        return heading.sql
    is_mark = f"{as_text(heading.sql, heading.type)} IN ({', '.join(map(sql.literal, nulls))})"
    return sql.case([(is_mark, "NULL")], heading.sql)


def as_text(cell: str, kind: str) -> str:
    """Null for an empty cell. The number 42 is `42` however it is held, so that keys match."""
    if kind == "VARCHAR":
        # Most cells need no trimming, and the test is several times cheaper than the trim.
        is_tight = f"{cell} > '!' AND {cell} < '~' AND {cell}[-1] BETWEEN '!' AND '~'"
        return sql.case([(is_tight, cell)], f"nullif(trim({cell}, {sql.literal(_SPACES)}), '')")
    if kind in ("DOUBLE", "FLOAT"):
        return sql.case([(f"isfinite({cell})", rf"regexp_replace({cell}::VARCHAR, '\.0$', '')")])
    if kind.startswith("DECIMAL"):
        return rf"regexp_replace({cell}::VARCHAR, '\.0*$|(\.\d*[1-9])0+$', '\1')"
    return f"nullif(trim({cell}::VARCHAR), '')"


def converted(cell: str, kind: str, wanted: ValueType, part: Part) -> str:
    """A number may still be NaN or an infinity: those are empty, not wrong. See `finished`."""
    text = as_text(cell, kind)
    match wanted.name:
        case "number":
            return _number(cell, kind, part)
        case "boolean" if kind == "BOOLEAN":
            return cell
        case "boolean":
            words = ((_TRUE, "true"), (_FALSE, "false"))
            return sql.case((f"lower({text}) IN {spellings}", truth) for spellings, truth in words)
        case "date" | "timestamp":
            return f"({_time(cell, kind, wanted.format)})::{wanted.sql}"
        case "sequence":
            return f"coalesce({_number(cell, kind, part)}, epoch({_time(cell, kind, None)}))"
        case "ordered":
            levels = sql.literal(wanted.levels)
            return f"{levels}[list_position([lower(level) FOR level IN {levels}], lower({text}))]"
        case "key" if kind in ("DOUBLE", "FLOAT"):
            # Past this, the float has already lost the last digits of the key.
            return sql.case([(f"abs({cell}) < {2**53 if kind == 'DOUBLE' else 2**24}", text)])
        case "text" | "key" if kind == "VARCHAR":
            return f"nfc_normalize({text})"  # macOS may write ü as u and two dots
        case "duration":
            return f"TRY_CAST({text} AS INTERVAL)"
    return text


def key_of_either(text_key: str, number: str, part: Part) -> str:
    """The key in a cell that may have been saved as a float, which is then `number`."""
    is_text = f"{number} IS NULL OR {text_key} IS NULL"
    return sql.case([(is_text, text_key)], converted(number, "DOUBLE", KEY, part))


def loose_key(text_sql: str) -> str:
    """A key without its letter case, leading zeros, a trailing `.0` and invisible characters."""
    spaced = rf"regexp_replace({text_sql}, '\pZ', ' ', 'g')"
    visible = rf"trim(regexp_replace({spaced}, '[\p{{Cc}}\p{{Cf}}\x{{FE00}}-\x{{FE0F}}]', '', 'g'))"
    is_unusual = rf"regexp_matches({text_sql}, '[^ -~]|\.0+$')"
    plain = sql.case([(is_unusual, rf"regexp_replace({visible}, '\.0+$', '')")], text_sql)
    return f"ltrim(lower({plain}), '0')"


def unless_miscased(text: str, spellings: Sequence[str]) -> str:
    if not spellings:
        return text
    exact = [sql.literal(spelling) for spelling in spellings]
    lowered = ", ".join(f"lower({spelling})" for spelling in exact)
    is_clear = f"{text} IN ({', '.join(exact)}) OR lower({text}) NOT IN ({lowered})"
    return sql.case([(is_clear, text)])


def may_fail(kind: str, wanted: ValueType) -> bool:
    """Whether a filled cell of this DuckDB type can be something other than what is wanted."""
    if wanted.name in ("text", "key"):
        return wanted.name == "key" and kind in ("DOUBLE", "FLOAT")
    return not (wanted.name == "number" and _is_numeric(kind))


def finished(value: str, wanted: ValueType) -> str:
    # Adding zero turns -0 into 0, which storage might otherwise do after the seal.
    is_number = wanted.sql == "DOUBLE"
    return sql.case([(f"isfinite({value})", f"{value} + 0e0")]) if is_number else value


def _number(cell: str, kind: str, part: Part) -> str:
    if kind == "FLOAT":
        return f"{cell}::VARCHAR::DOUBLE"  # the 0.2 that was meant, not 0.20000000298
    if _is_numeric(kind) or kind == "BOOLEAN":
        return f"{cell}::DOUBLE"
    text = as_text(cell, kind)
    raw = cell if kind == "VARCHAR" else text
    point = f"TRY_CAST({raw} AS DOUBLE)"
    comma = f"TRY_CAST(replace({raw}, ',', '.') AS DOUBLE)"
    if part.decimal == ".":
        return f"coalesce({point}, {_grouped(text, '.')})"
    if part.decimal == ",":
        plain = sql.case([(f"NOT contains({raw}, '.')", comma)])
        return f"coalesce({plain}, {_grouped(text, ',')})"
    is_unclear = _matches(text, _THOUSANDS_OR_DECIMALS)
    if not part.may_have_decimal_commas:
        return f"coalesce({point}, {sql.case([(is_unclear, 'NULL')], _grouped(text, '.'))})"
    # Where commas are the decimal mark, 1.234 is over a thousand.
    is_unclear = sql.case([(f"{text}[-4] IN ('.', ',')", is_unclear)], "false")
    readings = [comma, _grouped(text, "."), _grouped(text, ",")]
    return sql.case([(is_unclear, "NULL")], f"coalesce({', '.join(readings)})")


def _grouped(text: str, decimal: str) -> str:
    """A number such as 1,234.5 or 1 234,5."""
    marks = f"[{',' if decimal == '.' else '.'}' \xa0\u202f]"
    pattern = rf"[+-]?(\d+|[1-9]\d{{0,2}}({marks}\d{{3}})+)([{decimal}]\d+)?"
    digits = f"replace(regexp_replace({text}, {sql.literal(marks)}, '', 'g'), ',', '.')"
    return sql.case([(_matches(text, pattern), f"TRY_CAST({digits} AS DOUBLE)")])


def _time(cell: str, kind: str, pattern: str | None) -> str:
    if _is_time(kind):
        return sql.case([(f"isfinite({cell})", f"TRY_CAST({cell} AS TIMESTAMP)")])
    text = as_text(cell, kind)

    def by_format(*formats: str) -> str:
        time = f"try_strptime({text}, {sql.literal(formats)})::TIMESTAMP"
        if formats[0].startswith(_COMPACT_DATE):  # 2026111 may be in January or in November
            time = sql.case([(f"TRY_CAST({text}[:8] AS INTEGER) >= 10000000", time)])
        return sql.case([(f"year({time}) BETWEEN 1000 AND 9999", time)])  # %Y reads 24 as 24 AD

    def plainly(*dates: str) -> str:
        return by_format(*(date + time for date in dates for time in ("", " %H:%M", " %H:%M:%S")))

    def in_utc(time: str) -> str:
        return f"TRY_CAST({time} AS TIMESTAMPTZ)::TIMESTAMP"

    # A plain TIMESTAMP cast would drop an offset such as +02:00, but is faster.
    # DuckDB would also take a zone's name, and guess which CST or IST is meant.
    iso = sql.case(
        [
            (_matches(text, ISO_WITHOUT_OFFSET), f"TRY_CAST({text} AS TIMESTAMP)"),
            (_matches(text, f"{_DAY}({_CLOCK}(Z|{_OFFSET})?)?"), in_utc(text)),
            (
                _matches(text, f"{_DAY}{_CLOCK} (Z|UTC|(UTC)?{_OFFSET})"),
                in_utc(f"regexp_replace({text}, ' (Z|UTC)?([^ ]*)$', '\\2')"),
            ),
        ]
    )
    if pattern:
        return f"coalesce({by_format(pattern)}, {iso})"
    return f"coalesce({iso}, {plainly(*_PLAIN_DATES)}, {plainly(_COMPACT_DATE)})"
