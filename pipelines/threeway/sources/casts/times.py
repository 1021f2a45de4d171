"""SQL that reads a timestamp as a UTC instant, or a date as a day in the source's zone."""

from collections.abc import Sequence

from threeway.sources.parts import Part, let
from threeway_core import sql
from threeway_core.sql.zones import to_local, to_utc
from threeway_core.values import ValueType

DAY_FIRST, MONTH_FIRST = "day first", "month first"
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")

_YEAR = r"([1-9]\d{3}|0001)"  # some programs write the year 1 for "long ago"
_CLOCK, _OFFSET = r"\d\d?:\d\d?(:\d\d?(\.\d+)?)?", r"[+-]\d\d(:?\d\d)*"
_ISO = rf"{_YEAR}[-/]\d\d?[-/]\d\d?"
_ISO_WITH_CLOCK = f"{_ISO}[T ] *{_CLOCK}"
# Only spellings that no country reads another way.
_PLAIN_DATES = (
    *("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
    *("%Y-%m-%d", "%Y/%m/%d"),
)
_COMPACT_DATE = "%Y%m%d"
_ORDERED_DATES = {DAY_FIRST: ("%d/%m/%Y", "%d-%m-%Y"), MONTH_FIRST: ("%m/%d/%Y", "%m-%d-%Y")}


def is_time(kind: str) -> bool:
    """Whether this DuckDB type is one of dates or timestamps."""
    return kind == "DATE" or kind.startswith("TIMESTAMP")


def from_typed(cell: str, kind: str, wanted: ValueType, part: Part) -> str:
    """SQL for the time in a cell of one of DuckDB's date or timestamp types."""
    time = f"TRY_CAST({cell} AS TIMESTAMP)"
    is_instant = "TIME ZONE" in kind or "TZ" in kind
    settle = _from_instant if is_instant else _from_local
    return sql.case([(f"isfinite({time})", settle(time, wanted, part))])


def from_text(text: str, wanted: ValueType, part: Part) -> str:
    """SQL for the time in a text: in ISO 8601, and in the declared format or the plain ones."""

    def matches(pattern: str) -> str:
        return f"regexp_full_match({text}, {sql.literal(pattern)})"

    def local(time: str) -> str:
        return _from_local(time, wanted, part)

    def instant(written: str) -> str:
        return _from_instant(f"TRY_CAST({written} AS TIMESTAMPTZ)::TIMESTAMP", wanted, part)

    # A plain TIMESTAMP cast would drop an offset such as +02:00, but is faster.
    # DuckDB would also take a zone's name, and guess which CST or IST is meant.
    iso = sql.case(
        [
            (matches(f"{_ISO}([T ] *{_CLOCK})?"), local(f"TRY_CAST({text} AS TIMESTAMP)")),
            (matches(f"{_ISO_WITH_CLOCK}(Z|{_OFFSET})"), instant(text)),
            (
                matches(f"{_ISO_WITH_CLOCK} (Z|UTC|(UTC)?{_OFFSET})"),
                instant(f"regexp_replace({text}, ' (Z|UTC)?([^ ]*)$', '\\2')"),
            ),
        ]
    )
    if pattern := wanted.format:
        has_zone = "%z" in pattern or pattern.endswith(("Z", "UTC", "GMT")) or "%Z" in pattern
        settle = _from_instant if has_zone else _from_local
        return f"coalesce({settle(by_format(text, [pattern]), wanted, part)}, {iso})"
    dates = (*_ORDERED_DATES.get(part.date_order or "", ()), *_PLAIN_DATES)
    plain = f"coalesce({by_format(text, dates)}, {by_format(text, [_COMPACT_DATE])})"
    return f"coalesce({iso}, {local(plain)})"


def by_format(text: str, formats: Sequence[str]) -> str:
    """SQL for the time as it is written. A format with no time of day may be followed by one."""
    has_clock = any(code in formats[0] for code in ("%H", "%I", "%-H", "%-I", "%X", "%T", "%c"))
    full = [one + clock for one in formats for clock in (CLOCKS[:1] if has_clock else CLOCKS)]
    time = f"try_strptime({text}, {sql.literal(full)})::TIMESTAMP"
    is_written_out = rf"regexp_matches({text}, '\d')"  # DuckDB takes `epoch` for any format
    if formats[0].startswith(_COMPACT_DATE):  # 2026111 may be in January or in November
        is_written_out = f"TRY_CAST({text}[:8] AS INTEGER) >= 10000000"
    # %Y reads 24 as 24 AD.
    return sql.case([(f"{is_written_out} AND year({time}) BETWEEN 1000 AND 9999", time)])


def order_of(text: str) -> str:
    """SQL for the order of day and month that a cell proves, or null."""
    fits = {
        order: f"{by_format(text, dates)} IS NOT NULL" for order, dates in _ORDERED_DATES.items()
    }
    past_twelve = r"(1[3-9]|[23]\d)"
    starts = {DAY_FIRST: f"^{past_twelve}[-/]", MONTH_FIRST: rf"^\d\d?[-/]{past_twelve}[-/]"}
    return sql.case(
        (f"regexp_matches({text}, '{start}')", sql.case([(fits[order], sql.literal(order))]))
        for order, start in starts.items()
    )


def _from_local(time: str, wanted: ValueType, part: Part) -> str:
    if wanted.name == "date":
        return f"({time})::DATE"
    return time if part.timezone == "UTC" else let("shown", time, to_utc("shown", part.timezone))


def _from_instant(time: str, wanted: ValueType, part: Part) -> str:
    return f"({to_local(time, part.timezone)})::DATE" if wanted.name == "date" else time
