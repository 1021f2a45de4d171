"""How far a rate or a mean may be from the one that was observed."""

import math

_Z = 1.959964  # for 95%


def mean_interval(mean: float, deviation: float, count: int) -> tuple[float, float]:
    """The 95% normal interval of the mean of `count` values with that standard deviation."""
    reach = _Z * deviation / math.sqrt(count)
    return mean - reach, mean + reach


def wilson_interval(errors: float, known: float) -> tuple[float, float]:
    """The 95% Wilson score interval of an error rate, from `errors` among `known` cases."""
    middle = errors + _Z**2 / 2
    reach = _Z * math.sqrt(errors * (known - errors) / known + _Z**2 / 4)
    return max(0, (middle - reach) / (known + _Z**2)), min(1, (middle + reach) / (known + _Z**2))
