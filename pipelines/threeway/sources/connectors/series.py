"""The order of files whose names differ only by an ISO date or a number."""

import re
from dataclasses import dataclass

_DATE = r"(?:19|20)\d\d([-_./]?)(?:0[1-9]|1[0-2])\2(?:0[1-9]|[12]\d|3[01])"
_MONTH = r"(?:19|20)\d\d[-_/](?:0[1-9]|1[0-2])(?![-_./]\d)"
_COUNTER = re.compile(rf"({_DATE}(?:[t_ -]?\d\d(?:[:-]?\d\d){{1,2}})?|{_MONTH})(?!\d)|\d+")
_YEAR_LAST = re.compile(r"[0-3]\d[0-3]\d(19|20)\d\d")  # 01032026 is no later than 28022026
_ENDING = re.compile(r"\.[a-z]+(\.gz)?$")
_COPY = re.compile(r"\(\d+\)\.")


@dataclass(frozen=True, order=True)
class SeriesName:
    """A file's path, as the text around its dates and numbers, and those. It sorts by them."""

    template: str
    counters: tuple[int, ...]
    dates: tuple[bool, ...]  # which of the counters are

    @classmethod
    def of(cls, path: str) -> "SeriesName":
        """Split a path into its text and its counters."""
        counters, dates = [], []

        def take(found: re.Match[str]) -> str:
            digits, is_date = re.sub(r"\D", "", found[0]), bool(found[1])
            if not is_date and _YEAR_LAST.fullmatch(digits):
                return found[0]
            counters.append(int(digits.ljust(14, "0") if is_date else digits))
            dates.append(is_date)
            return "\0"

        template = _COUNTER.sub(take, _ENDING.sub("", path.casefold()))
        return cls(template, tuple(counters), tuple(dates))

    def follows(self, other: "SeriesName", by_date: bool = False) -> bool:
        """Whether the two differ in one counter only, and this one has the later."""
        if (self.template, self.dates) != (other.template, other.dates):
            return False
        triples = zip(self.counters, other.counters, self.dates, strict=True)
        differences = [(own > theirs, is_date) for own, theirs, is_date in triples if own != theirs]
        return differences in ([(True, True)], [(True, by_date)])


def restates(path: str, twin: str) -> bool:
    """Whether a file is a later day that says the same as its identical twin, and not a copy."""
    return SeriesName.of(path).follows(SeriesName.of(twin)) and not _COPY.search(path)
