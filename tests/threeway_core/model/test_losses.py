from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeway_core.model.losses import cuts_of

cost = st.integers(0, 20)


def test_the_textbook_table():
    cuts = cuts_of([0, 6, 4, 0, 1, 2])
    assert (cuts.alpha, cuts.beta, cuts.gamma) == pytest.approx((0.8, 0.4, 0.6))


@given(cost, cost, st.integers(1, 20), st.integers(1, 20), cost, cost)
def test_the_cuts_pick_the_least_expected_loss(right_good, right_bad, worse, missed, good, bad):
    table = {
        "accept": (right_good, right_bad + worse),
        "reject": (right_good + missed, right_bad),
        "defer": (good, bad),
    }
    cuts = cuts_of([cell for row in table.values() for cell in row])
    if cuts.alpha is None:
        assert good < right_good or bad < right_bad
        return
    for chance in (Fraction(n, 97) for n in range(98)):
        cheapest = min(table, key=lambda a: chance * table[a][0] + (1 - chance) * table[a][1])
        accepts = chance >= cuts.alpha
        rejects = chance <= cuts.beta
        assert cheapest == ("accept" if accepts else "reject" if rejects else "defer")
