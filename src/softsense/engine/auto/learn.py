"""Training the default model: fit two or three views of the plant, and average their kernels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from softsense.clock import Ticks
from softsense.engine.auto.filters import delayed
from softsense.engine.auto.kernel import JITTER, Kernel
from softsense.engine.auto.model import AutoModel, Experts
from softsense.engine.auto.posterior import Results
from softsense.engine.auto.regimes import Proposal, propose
from softsense.engine.auto.scan import scan
from softsense.engine.auto.screening import distrust, flaw
from softsense.engine.auto.view import Problem, Search, View
from softsense.engine.auto.warp import Warp
from softsense.engine.model import Flags, Floats, Progress, Samples
from softsense.settings.sensor import SensorSettings

_TEMPER = 150.0
"""A view so many nats behind gets 1/e of the weight. Scores flatter flexible views, so weigh them gently."""
_LEAST_SHARE = 0.05
_REGIME_MARGIN = 10.0
"""The nats by which regimes must beat both views that do without."""
_IGNORED = 1e6


def learn_auto(
    samples: Samples,
    suspect: Flags,
    edges: Ticks,
    ages: Floats,
    uncertainty: int,
    settings: SensorSettings,
    progress: Progress,
) -> tuple[AutoModel, dict[int, str]]:
    """The model, and why it rejected any results. The `suspect` ones get no say until it can judge them."""
    sound, repeatability = samples[~suspect], settings.lab_repeatability or 0.0
    apart = np.abs(sound.sampled[:, None] - sound.sampled, dtype=float)
    problem = Problem(sound.H, ages, apart, sound.y, sound.doubt + repeatability**2)
    views, proposal = _views(problem, settings.log_target, progress)
    model = _average(views, proposal, samples, edges)
    model = replace(model, repeatability=repeatability)
    doubted = np.full(len(suspect), _IGNORED)
    doubted[~suspect] = max(views, key=lambda view: view.score).distrust
    model = _conditioned(model, samples, doubted)
    if uncertainty:
        model = _conditioned(
            replace(model, earlier=delayed(model.filters, edges, uncertainty)), samples, doubted
        )

    # Judge each result by what all the others say of it.
    R = model.posterior.R
    precision = np.square(R).sum(0)
    errors = model.posterior.w @ R / precision
    variances = np.maximum(1 / precision - doubted, model.kernel.noise) * model.spread
    judged = zip(samples.y, model.results.u - errors, np.sqrt(variances), strict=True)
    reasons = np.array([flaw(y, mean, std, model.warp) for y, mean, std in judged])
    kept = reasons == ""
    model = _conditioned(model, samples[kept], distrust(errors, variances / model.spread)[kept])
    return model, dict(zip(samples.serial[~kept].tolist(), reasons[~kept].tolist(), strict=True))


def _views(
    problem: Problem, log_target: bool | None, progress: Progress
) -> tuple[list[View], Proposal | None]:
    """The view with regimes, if they earn their place, comes last."""

    def stage(start: float, what: str) -> Callable[[float], None]:
        progress(start, what)
        return lambda share: progress(start + 0.28 * share, what)

    warp = Warp.log(problem.y) if log_target else Warp.linear(problem.y)
    free = log_target is None and np.ptp(problem.y) > 1e-6 * np.abs(problem.y).max()
    broad = Search(problem, None if free else warp).run(stage(0.05, "Weighing the tags"))
    tick = stage(0.35, "Finding dead times and lags")
    guess = scan(problem.H, broad.warp.forward(problem.y), problem.apart, problem.ages)
    views = [broad, Search(problem, broad.warp, guess).run(tick)]
    tick = stage(0.65, "Looking for regimes")
    if proposal := propose(problem, broad):
        regional = Search(problem, broad.warp, proposal.guess, proposal.weights).run(tick)
        if regional.score > max(view.score for view in views) + _REGIME_MARGIN:
            return [*views, regional], proposal
    return views, None


def _average(views: list[View], proposal: Proposal | None, samples: Samples, edges: Ticks) -> AutoModel:
    """One model whose kernel is the weighted mean of the views' kernels. It holds no results yet."""
    shares = np.exp((np.array([view.score for view in views]) - max(view.score for view in views)) / _TEMPER)
    views = [view for view, share in zip(views, shares, strict=True) if share > _LEAST_SHARE]
    shares = shares[shares > _LEAST_SHARE] / shares[shares > _LEAST_SHARE].sum()
    groups = [view.filters for view in views] + ([proposal.filters] if proposal else [])
    filters = np.concatenate(groups, axis=2)
    d, _, f = filters.shape
    places = np.split(
        np.arange(d * f).reshape(d, f), np.cumsum([group.shape[2] for group in groups])[:-1], axis=1
    )
    used = np.concatenate([place.ravel() for place in places[: len(views)]] * 2)
    linear = [view.weights[0].ravel() * np.sqrt(share) for view, share in zip(views, shares, strict=True)]
    scales = np.concatenate([*linear, *(view.weights[1].ravel() for view in views)])

    experts, own = None, 0
    if proposal:
        metric = np.zeros((d * f, proposal.gate.metric.shape[1]))
        metric[places[-1][:, 0]] = proposal.gate.metric
        root, own = float(np.sqrt(shares[-1])), proposal.weights.shape[1] * (d + 1)
        experts = Experts(
            replace(proposal.gate, metric=metric),
            places[-2][:, 0],
            proposal.centres,
            root * views[-1].weights[2, :, 0],
            root,
        )

    kernels = [view.kernel for view in views]
    ends = np.cumsum([own + len(used) // 2, *map(len, linear)])
    kernel = Kernel(
        tuple(ends.tolist()),
        shares * [one.curved[0] for one in kernels],
        shares * [one.wander[0] for one in kernels],
        *(shares @ [[one.fast, one.slow, one.noise] for one in kernels]).tolist(),
        *np.exp(shares @ np.log([[one.fast_time, one.slow_time] for one in kernels])).tolist(),
    )
    # Hyperparameters fit their own data too well, the more so with many inputs for each result.
    spread = 1.3 + 2.5 * d / len(samples.y)
    nothing = Results(*(np.zeros(0, np.int64),) * 3, *(np.zeros(0),) * 5)
    return AutoModel(edges, filters, None, used, scales, experts, kernel, views[0].warp, nothing, spread, 0.0)


def _conditioned(model: AutoModel, samples: Samples, doubted: Floats) -> AutoModel:
    u, P, none = (
        model.warp.forward(samples.y),
        model.points(model.features(samples.H)),
        np.zeros(len(doubted)),
    )
    extra = model.extra_noise(samples) + doubted + JITTER
    return replace(
        model, results=Results(samples.serial, samples.sampled, samples.reported, u, P, extra, none, none)
    )
