"""What counts as a sound reading of each tag: learned once, from the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Ticks

_IMPOSSIBLE = 5.0  # this many usual ranges beyond the usual range is a fault, not an operating point
_STILL_MARGIN = 4


@dataclass(frozen=True)
class Rules:
    """Limits per channel, each of shape (c,). A channel is a tag or a derived input."""

    centre: Floats
    scale: Floats
    low: Floats
    """Readings below `low` or above `high` are faults."""
    high: Floats
    seen_low: Floats
    """Standardised readings below `seen_low` or above `seen_high` are outside the training data."""
    seen_high: Floats
    jump: Floats
    """A reading this far from both of the last two is a spike."""
    stale_after: Floats
    frozen_after: Floats
    wander: Floats
    """How fast a held reading goes wrong: standardised variance per tick."""
    correlation: Floats
    """Shape (c, c)."""
    sentinels: Floats
    """Values that stand for no reading, shape (k, c), padded with NaN."""

    @cached_property
    def precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.correlation), float)

    def digest(self, values: Floats) -> Floats:
        """One number for each row of tags, which other readings would almost surely change."""
        tags = values.shape[1]
        Z = (values - self.centre[:tags]) / self.scale[:tags]
        return np.asarray(np.where(np.abs(Z) < 1e3, Z, 0.0) @ np.sqrt(np.arange(2, tags + 2)))


def learn_rules(
    t: Ticks,
    X: Floats,
    period: int,
    gap: int,
    ranges: Sequence[tuple[float | None, float | None]],
    sentinels: Sequence[Sequence[float]],
) -> Rules:
    """Rules from readings `X`, which are NaN where bad or where the unit is down."""
    limits = [_limits(t, X[:, j], period, gap, ranges[j]) for j in range(X.shape[1])]
    fields = {name: np.array([one[name] for one in limits], float) for name in limits[0]}
    some = X[:: max(1, len(X) // 50_000)]
    sound = (some >= fields["low"]) & (some <= fields["high"])
    Z = np.where(sound, (some - fields["centre"]) / fields["scale"], 0.0)
    products = Z.T @ Z + 1e-12 * np.eye(X.shape[1])
    spread = np.sqrt(np.diag(products))
    # Shrunk, so that no tag is ever taken to be known exactly from the others.
    correlation = 0.99 * products / np.outer(spread, spread) + 0.01 * np.eye(X.shape[1])
    padded = np.full((max(map(len, sentinels)), X.shape[1]), np.nan)
    for j, values in enumerate(sentinels):
        padded[: len(values), j] = values
    return Rules(**fields, correlation=correlation, sentinels=padded)


def _limits(
    t: Ticks, x: Floats, period: int, gap: int, stated: tuple[float | None, float | None]
) -> dict[str, float]:
    low = -np.inf if stated[0] is None else stated[0]
    high = np.inf if stated[1] is None else stated[1]
    sound = np.isfinite(x) & (x >= low) & (x <= high)
    bottom, top = _usual_range(x[sound])
    usual = (top - bottom) or 1.0
    low = bottom - _IMPOSSIBLE * usual if stated[0] is None else low
    high = top + _IMPOSSIBLE * usual if stated[1] is None else high
    sound &= (x >= low) & (x <= high)
    t, x = t[sound], x[sound]

    steps = np.abs(np.diff(x))
    moves = steps[steps > 0]
    # A tag that always darts about may dart further without being at fault.
    jump = (
        max(usual, 3 * np.quantile(moves, 0.998, method="nearest"), 25 * np.median(steps))
        if len(moves)
        else usual
    )
    spike = np.zeros(len(x), bool)
    spike[1:-1] = (steps[:-1] > jump) & (steps[1:] > jump)
    calm = x[~spike]
    centre, scale = calm.mean(), calm.std() or 1.0

    moved = np.r_[True, (steps > 0) | (np.diff(t) > gap)]
    runs = t[np.roll(moved, -1)] - t[moved]
    if len(runs) > 100 and np.quantile(runs, 0.98) <= 2 * period:
        # A tag that always moves was frozen in any long flat spell, unless it sat on a stop as a valve does.
        runs = runs[(runs < 50 * period) | np.isin(x[moved], [x.min(), x.max()])]
    still = float(runs.max())
    back = min(10, len(x) // 2)
    drifted = np.mean(((x[back:] - x[: len(x) - back]) / scale) ** 2)
    return {
        "centre": centre,
        "scale": scale,
        "low": low,
        "high": high,
        "seen_low": (calm.min() - 0.1 * usual - centre) / scale,
        "seen_high": (calm.max() + 0.1 * usual - centre) / scale,
        "jump": jump,
        "stale_after": _STILL_MARGIN * still,
        "frozen_after": max(_STILL_MARGIN * (still + period), 10 * period),
        "wander": max(drifted, 1e-6) / (max(back, 1) * period),
    }


def _usual_range(x: Floats) -> tuple[float, float]:
    """The range of nearly all readings. Far-off ones count only if they last and move, as real ones do."""
    low, high = np.quantile(x, [0.05, 0.95])
    if low < high:
        far = np.abs(x - (low + high) / 2) > 10 * (high - low)
        x = x[~far | (np.roll(far, 1) & np.roll(far, -1) & (x != np.roll(x, 1)))]
    bottom, top = np.quantile(x, [0.002, 0.998], method="nearest")
    return (bottom, top) if bottom < top else (x.min(), x.max())
