"""What a trained model says that each input does, measured by nudging its features."""

from dataclasses import dataclass

import numpy as np

from softsense.arrays import Floats
from softsense.engine.auto.model import AutoModel
from softsense.engine.paper import PaperModel

_NUDGE = 0.25  # standard deviations: small enough to be local, large enough to see past a gate's ripples
_POINTS = 48
_SHUFFLED = 200


@dataclass(frozen=True)
class Regimes:
    """Where each of the m regimes lies, by the gate's weights at the training results."""

    shares: Floats
    targets: Floats
    centres: Floats
    """Of the standardised inputs, shape (m, d)."""
    contrasts: Floats
    """How far each centre is from that of all results, in standard deviations within a regime."""

    @classmethod
    def of(cls, W: Floats, Z: Floats, y: Floats) -> "Regimes":
        mean = W.T / (W.sum(0)[:, None] + 1e-12)
        within = np.sqrt(np.maximum(np.mean(Z**2, 0) - W.mean(0) @ (mean @ Z) ** 2, 1e-12))
        contrasts = (mean @ Z - Z.mean(0)) / within * (W.shape[1] > 1)
        return cls(W.mean(0), mean @ y, mean @ Z, contrasts)


@dataclass(frozen=True)
class Effects:
    """In the target's unit, per standard deviation of each input, averaged over the training results."""

    steps: Floats
    """The response to a step, at each of the model's edges, shape (w, d). The last row is the gain."""
    gain_std: Floats
    sensitivity: Floats
    """The variance of the estimate that each input causes, shape (d,)."""
    profile: Floats
    """The share of the inputs' effect that each window carries, shape (w,)."""
    unfilled: Floats
    """The variance from not knowing the inputs further back than each edge, shape (w,)."""
    settling: int
    """Ticks after a start until that variance no longer matters."""
    regimes: Regimes

    @property
    def importance(self) -> Floats:
        return np.asarray(self.sensitivity / self.sensitivity.sum())


def measure_effects(model: AutoModel | PaperModel, H: Floats, y: Floats) -> Effects:
    """`H` holds the inputs at the training results `y`."""
    regimes = Regimes.of(model.weights(model.features(H)), H[:, 0], y)
    _, w, d = H.shape
    H = H[np.linspace(0, len(H) - 1, min(len(H), _SHUFFLED)).astype(int)]
    F = model.features(H)
    some = F[np.linspace(0, len(F) - 1, min(len(F), _POINTS)).astype(int)]
    # Features are linear in H, and each belongs to one input: this is what each window adds to each.
    filters = model.features(np.eye(w)[:, :, None] * np.ones(d)).reshape(w, d, -1)
    per_input = filters.shape[2]

    nudges = _NUDGE * np.eye(F.shape[1]) * F.std(0).clip(1e-9)
    slopes = np.array([(model.response(some + n) - model.response(some - n)) / (2 * n.sum()) for n in nudges])
    impulses = np.einsum("wdf,dfn->wdn", filters, slopes.reshape(d, per_input, -1))

    base, other = model.response(F), np.random.default_rng(0).permutation(len(F))
    contrast = np.repeat([1, -1], len(some)) / (2 * _NUDGE * len(some))
    gain_std, sensitivity = np.empty((2, d))
    for j in range(d):
        own = slice(j * per_input, (j + 1) * per_input)
        step, shuffled = np.zeros(F.shape[1]), F.copy()
        step[own], shuffled[:, own] = _NUDGE * filters[:, j].sum(0), F[other, own]
        covariance = model.response_covariance(np.vstack([some + step, some - step]))
        gain_std[j] = np.sqrt(max(contrast @ covariance @ contrast, 0.0))
        sensitivity[j] = np.mean((model.response(shuffled) - base) ** 2) / 2 + gain_std[j] ** 2 + 1e-300

    carried = np.square(impulses).mean(2) ** 0.5 + 1e-300
    profile = (carried / carried.sum(0)) @ sensitivity / sensitivity.sum()
    # Taking the inputs as steady before some age leaves out whatever they did before it.
    missed = np.einsum("nwd,wd->nwd", H, impulses.mean(2))[:, ::-1].cumsum(1)[:, ::-1]
    missed -= H * impulses.mean(2)[::-1].cumsum(0)[::-1]
    unfilled = np.maximum.accumulate(np.mean(missed.sum(2) ** 2, axis=0)[::-1])[::-1]
    settled = int(np.argmax(unfilled <= 0.01 * sensitivity.sum()))
    return Effects(
        impulses.mean(2).cumsum(0),
        gain_std,
        sensitivity,
        profile,
        unfilled,
        int(model.edges[settled]),
        regimes,
    )


def steady_gains(model: AutoModel | PaperModel, Z: Floats) -> Floats:
    """The gain of each input with the process at rest at each row of `Z`, shape (n, d)."""
    n, d = Z.shape

    def response(nudge: float) -> Floats:
        H = (Z[:, None] + nudge * np.eye(d)).reshape(n * d, 1, d).repeat(len(model.edges), 1)
        return model.response(model.features(H)).reshape(n, d)

    return (response(_NUDGE) - response(-_NUDGE)) / (2 * _NUDGE)


def dead_time_and_lag(step: Floats, ages: Floats) -> tuple[float, float]:
    """The first-order response that passes through 28% and 63% of `step` at the same ages."""
    peak = step[np.abs(step).argmax()]
    share = np.maximum.accumulate(
        np.r_[0.0, step / (step[-1] if abs(step[-1]) > abs(peak) / 2 else peak or 1.0)]
    )
    early, late = np.interp(
        [1 - np.exp(-1 / 3), 1 - np.exp(-1)], share, np.r_[0.0, 0.0, ages[1:] + ages[1:2] / 2]
    )
    lag = min(1.5 * (late - early), late)
    return float(late - lag), float(lag)
