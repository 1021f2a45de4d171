"""The room that a comparison leaves for rounding."""

ABSOLUTE_SLACK = 1e-9
RELATIVE_SLACK = 1e-14


def slack(size: float) -> float:
    """How far apart two computed numbers of about that size may be and still be equal."""
    return max(ABSOLUTE_SLACK, RELATIVE_SLACK * abs(size))
