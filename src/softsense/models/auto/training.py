"""Training the default model: fit three or four submodels, average their kernels, and screen the results."""

from dataclasses import replace

import numpy as np

from softsense.arrays import Floats
from softsense.gp.threads import parallel_map
from softsense.models.auto import tuning
from softsense.models.auto.average import average
from softsense.models.auto.filters import SHARP, SMOOTH, choose_windows, delayed
from softsense.models.auto.kernel import JITTER
from softsense.models.auto.model import AutoModel
from softsense.models.auto.posterior import thin
from softsense.models.auto.regimes import RegimeProposal, propose_regimes
from softsense.models.auto.response_scan import scan_responses
from softsense.models.auto.screening import outlier_noise, reason_to_reject
from softsense.models.auto.search import HyperparameterSearch
from softsense.models.auto.submodel import SearchData, Submodel
from softsense.models.auto.warp import Warp
from softsense.models.protocol import Observations, TrainingSet
from softsense.progress import Progress, silent, stage
from softsense.settings.sensor import SensorSettings

_IGNORED = 1e6
"""A noise variance so large that the result has no effect."""


def train(data: TrainingSet, settings: SensorSettings, progress: Progress) -> tuple[AutoModel, Observations]:
    edges, ages = choose_windows(data.period, data.span, data.dead_times)
    kept = thin(data.results.sampled_at[data.usable], tuning.KEPT_RESULTS)
    used = data.observations(data.usable[kept], edges)

    # Isolated results take no part in the search. The trained model judges them afterwards.
    isolated = np.isin(used.serial, data.isolated())
    searched, repeatability = used[~isolated], settings.lab_repeatability or 0.0
    zero = 0.0 if settings.log_target else float(searched.value.min())
    unit = float(np.ptp(searched.value)) or abs(float(searched.value[0])) or 1.0
    y, known_variance = (searched.value - zero) / unit, (searched.input_variance + repeatability**2) / unit**2
    search_data = SearchData.of(searched.H, ages, searched.sampled_at, y, known_variance)
    submodels, regimes = fit_submodels(search_data, settings.log_target, progress)

    H = np.concatenate([used.H, data.typical_rows(tuning.TYPICAL_ROWS, edges)])
    inflation = tuning.INFLATION + tuning.INFLATION_PER_INPUT * len(ages) / len(searched)
    model = average(submodels, regimes, edges, H, inflation)
    model = replace(model, warp=model.warp.rescaled(unit, zero), repeatability=repeatability)
    added_noise = np.full(len(used), _IGNORED)
    added_noise[~isolated] = max(submodels, key=lambda submodel: submodel.score).outlier_noise
    model = _conditioned(model, used, added_noise)
    if data.time_uncertainty:
        model = replace(model, earlier_filters=delayed(model.filters, edges, data.time_uncertainty))
        model = _conditioned(model, used, added_noise)

    errors, variances = _leave_one_out(model, added_noise)
    expected = zip(used.value, model.results.u - errors, np.sqrt(variances), strict=True)
    seen = model.results.u[~isolated]
    reasons = np.array([reason_to_reject(y, mean, std, model.warp, seen) for y, mean, std in expected])
    accepted = reasons == ""
    data.leave_out(dict(zip(used.serial[~accepted].tolist(), reasons[~accepted].tolist(), strict=True)))
    added_noise = outlier_noise(errors, variances / model.inflation)
    return _conditioned(model, used[accepted], added_noise[accepted]), used


def fit_submodels(
    data: SearchData, log_target: bool | None, progress: Progress
) -> tuple[list[Submodel], RegimeProposal | None]:
    """A smooth bank, a sharp bank and learned responses. Any submodel with regimes comes last."""
    weighing = stage(progress, 0.05, 0.4, "Weighing the tags")
    weighing(0, "")
    smooth = HyperparameterSearch(data, _fixed_warp(data.y, log_target), SMOOTH).run(weighing)

    warp = smooth.warp
    guess = scan_responses(data.H, warp.forward(data.y), data.time_apart, data.ages)
    searches = [HyperparameterSearch(data, warp, SHARP), HyperparameterSearch(data, warp, guess)]
    if regimes := propose_regimes(data, smooth):
        searches.append(HyperparameterSearch(data, warp, regimes.guess, regimes.membership))
    finding = stage(progress, 0.45, 0.95, "Finding dead times, lags and regimes")
    others = parallel_map(
        lambda search: search.run(finding if search is searches[0] else silent),
        searches,
        threaded=len(data.y) > tuning.THREADED_RESULTS,
    )
    *earlier, last = submodels = [smooth, *others]
    if regimes and last.score < max(submodel.score for submodel in earlier) + tuning.REGIME_MARGIN:
        return earlier, None
    return submodels, regimes


def _fixed_warp(y: Floats, log_target: bool | None) -> Warp | None:
    """The warp that the settings or the results call for, or None if it is to be learned."""
    if log_target:
        return Warp.log(y)
    n_tied = max(np.count_nonzero(y == end) for end in (y.min(), y.max()))
    return None if log_target is None and n_tied <= max(2, tuning.TIED_SHARE * len(y)) else Warp.linear(y)


def _conditioned(model: AutoModel, observations: Observations, added_noise: Floats) -> AutoModel:
    return replace(model, results=model.result_points(observations, added_noise + JITTER))


def _leave_one_out(model: AutoModel, added_noise: Floats) -> tuple[Floats, Floats]:
    """The error of each result as all the others predict it, and the variance expected of that error.

    They are alpha_i / P_ii and 1 / P_ii, where P = K^-1 = R' R.
    """
    R = model.posterior.R
    precision = np.square(R).sum(0)
    variances = np.maximum(1 / precision - added_noise, model.kernel.noise_variance) * model.inflation
    return model.posterior.w @ R / precision, variances
