"""The errors that a user can cause, and so can fix."""

import difflib
from collections.abc import Collection, Iterable

from threeway_core.secrets import masked


class ThreewayError(Exception):
    """A bad spec, bad data or bad usage. The message says where and why, but no password."""

    exit_status = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        self.message = masked(message)
        self.hint = hint and masked(hint)
        super().__init__(self.message)

    def __str__(self) -> str:
        return f"{self.message}\n  hint: {self.hint}" if self.hint else self.message

    def details(self) -> dict[str, object]:
        """What `--json` has beside the message and the hint."""
        return {}


class DataError(ThreewayError):
    """Data that cannot be decided on or learned from. The message may quote a cell."""


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the known word nearest to a misspelt one."""
    spellings = {word.casefold(): word for word in known}
    near = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.7)
    # In a short word, two swapped letters are too much for difflib.
    near = near or [word for word in spellings if sorted(word) == sorted(name.casefold())]
    return f"did you mean `{spellings[near[0]]}`?" if near else None


def suggestion_or_names(name: str, known: Collection[str]) -> str:
    """The hint for an unknown name: a near one or, with none, all that there are."""
    return suggestion(name, known) or f"it has {', '.join(known) or 'none'}"
