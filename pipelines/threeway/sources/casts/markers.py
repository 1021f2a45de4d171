"""The words that programs and people write in a cell that has no value."""

from collections.abc import Iterable

from threeway_core import sql
from threeway_core.values import ValueType

FAILURES = (  # of a formula or a program
    *("NaN", "nan", "NaT", "#N/A", "#NA", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?"),
    "#NUM!",
)
# Among texts, only in these very spellings: `Na`, `Null` and `None` may be names or grades.
IN_TEXT = (
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NULL", "null", "(null)", "\\N"),
    *FAILURES,
)
_ANYWHERE_ELSE = sorted({*map(str.lower, IN_TEXT), "none"})
_NOT_FINITE = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "nan")]
_ZERO_DATES = ["0000-00-00", "0000-00-00 00:00:00"]  # MySQL's


def refused(compared: Iterable[str] = ()) -> tuple[str, ...]:
    """The markers that are in doubt in a text column which is compared with these texts."""
    meant = {text.lower() for text in compared}
    return tuple(marker for marker in IN_TEXT if marker.lower() not in meant)


def is_one_of(text: str, markers: tuple[str, ...]) -> str:
    """SQL that is cheap on any longer text."""
    is_short = f"strlen({text}) <= {max(map(len, markers))}"
    return f"({is_short} AND list_contains({sql.literal(markers)}, {text}))"


def is_missing(text: str, wanted: ValueType) -> str:
    """SQL for whether a filled cell means "no value". Where text is wanted, it may be text."""
    if wanted.sql == "VARCHAR":
        return "false"
    others = _ZERO_DATES if wanted.is_time else _NOT_FINITE if wanted.sql == "DOUBLE" else []
    return f"list_contains({sql.literal(_ANYWHERE_ELSE + others)}, lower({text}))"
