"""Training the default model: fit three or four views of the plant, and average their kernels."""

from dataclasses import replace

import numpy as np

from softsense.arrays import Flags, Floats
from softsense.clock import Ticks
from softsense.engine.auto.average import average
from softsense.engine.auto.filters import SHARP, SMOOTH, delayed
from softsense.engine.auto.kernel import JITTER
from softsense.engine.auto.model import AutoModel
from softsense.engine.auto.posterior import Results
from softsense.engine.auto.regimes import Proposal, propose
from softsense.engine.auto.scan import scan
from softsense.engine.auto.screening import distrust, flaw
from softsense.engine.auto.search import Search
from softsense.engine.auto.view import Problem, View
from softsense.engine.auto.warp import Warp
from softsense.engine.model import Samples
from softsense.gp.threads import parallel_map
from softsense.progress import Progress
from softsense.settings.sensor import SensorSettings

_REGIME_MARGIN = 10.0
"""The nats by which regimes must beat all the views that do without."""
_IGNORED = 1e6


def learn_auto(
    samples: Samples,
    suspect: Flags,
    everyday: Floats,
    edges: Ticks,
    ages: Floats,
    uncertainty: int,
    settings: SensorSettings,
    progress: Progress,
) -> tuple[AutoModel, dict[int, str]]:
    """The model, and why it rejected any results. The `suspect` ones get no say until it can judge them.

    `everyday` is H at a spread of process rows, since lab samples may all be taken at one time of day.
    """
    sound, repeatability = samples[~suspect], settings.lab_repeatability or 0.0
    zero, unit = 0.0 if settings.log_target else float(sound.y.min()), float(np.ptp(sound.y))
    unit = unit or abs(float(sound.y[0])) or 1.0
    problem = Problem.of(
        sound.H, ages, sound.sampled, (sound.y - zero) / unit, (sound.doubt + repeatability**2) / unit**2
    )
    views, proposal = _views(problem, settings.log_target, progress)
    # Hyperparameters fit their own data too well, the more so with many inputs for each result.
    spread = 1.3 + 2.5 * len(ages) / len(sound.y)
    model = average(views, proposal, edges, np.concatenate([samples.H, everyday]), spread)
    model = replace(model, warp=model.warp.rescaled(unit, zero), repeatability=repeatability)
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
    seen = model.results.u[~suspect]
    reasons = np.array([flaw(y, mean, std, model.warp, seen) for y, mean, std in judged])
    kept = reasons == ""
    model = _conditioned(model, samples[kept], distrust(errors, variances / model.spread)[kept])
    return model, dict(zip(samples.serial[~kept].tolist(), reasons[~kept].tolist(), strict=True))


def _views(
    problem: Problem, log_target: bool | None, progress: Progress
) -> tuple[list[View], Proposal | None]:
    """The view with regimes, if they earn their place, comes last."""
    warp = Warp.log(problem.y) if log_target else Warp.linear(problem.y)
    # Results tied at a limit, such as "not detected", would draw the warp towards an infinite density there.
    tied = max(np.count_nonzero(problem.y == end) for end in (problem.y.min(), problem.y.max()))
    free = log_target is None and tied <= max(2, 0.03 * len(problem.y))
    progress(0.05, "Weighing the tags")
    smooth = Search(problem, None if free else warp, SMOOTH).run(
        lambda share: progress(0.05 + 0.35 * share, "Weighing the tags")
    )
    warp = smooth.warp
    guess, proposal = (
        scan(problem.H, warp.forward(problem.y), problem.apart, problem.ages),
        propose(problem, smooth),
    )
    searches = [Search(problem, warp, SHARP), Search(problem, warp, guess)]
    if proposal:
        searches.append(Search(problem, warp, proposal.guess, proposal.zones))

    def tick(share: float) -> None:
        progress(0.45 + 0.5 * share, "Finding dead times, lags and regimes")

    others = parallel_map(
        lambda search: search.run(tick if search is searches[0] else None), searches, len(problem.y) > 150
    )
    *plain, last = views = [smooth, *others]
    if proposal and last.score < max(view.score for view in plain) + _REGIME_MARGIN:
        return plain, None
    return views, proposal


def _conditioned(model: AutoModel, samples: Samples, doubted: Floats) -> AutoModel:
    u, P = model.warp.forward(samples.y), model.points(model.features(samples.H))
    extra, none = model.extra_noise(samples) + doubted + JITTER, np.zeros(len(u))
    results = Results(samples.serial, samples.sampled, samples.reported, u, P, extra, none, none)
    return replace(model, results=results)
