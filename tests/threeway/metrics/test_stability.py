"""The population stability index, against NumPy and SciPy."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import entropy

from threeway.metrics.stability import StabilityBins, stability_index
from threeway_core.sql.database import Database


def index_of(before, now):
    with Database() as database:
        tables = [database.register(pa.table({"x": values})) for values in (before, now)]
        bins = StabilityBins.of(database, tables[0], "x")
        return stability_index(*(bins.counts(database, table, "x") for table in tables))


@pytest.mark.parametrize("shift", [0, 0.1, 0.5, 1])
def test_numbers_are_cut_at_the_baselines_deciles(shift):
    chance = np.random.default_rng(1)
    before, now = chance.normal(size=2003), chance.normal(shift, size=1500)
    cuts = np.quantile(before, np.arange(1, 10) / 10, method="inverted_cdf")
    p, q = (np.bincount(np.searchsorted(cuts, values)) for values in (before, now))
    assert index_of(before, now) == pytest.approx(entropy(p, q) + entropy(q, p))


def test_categories_and_missing_values_have_bins_of_their_own():
    before, now = ["a'"] * 60 + ["b"] * 30 + [None] * 10, ["a'"] * 20 + ["b"] * 30 + [None] * 50
    p, q = [60, 30, 10], [20, 30, 50]
    assert index_of(before, now) == pytest.approx(entropy(p, q) + entropy(q, p))


def test_a_move_away_from_one_common_value_shows_in_either_direction():
    assert index_of([5.0] * 100, [1.0] * 100) == index_of([5.0] * 100, [9.0] * 100) > 10
    assert index_of([5.0] * 100, [5.0] * 7) == 0


def test_an_empty_bin_is_half_a_row_and_an_empty_side_has_no_index():
    assert stability_index({0: 50, 1: 50}, {0: 10}) == pytest.approx(
        0.5 * np.log(2) + 0.45 * np.log(10)
    )
    assert stability_index({0: 9999, 1: 1}, {0: 10}) < 1e-6
    assert stability_index({}, {0: 10}) is None
