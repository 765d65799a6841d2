"""The training results that are still in the running, and why the others are not."""

import numpy as np
from scipy.ndimage import median_filter

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.fitted import LeftOut
from softsense.engine.history import History
from softsense.engine.model import Known, Samples
from softsense.errors import DataError

LEAST_RESULTS = 8


class Pool:
    def __init__(self, known: Known, history: History) -> None:
        self.known, self._history = known, history
        self.usable = known.serial
        self.reasons: dict[int, str] = {}

    def drop(self, reasons: dict[int, str]) -> None:
        self.reasons = reasons | self.reasons
        self.usable = np.setdiff1d(self.usable, list(reasons))

    def require_enough(self) -> None:
        count = len(np.unique(self.known.sampled[self.usable]))
        if count < LEAST_RESULTS:
            causes = list(self.reasons.values())
            cause = (
                f" Most were left out for this reason: {max(set(causes), key=causes.count)}."
                if causes
                else ""
            )
            raise DataError(
                f"Training needs at least {LEAST_RESULTS} lab results at different times, but only {count} "
                f"of the {len(self.known.y)} known in the training period can be used.{cause} "
                "Give more data, or a later --until."
            )

    def isolated(self) -> Ticks:
        return self.usable[_isolated(self.known.y[self.usable])]

    def samples(self, chosen: Ticks, edges: Ticks) -> Samples:
        some = self.known[chosen[np.argsort(self.known.reported[chosen], kind="stable")]]
        H = self._history.windows(some.sampled, edges)[0]
        doubt = H[:, 0, -1] * np.var(some.y[~_isolated(some.y)])
        return Samples(some.serial, some.sampled, some.reported, some.y, H[:, :, :-1], doubt)

    def left_out(self) -> LeftOut:
        out = np.array(sorted(self.reasons), np.int64)
        return LeftOut(self.known.sampled[out], self.known.y[out], tuple(self.reasons[i] for i in out))


def _isolated(y: Floats) -> Flags:
    """Results far from their neighbours in time, by the measure of how far results usually are."""
    off = np.abs(y - median_filter(y, 5, mode="mirror"))
    usual = max(np.quantile(off, 0.85), np.subtract(*np.quantile(y, [0.75, 0.25])))
    return np.asarray((off > 5 * usual) & (usual > 0))
