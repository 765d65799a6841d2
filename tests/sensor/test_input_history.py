"""Window averages against a slow sum over a fine grid."""

import numpy as np
import pytest

from softsense.engine.history import InputHistory
from softsense.models.auto.filters import window_edges


@pytest.mark.parametrize("seed", range(5))
def test_windows_average_the_held_readings_on_irregular_rows_in_any_blocks(seed):
    rng = np.random.default_rng(seed)
    t, Z = np.cumsum(rng.integers(2, 25, 400)), rng.normal(size=(400, 2))
    restart = np.isin(np.arange(400), [0, rng.integers(1, 400)])
    edges, history, found = window_edges(8, 300), InputHistory.new(8, 2, 0), []
    for rows in np.split(np.arange(400), np.unique(rng.integers(1, 400, 30))):
        history.append(
            t[rows],
            Z[rows],
            np.zeros(len(rows)),
            Z[rows, :0],
            np.ones(len(rows), bool),
            restart[rows],
            keep=int(edges[-1]),
        )
        found.append(history.windows(t[rows], edges).H)
    found = np.concatenate(found)
    for row in rng.integers(0, 400, 25):
        began = np.flatnonzero(restart[: row + 1])[-1]
        past = Z[np.maximum(t.searchsorted(t[row] - np.arange(1, edges[-1] + 1), "right") - 1, began)]
        means = [window.mean(0) for window in np.split(past, edges[1:-1])]
        np.testing.assert_allclose(found[row], [Z[row], *means], atol=1e-10)
    assert len(history.t) < 300
