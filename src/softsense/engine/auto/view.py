"""One view of the plant: a set of filters, and a kernel on them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks
from softsense.engine.auto.gate import Territory
from softsense.engine.auto.kernel import Kernel
from softsense.engine.auto.warp import Warp

_GRID = 2**12  # steps in a standard deviation


@dataclass(frozen=True)
class Problem:
    """The training results that every view must explain."""

    H: Floats
    ages: Floats
    apart: Floats
    """The time between each two results, shape (n, n)."""
    y: Floats
    doubt: Floats
    """Known noise variance of each result, in y's unit squared."""

    @classmethod
    def of(cls, H: Floats, ages: Floats, sampled: Ticks, y: Floats, doubt: Floats) -> Self:
        """Rounded far below any noise, so that the same data in other units give the very same numbers.

        The search can end on one of several maxima, and a last digit would be enough to decide which.
        """
        apart = np.abs(sampled[:, None] - sampled, dtype=float)
        y, doubt = (array.astype(np.float32).astype(float) for array in (y, doubt))
        return cls(np.round(H * _GRID) / _GRID, ages, apart, y, doubt)


@dataclass(frozen=True)
class View:
    filters: Floats
    """Shape (d, w, f)."""
    weights: Floats
    """Of each feature in the linear, the curved and any regimes' part, shape (2 or 3, d, f)."""
    kernel: Kernel
    warp: Warp
    score: float
    """The log posterior density, comparable between views of one problem."""
    distrust: Floats

    def columns(self, F: Floats) -> Floats:
        """[phi, z] from features of shape (n, d, f), without the regimes' columns."""
        return (F[:, None] * self.weights[:2]).reshape(len(F), -1)


class Zones(NamedTuple):
    """The gate's weights at each result, shape (n, m), and the experts' territory."""

    weights: Floats
    territory: Territory
