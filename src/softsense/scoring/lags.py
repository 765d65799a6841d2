"""The baselines' inputs: each tag's mean over windows of its recent past."""

import numpy as np

from softsense.arrays import Floats, Ints

_DAY = 86_400 * 10**9
_WINDOWS = 6
_MOST_PICKED = 15


class Past:
    """The process history, cleaned by limits from the training rows, ready to be averaged over any window.

    A lag is a row (tag, near, far): the tag's mean from `far` to `near` ticks ago, or with far = 0
    its present value. A missing reading is replaced by the last good one.
    """

    def __init__(self, times: Ints, inputs: Floats, until: int) -> None:
        n_training = max(2, int(np.searchsorted(times, until)))
        self.times = times
        self.period = max(1, int(np.median(np.diff(times[:n_training]))))
        self._longest = min(max(_DAY, 48 * self.period), int(times[n_training - 1] - times[0]) // 8)
        self._values: list[Floats] = []
        self._areas: list[Floats] = []
        widths = np.diff(times)
        for column in inputs.T:
            good = np.isfinite(column)
            seen = column[:n_training][good[:n_training]]
            if not seen.size:
                continue
            low, middle, high = np.quantile(seen[:: 1 + seen.size // 20_000], [0.005, 0.5, 0.995])
            spread = high - low or np.ptp(seen) or 1.0  # a valve that is seldom opened is an input too
            # Wide enough to extrapolate, yet one wild reading cannot decide the comparison.
            values = np.clip((column - middle) / spread, -3, 3)
            if not good.all():
                values = np.append(0.0, values)[np.maximum.accumulate(good * np.arange(1, len(good) + 1))]
            self._values.append(values)
            self._areas.append(np.append(0.0, np.cumsum(values[:-1] * widths)))

    def designs(self) -> list[Ints]:
        """Sets of lags to try: present values alone, then adjoining windows that reach ever further back."""
        longest = max(2, self._longest // self.period)
        reaches = np.geomspace(2, longest, min(8, 1 + int(np.log2(longest))))
        designs = []
        for reach in np.unique(np.round([0, *reaches])):
            edges = np.unique(np.round(np.linspace(0, reach, _WINDOWS + 1))).astype(np.int64) * self.period
            windows = list(zip([0, *edges[:-1]], edges, strict=True))
            designs.append(np.array([(tag, *each) for tag in range(len(self._values)) for each in windows]))
        return designs

    def features(self, lags: Ints, at: Ints) -> Floats:
        """(len(at), len(lags)), from rows up to each time only."""
        places = {}
        for back in np.unique(np.append(lags[:, 1:], 0)):
            row = np.maximum(np.searchsorted(self.times, at - back, side="right") - 1, 0)
            places[back] = row, (at - back - self.times[row]).astype(float)

        def area(tag: int, back: int) -> Floats:
            row, since = places[back]
            total: Floats = self._areas[tag][row] + self._values[tag][row] * since
            return total

        X = np.empty((len(lags), len(at)))
        for out, (tag, near, far) in zip(X, lags, strict=True):
            out[:] = (
                (area(tag, near) - area(tag, far)) / (far - near) if far else self._values[tag][places[0][0]]
            )
        return X.T


def pick_lags(X: Floats, y: Floats) -> list[int]:
    """Columns chosen one at a time, as an engineer picks tags and dead times, while each clearly helps."""
    X, y = X - X.mean(axis=0), y - y.mean()
    floor = 1e-6 * np.vecdot(X.T, X.T) + 1e-18
    picked: list[int] = []
    while len(picked) < min(_MOST_PICKED, len(y) // 4, X.shape[1]):
        sizes = np.einsum("np,np->p", X, X) + floor
        gains = (y @ X) ** 2 / sizes
        best = int(np.argmax(gains))
        # The best of many useless columns explains about 2 log p parts in n.
        if picked and gains[best] * len(y) <= 2 * np.log(X.shape[1]) * (y @ y):
            break
        picked.append(best)
        unit = X[:, best] / np.sqrt(sizes[best])
        X, y = X - np.outer(unit, unit @ X), y - unit * (unit @ y)
    return picked
