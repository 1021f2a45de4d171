"""The comparison `COLUMN >= $since` in a database's query, which bounds what a run reads."""

import re
from dataclasses import dataclass

_QUOTED = re.compile(r"""(?s)'[^']*'|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|(?P<name>"[^"]*")""")
_SINCE = re.compile(r"(?i)\$since\b")
_NAME = r'(?:[^\W\d]\w*|"[^"]+")'
_COMPARISON = re.compile(
    rf"""(?ix) (?: \b(?:where|and|or|having)\b | \( ) \s*
    (?P<whole> (?P<column> (?:{_NAME}\.)* (?P<name>{_NAME}) ) \s* >=? \s* \$since\b (?:::\w+)? )
    (?= \s* (?: $ | [);] | (?:and|or|order|group|limit|union|window)\b ) )"""
)
_FORM = "`$since` stands once in a query, as in `where updated_at >= $since`"
_PARTIAL = (
    "`$since` would leave older rows out of a group or a window;"
    " work that out in a subquery, and compare its result with `$since`"
)
_LIMITED = "`$since` would move past the rows that a `limit` or an `offset` leaves out; remove that"


@dataclass(frozen=True)
class Since:
    """A query, cut at its comparison with `$since`."""

    before: str
    column: str  # as the query writes it
    name: str  # of that column in the result
    after: str

    @classmethod
    def of(cls, query: str) -> "Since | None":
        """The query's comparison, if it has one. Raises ValueError at any other `$since`."""
        code = _QUOTED.sub(lambda found: found["name"] or " " * len(found[0]), query)
        if not (uses := len(_SINCE.findall(code))):
            return None
        if uses > 1 or not (found := _COMPARISON.search(code)):
            raise ValueError(_FORM)
        start, end = found.span("whole")
        before, after = _outermost(code[:start]), _outermost(code[end:])
        if re.search(r"(?i)\bover\b", before + after) or re.search(r"(?i)\bgroup\s+by\b", after):
            raise ValueError(_PARTIAL)
        if re.search(r"(?i)\b(limit|offset)\s+\d|\bfetch\s+(first|next)\b", after):
            raise ValueError(_LIMITED)
        return cls(query[:start], found["column"], found["name"].strip('"'), query[end:])

    def bound(self, least: str | None) -> str:
        """The query for the rows from a value on, given as SQL; or, with None, for all of them.

        A row with no value is always read, as nothing says when it changed.
        """
        column = self.column
        test = f"{column} >= {least} OR {column} IS NULL" if least else "1 = 1"
        return f"{self.before}({test}){self.after}"


def _outermost(code: str) -> str:
    """Some SQL, without what it has in closed brackets."""
    while (shorter := re.sub(r"\([^()]*\)", " ", code)) != code:
        code = shorter
    return code
