"""SQL that reads a number as people write it, and gives null where that is unclear."""

import re

from threeway.sources.parts import Part, let
from threeway_core import sql

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR"
CURRENCY = rf"[A-Z]{{0,3}}\p{{Sc}}|{_CODES}|kr\.?|Rs\.?|zł|Kč|元|円"

_EXACT = 2**53  # below this, a float holds every whole number
_SPACES = "'’ \xa0\u202f\u2009"
_EXPONENT = r"([eE][+-]?\d+)?"
_THOUSANDS_OR_DECIMALS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_FIGURE = rf"\d([\d.,{_SPACES}]*\d)?{_EXPONENT}"
# What may stand around the figure, `#`. `$` is any currency.
_FRAMES = [
    frame.replace("#", inner)
    for frame in ("#", "+#", "-#", "#-", "(#)")
    for inner in ("#", "$#", "#$", "#%", "%#")
] + ["$+#", "$-#", "$(#)", "(#)$", "#-$", "(#)%"]


def from_typed(cell: str, kind: str) -> str:
    """SQL for the number in a cell of a numeric DuckDB type."""
    # A FLOAT goes through text, for the 0.2 that was meant and not 0.20000000298.
    return f"{cell}::VARCHAR::DOUBLE" if kind == "FLOAT" else f"{cell}::DOUBLE"


def is_inexact(number: str, text: str) -> str:
    """SQL for whether a float is too coarse for the whole part of `text`, and has other digits."""

    def digits(written: str) -> str:
        return rf"trim(regexp_replace({written}, 'e[+-]\d+|\D', '', 'g'), '0')"

    was_a_float = rf"regexp_matches({text}, '\d[eE][+-]?\d')"
    differs = f"NOT {was_a_float} AND {digits(text)} != {digits(f'{number}::VARCHAR')}"
    return sql.case([(f"abs({number}) >= {_EXACT}", differs)], "false")


def may_lose_digits(kind: str) -> bool:
    """Whether this DuckDB type has whole numbers that a float has not."""
    if decimal := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", kind):
        return int(decimal[1]) - int(decimal[2]) > 15
    return kind.endswith(("BIGINT", "HUGEINT"))


def from_text(raw: str, text: str, part: Part) -> str:
    """SQL for the number in a text cell, `raw`. `text` is the same without spaces around it."""
    careful = sql.case([(f"{raw} IS NOT NULL", f"TRY_CAST({digits_of(text, part)} AS DOUBLE)")])
    return f"coalesce({_quick(raw, text, part)}, {careful})"


def digits_of(text: str, part: Part) -> str:
    """The number in a text as SQL writes it, with all its digits."""
    digits = _digits("cell", part.decimal, part.may_have_decimal_commas)
    if not part.is_plain:
        digits = f"coalesce({digits}, {_framed('cell', part)})"
    return let("cell", text, digits)


def is_currency(sign: str) -> bool:
    """Whether this is a currency's sign or code that `CURRENCY` knows."""
    return bool(re.fullmatch(CURRENCY.replace(r"\p{Sc}", "[$£¥€₹₩₽₺₪₫฿￥]"), sign))


def currency_of(text: str) -> str:
    """SQL for the currency in a cell, under one name however it is written, or null."""
    found = f"nullif(regexp_extract({text}, {sql.literal(CURRENCY)}), '')"
    signs = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "￥": "¥"}
    branches = [(f"sign = '{name}'", f"'{sign}'") for name, sign in signs.items()]
    return let("sign", found, sql.case(branches, "sign"))


def _quick(raw: str, text: str, part: Part) -> str:
    """DuckDB's own cast, for the cells on which it can be trusted, which is nearly all."""
    pointed, conditions = raw, [f"NOT contains({raw}, '_')", f"NOT contains({raw}, '+-')"]
    if part.decimal == ",":
        pointed = f"replace({raw}, ',', '.')"
        conditions.append(f"NOT contains({raw}, '.')")
    elif part.may_have_decimal_commas and not part.decimal:
        pointed = f"replace({raw}, ',', '.')"
        is_unclear = sql.case([(f"{text}[-4] IN ('.', ',')", _is_unclear(text))], "false")
        conditions.append(f"NOT {is_unclear}")
    return sql.case([(sql.all_of(conditions), f"TRY_CAST({pointed} AS DOUBLE)")])


def _digits(text: str, decimal: str | None, may_have_commas: bool) -> str:
    """The number as SQL writes it."""
    if decimal:
        return _ungrouped(text, decimal)
    if may_have_commas:  # where commas are the decimal mark, 1.234 is over a thousand
        either = f"coalesce({_ungrouped(text, ',')}, {_ungrouped(text, '.')})"
        return sql.case([(_is_unclear(text), "NULL")], either)
    is_unclear = f"contains({text}, ',') AND {_is_unclear(text)}"
    return sql.case([(is_unclear, "NULL")], _ungrouped(text, "."))


def _ungrouped(text: str, decimal: str) -> str:
    """From such as 1,234.5, 1 234,5 or India's 1,20,000."""
    marks = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    whole = rf"\d+|[1-9]\d{{0,2}}({marks}\d{{3}})+"
    if decimal == ".":
        whole += r"|[1-9]\d?(,\d\d)+,\d{3}"
    pattern = rf"[+-]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"
    digits = f"replace(regexp_replace({text}, {sql.literal(marks)}, '', 'g'), ',', '.')"
    return sql.case([(f"regexp_full_match({text}, {sql.literal(pattern)})", digits)])


def _framed(text: str, part: Part) -> str:
    """The digits of such as $1,200.50, 15%, (45.20) and 45.20-."""
    frame = f"translate({text}, '−–‐－％', '----%')"
    for pattern, stand_in in ((_FIGURE, "#"), (CURRENCY, "$")):
        frame = f"regexp_replace({frame}, {sql.literal(pattern)}, '{stand_in}')"
    digits = _digits("figure", part.decimal, part.may_have_decimal_commas)
    if not part.decimal:
        # Money keeps the notation of its own country, in any file.
        has_pence = rf"regexp_full_match({text}, '[^\pL]*[$£¥₹] *[(-]?\d+,\d{{3}}\D*')"
        is_thousands = "false" if part.may_have_decimal_commas else has_pence
        money = sql.case([(is_thousands, _ungrouped("figure", "."))], _digits("figure", None, True))
        digits = sql.case([("contains(frame, '$')", money)], digits)
    sign = sql.case([("contains(frame, '-') OR contains(frame, '(')", "'-'")], "''")
    scale = sql.case([("contains(frame, '%')", "'e-2'")], "''")  # dividing would round twice
    is_known = f"list_contains({sql.literal(_FRAMES)}, frame)"
    signed = sql.case([(is_known, f"{sign} || {digits} || {scale}")])
    figure = f"regexp_extract({text}, {sql.literal(_FIGURE)})"
    return let("frame", rf"regexp_replace({frame}, '\pZ', '', 'g')", let("figure", figure, signed))


def _is_unclear(text: str) -> str:
    return f"regexp_full_match({text}, '{_THOUSANDS_OR_DECIMALS}')"
