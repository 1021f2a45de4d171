"""An item that `reopen --for-review` holds: it is deferred, and only a person may settle it."""

A_PERSON = "a person"  # what it is `waiting_for`; no other event that a person makes has any
IS_HELD = "(decided_by = 'review' AND waiting_for IS NOT NULL)"


def is_held(decided_by: str, waiting_for: str | None) -> bool:
    """As `IS_HELD`, for one event."""
    return decided_by == "review" and waiting_for is not None
