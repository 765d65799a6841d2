"""Training the default model."""

import numpy as np
from scipy.optimize import minimize

from softsense.clock import Ticks
from softsense.engine.auto.evidence import evidence
from softsense.engine.auto.kernel import Kernel
from softsense.engine.auto.model import AutoModel, Embedding, apply_filters
from softsense.engine.auto.posterior import Results, thin
from softsense.engine.auto.tracker import KEPT_RESULTS
from softsense.engine.auto.warp import Warp
from softsense.engine.model import Flags, Floats, Progress, Samples
from softsense.gp import one_blas_thread
from softsense.settings.sensor import SensorSettings


def memory_for(period: int, span: int, delays: list[int | None]) -> int:
    """How far back the filters reach."""
    usual = min(max(64 * period, min(16 * 3600 * 10**9, 4000 * period)), span // 8)
    return max([usual, *(2 * delay for delay in delays if delay)])


def choose_samples(sampled: Ticks) -> Ticks:
    return thin(sampled, KEPT_RESULTS)


def learn_auto(
    samples: Samples,
    suspect: Flags,
    edges: Ticks,
    delays: list[int | None],
    uncertainty: int,
    settings: SensorSettings,
    progress: Progress,
) -> tuple[AutoModel, dict[int, str]]:
    rejected = dict.fromkeys(samples.serial[suspect].tolist(), "far from the results before and after it")
    s = Samples(*(column[~suspect] for column in vars(samples).values()))
    n, w, d = s.H.shape
    warp = Warp.of(s.y, bool(settings.log_target))
    u = warp.forward(s.y)
    position = np.log2(1 + edges / edges[1])
    knots = np.linspace(0, position[-1], 7)
    bank = (
        np.array([np.interp(position, knots, row) for row in np.eye(7)]).T
        * np.diff(edges, prepend=-edges[1])[:, None]
    )
    filters = np.broadcast_to(bank / (bank.sum(0) + 1e-9), (d, w, 7)).copy()
    F = apply_filters(s.H, filters)
    apart = np.abs(s.sampled[:, None] - s.sampled).astype(float)
    span, f = float(np.ptp(s.sampled)), F.shape[1]
    centre = np.r_[
        np.full(2 * f, -0.5 * np.log(f) - 1), np.log([0.3, 0.02, 0.03, 0.05, 0.03, 2 * span / n, span / 3])
    ]
    width = np.r_[np.full(2 * f, 0.9), np.full(7, 1.5)]

    def build(x: Floats) -> tuple[Embedding, Kernel]:
        values = np.exp(centre + width * x)
        return Embedding(values[:f], values[f : 2 * f], None, np.zeros(0)), Kernel(
            f + 1, *values[2 * f :].tolist()
        )

    def loss(x: Floats) -> tuple[float, Floats]:
        embedding, kernel = build(x)
        P = embedding(F)
        try:
            e = evidence(kernel, P, apart, u, s.doubt / warp.unit**2 + 1e-7)
        except np.linalg.LinAlgError:
            return 1e12, x
        slopes = np.r_[
            (e.by_phi * P[:, : f + 1]).sum(0)[:f], (e.by_Z * P[:, f + 1 : -1]).sum(0), e.by_scalars
        ]
        return x @ x / 2 - e.value, x - width * slopes

    with one_blas_thread():
        x = minimize(
            loss,
            np.zeros(len(centre)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-8, 8)] * len(centre),
            options={"maxiter": 30},
        ).x
    embedding, kernel = build(x)
    results = Results(
        s.serial,
        s.sampled,
        s.reported,
        u,
        embedding(F),
        s.doubt / warp.unit**2 + 1e-7,
        np.zeros(n),
        np.ones(n),
    )
    return AutoModel(edges, filters, None, embedding, kernel, warp, results, 1.5, 0.0), rejected
