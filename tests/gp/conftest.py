import numpy as np
import pytest


@pytest.fixture
def plant():
    """Simulated rows from three operating points that overlap, with noise of deviation 0.1."""

    def draw(rows, inputs=3, seed=0):
        rng = np.random.default_rng(seed)
        regime = rng.integers(3, size=rows)
        X = rng.normal(size=(rows, inputs)) + 2 * regime[:, None]
        y = np.sin(X[:, 0]) + 0.3 * X[:, 1] + 0.1 * rng.normal(size=rows)
        return X, y

    return draw
