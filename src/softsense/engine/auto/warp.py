"""The scale on which the target is modelled."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from softsense.arrays import Floats


@dataclass(frozen=True)
class Warp:
    """u = (log(side y - origin) - centre) / scale.

    The logarithm continues as a straight line where its argument is below `low` or above `high`, so every
    result has a value and no extrapolation grows exponentially. With `low == high`, u is linear in y.
    """

    side: float
    origin: float
    low: float
    high: float
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def linear(cls, y: Floats) -> Self:
        spread = float(max(y.std(), 1e-9 * abs(y.mean())) or 1e-9)
        return cls(1.0, float(y.mean()) - spread, spread, spread, float(np.log(spread)))

    @classmethod
    def log(cls, y: Floats) -> Self:
        return cls(1.0, 0.0, 1e-6 * float(y.min()), 2 * float(y.max()))._standardised(y)

    @classmethod
    def bent(cls, y: Floats, room: float) -> Self:
        """A logarithm that draws in the longer tail. Its origin is `room` deviations past the shorter."""
        side, spread = 1.0 if np.mean((y - y.mean()) ** 3) >= 0 else -1.0, float(y.std())
        origin = float((side * y).min()) - room * spread
        return cls(
            side, origin, 0.7 * room * spread, float((side * y).max()) - origin + spread
        )._standardised(y)

    def rescaled(self, unit: float, zero: float) -> Self:
        """The same warp, for `unit` y + `zero`."""
        origin, centre = unit * self.origin + self.side * zero, self.centre + math.log(unit)
        return replace(self, origin=origin, low=unit * self.low, high=unit * self.high, centre=centre)

    def forward(self, y: Floats) -> Floats:
        x = self.side * y - self.origin
        inside = np.minimum(np.maximum(x, self.low), self.high)
        return (np.log(inside) + (x - inside) / inside - self.centre) / self.scale

    def back(self, u: Floats) -> Floats:
        x = self.centre + self.scale * u
        inside = np.minimum(np.maximum(x, math.log(self.low)), math.log(self.high))
        return self.side * (np.exp(inside) * (1 + x - inside) + self.origin)

    def slope(self, y: Floats) -> Floats:
        """How much y changes per unit of u."""
        return self.scale * np.minimum(np.maximum(self.side * y - self.origin, self.low), self.high)

    def _standardised(self, y: Floats) -> Self:
        u = self.forward(y)
        return replace(self, centre=float(u.mean()), scale=max(float(u.std()), 1e-9))
