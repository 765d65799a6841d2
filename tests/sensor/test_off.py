"""A target that is switched off writes zeros, or one value again and again."""

import numpy as np
import pytest

from softsense.lab import off_runs

RESULTS = np.random.default_rng(0).normal(50, 1, 300)


@pytest.mark.parametrize("digits", [1, 6])
def test_runs_of_zeros_and_of_one_value_are_found(digits):
    values = RESULTS.round(digits)
    values[50:150], values[200:220] = 0, values[200]
    assert list(np.flatnonzero(off_runs(values))) == [*range(50, 150), *range(201, 220)]


@pytest.mark.parametrize(
    "values",
    [np.sort(RESULTS).clip(50), np.cumsum(RESULTS - 50).clip(0), (RESULTS / 2).round(), np.ones(50)],
    ids=["a detection limit", "no emission", "coarse rounding", "constant"],
)
def test_results_that_repeat_by_nature_are_measurements(values):
    assert not off_runs(values).any()
