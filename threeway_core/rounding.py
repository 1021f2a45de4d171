"""The room that a comparison leaves for rounding, for bounds that are worked out in Python."""


def slack(size: float) -> float:
    """How far apart two computed numbers of about that size may be and still be equal."""
    return max(1e-9, 1e-14 * abs(size))
