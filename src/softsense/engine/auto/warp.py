"""The scale on which the target is modelled."""

from dataclasses import dataclass

import numpy as np

from softsense.engine.model import Floats


@dataclass(frozen=True)
class Warp:
    """u = (y - centre) / scale, of y itself or of its logarithm.

    The logarithm continues as a straight line outside `log_range`, so that every result has a value
    and no extrapolation grows exponentially.
    """

    centre: float
    scale: float
    log_range: tuple[float, float] | None

    @classmethod
    def of(cls, y: Floats, log: bool) -> "Warp":
        log_range = (float(y.min()) / 1000, 2 * float(y.max())) if log else None
        u = cls(0.0, 1.0, log_range).forward(y)
        return cls(float(u.mean()), float(max(u.std(), 1e-9 * abs(u.mean())) or 1e-9), log_range)

    @property
    def unit(self) -> float:
        """How much y changes per unit of u, at a typical value."""
        return self.scale * (float(np.exp(self.centre)) if self.log_range else 1.0)

    def forward(self, y: Floats) -> Floats:
        if self.log_range:
            inside = y.clip(*self.log_range)
            y = np.log(inside) + (y - inside) / inside
        return (y - self.centre) / self.scale

    def back(self, u: Floats) -> Floats:
        y = self.centre + self.scale * u
        if self.log_range:
            inside = np.minimum(np.maximum(y, np.log(self.log_range[0])), np.log(self.log_range[1]))
            y = np.exp(inside) * (1 + np.maximum(y - inside, 0))
        return y
