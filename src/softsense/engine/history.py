"""The recent past of the inputs, kept as running integrals.

A reading holds until the next one, so the average over any window is exact on irregular rows too, and
costs two look-ups however long the window is.
"""

from dataclasses import dataclass, replace

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks


def window_edges(period: int, memory: int) -> Ticks:
    """Ages at which the windows meet: one row wide at first, then each about an eighth of its age."""
    edges = [0]
    while edges[-1] * period < memory:
        edges.append(edges[-1] + max(1, round(edges[-1] / 8)))
    return np.array(edges, np.int64) * period


@dataclass
class History:
    """Rows in time order, in arrays with room to spare after the first `size`."""

    period: int
    t: Ticks
    began: Ticks
    """When the unbroken run that each row belongs to began."""
    usable: Flags
    Z: Floats
    integral: Floats
    """Of Z over time, in periods."""
    size: int = 0

    @classmethod
    def new(cls, period: int, width: int) -> "History":
        ticks, floats = np.zeros(0, np.int64), np.zeros((0, width))
        return cls(period, ticks, ticks, np.zeros(0, bool), floats, floats)

    def append(self, t: Ticks, Z: Floats, usable: Flags, restart: Flags, keep: int) -> None:
        """Add rows. Those more than `keep` ticks older than the first of them may be dropped."""
        if self.size + len(t) > len(self.t):
            self._make_room(len(t), int(t[0]) - keep)
        # Readings much faster than the training rows would fill the memory and tell nothing more.
        grain, last = max(1, self.period // 4), max(0, self.size - 1)
        cells = np.concatenate([self.t[last : last + 1], t]) // grain
        wanted = restart | (cells[1:] != cells[:-1])
        if (count := int(np.count_nonzero(wanted))) < len(t):
            t, Z, usable, restart = t[wanted], Z[wanted], usable[wanted], restart[wanted]
        new = slice(self.size, self.size + count)
        self.t[new], self.Z[new], self.usable[new], self.began[new] = t, Z, usable, self.began[last]
        self.size += count
        before, after = slice(last, self.size - 1), slice(last + 1, self.size)
        elapsed = (self.t[after] - self.t[before]) / self.period
        if np.count_nonzero(restart):
            self.began[new] = np.maximum.accumulate(
                np.where(restart, t, self.began[last] if new.start else t[0])
            )
            elapsed[self.began[after] == self.t[after]] = 0
        np.multiply(self.Z[before], elapsed[:, None], out=self.integral[after])
        running = self.integral[last : self.size]
        np.add.accumulate(running, out=running)

    def row_at(self, t: Ticks) -> Ticks:
        """The newest row at or before each time; -1 where there is none."""
        return self.t[: self.size].searchsorted(t, "right") - 1

    def usable_rows(self) -> Ticks:
        return np.flatnonzero(self.usable[: self.size])

    def covers(self, t: Ticks, gap: int) -> Flags:
        """Whether the process is known at each time."""
        rows = self.row_at(t)
        return (rows >= 0) & self.usable[rows] & (t - self.t[rows] <= gap) if self.size else rows >= 0

    def windows(self, t: Ticks, edges: Ticks, now: Floats | None = None) -> tuple[Floats, Ticks]:
        """H at each time: the value then, and its average between each pair of `edges` before.

        Before its run began, an input is taken to have been steady. Also returns each run's age.
        """
        times = t[:, None] - edges
        found = self.row_at(times)
        rows, began = found[:, 0], self.began[found[:, 0]]
        if np.count_nonzero(times[:, -1] < np.maximum(began, self.t[0])):
            found = np.maximum(found, self.row_at(began).clip(0)[:, None])
        integral = self.Z.take(found, 0)
        integral *= ((times - self.t[found]) / self.period)[:, :, None]
        integral += self.integral.take(found, 0)
        H = np.empty_like(integral)
        H[:, 0] = self.Z[rows] if now is None else now
        np.subtract(integral[:, :-1], integral[:, 1:], out=H[:, 1:])
        H[:, 1:] *= (self.period / (edges[1:] - edges[:-1]))[:, None]
        return H, t - began

    def since(self, oldest: int) -> "History":
        """A copy with no spare room, holding what is needed from `oldest` on."""
        return self._copy(slice(max(0, int(self.row_at(np.array([oldest]))[0])), self.size))

    def before(self, t: int) -> "History":
        """A copy of the earlier rows, in which no run began before the first of them."""
        earlier = self._copy(slice(int(self.t[: self.size].searchsorted(t))))
        return replace(earlier, began=np.maximum(earlier.began, self.t[0]))

    def _copy(self, rows: slice) -> "History":
        arrays = {name: getattr(self, name)[rows].copy() for name in _ARRAYS}
        return replace(self, **arrays, size=len(arrays["t"]))

    def _make_room(self, more: int, oldest: int) -> None:
        kept = self.since(oldest)
        self.size = kept.size
        for name in _ARRAYS:
            rows = getattr(kept, name)
            spare = np.zeros((2 * more + kept.size // 2 + 64, *rows.shape[1:]), rows.dtype)
            setattr(self, name, np.concatenate([rows, spare]))


_ARRAYS = ("t", "began", "usable", "Z", "integral")
