"""What the meaning of an expression depends on, beside its text."""

from threeway_core.values import Frozen

# Rises when the same text comes to mean something else. A replay uses the version of its run.
LANGUAGE = 2


class Dialect(Frozen):
    """The version of the language, and the zone of dates and of times with no offset."""

    language: int = LANGUAGE
    timezone: str = "UTC"
