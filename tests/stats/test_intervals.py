"""The interval of a ratio of sums."""

import numpy as np
import pytest
from scipy import stats

from rolerules.stats.intervals import ratio


def test_with_equal_totals_it_is_students():
    parts = np.random.default_rng(0).normal(size=9)
    found = ratio(parts, np.ones(9))
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(parts, 0).confidence_interval()
    )


@pytest.mark.parametrize("spread", [0.3, 1, 3])
def test_it_covers_the_truth_even_if_a_few_draws_make_most_of_the_total(spread):
    random = np.random.default_rng(0)
    totals = random.lognormal(0, spread, (1000, 18))
    parts = totals * random.uniform(size=totals.shape)
    intervals = map(ratio, parts, totals)
    assert 0.92 < np.mean([found.low <= 0.5 <= found.high for found in intervals]) < 0.99


def test_one_draw_with_a_total_gives_none():
    assert ratio(np.array([1.0, 2.0]), np.array([1.0, 0.0])) is None
    assert ratio(np.zeros(0), np.zeros(0)) is None
