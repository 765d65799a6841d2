"""Training: fix the cleaning rules, look up the process at each lab result, and fit the chosen model."""

from dataclasses import dataclass, replace

import numpy as np

from softsense import gp
from softsense.arrays import Floats
from softsense.clock import Clock, Ticks
from softsense.engine.auto.learn import learn_auto
from softsense.engine.auto.model import AutoModel
from softsense.engine.auto.posterior import thin
from softsense.engine.auto.tracker import KEPT_RESULTS
from softsense.engine.desk import NO_PROCESS
from softsense.engine.effects import measure_effects
from softsense.engine.fitted import Fitted
from softsense.engine.guard import Guard
from softsense.engine.history import History
from softsense.engine.intake import Intake
from softsense.engine.labs import Trained
from softsense.engine.model import Known, Samples
from softsense.engine.paper import PaperModel
from softsense.engine.pool import Pool
from softsense.engine.recipe import Readings, Recipe
from softsense.engine.rules import Rules, learn_rules
from softsense.engine.status import Envelope
from softsense.engine.timing import Timing, filter_ages
from softsense.progress import Progress
from softsense.settings.sensor import SensorSettings


@dataclass(frozen=True)
class TrainingData:
    """The rows and the standing lab results, in order of sampling, that training may see."""

    readings: Readings
    sentinels: dict[str, tuple[float, ...]]
    known: Known
    sample_ids: dict[str, int]


def train(
    settings: SensorSettings, clock: Clock, recipe: Recipe, data: TrainingData, progress: Progress
) -> Fitted:
    t, known = data.readings.t, data.known
    progress(0.0, "Cleaning the tags")
    timing = Timing.of(
        t, known, None if settings.lab_horizon is None else clock.span(settings.lab_horizon, "lab_horizon")
    )
    rules = _rules(settings, recipe, timing, data)
    intake, history = _clean(recipe, rules, timing, data.readings)
    pool = Pool(known, history)
    pool.drop({i: flaw for i, y in enumerate(known.y.tolist()) if (flaw := settings.impossible(y))})
    possible = pool.usable
    pool.drop(dict.fromkeys(np.flatnonzero(~history.covers(known.sampled, timing.gap)).tolist(), NO_PROCESS))
    pool.require_enough()

    model: AutoModel | PaperModel
    with gp.one_blas_thread():
        if settings.method == "auto":
            delays = settings.delays(recipe.inputs)
            ticks = [clock.span(delays.get(name, 0), f"The delay of {name}") for name in recipe.inputs]
            windows = filter_ages(timing.period, int(t[-1] - t[0]), ticks)
            model, used = _learn_auto(settings, clock, pool, history, windows, progress)
        else:
            progress(0.1, "Training the experts")
            model, used = _learn_paper(settings, pool, possible, timing.lab_interval)
        progress(0.95, "Measuring gains")
        used = used[np.isin(used.serial, pool.usable)]
        effects = measure_effects(model, used.H, used.y)

    rows = history.usable_rows()
    Z = history.Z[rows[:: max(1, len(rows) // 50_000)], :-1]
    envelope = Envelope.around(
        Z, rules, recipe.chosen, effects.importance >= min(0.01, effects.importance.max())
    )
    tail = history.since(int(t[-1]) - timing.overdue - int(model.edges[-1]))
    tail.Z[:, -1] = tail.integral[:, -1] = 0.0
    progress(1.0, "Trained")
    return Fitted(
        settings,
        clock,
        timing,
        recipe,
        rules,
        model,
        effects,
        envelope,
        trained=Trained(known.sampled, known.y, data.sample_ids, int(max(t[-1], known.reported.max()))),
        left_out=pool.left_out(),
        first_row=int(t[0]),
        last_row=int(t[-1]),
        n_rows=len(t),
        intake=intake,
        tail=tail,
        marks=rules.digest(data.readings.values) if clock.row else np.zeros(0),
        uneven=t if clock.row and np.ptp(np.diff(t)) else None,
    )


def _rules(settings: SensorSettings, recipe: Recipe, timing: Timing, data: TrainingData) -> Rules:
    X, down = recipe.apply(data.readings)
    ranges = [settings.tag(name).range or (None, None) for name in recipe.channels]
    sentinels = [data.sentinels.get(name, ()) for name in recipe.channels]
    rules = learn_rules(data.readings.t[~down], X[~down], timing.period, timing.gap, ranges, sentinels)
    rules.jump[len(recipe.tags) :] = np.inf  # a derived input spikes only through its tags
    return rules


def _clean(recipe: Recipe, rules: Rules, timing: Timing, readings: Readings) -> tuple[Intake, History]:
    """Pass the training rows through the same intake as later rows will."""
    d, span = len(recipe.inputs), int(readings.t[-1] - readings.t[0])
    intake, history = Intake(Guard.new(len(recipe.channels))), History.new(timing.period, d + 1)
    for _, block in readings.blocks():
        rows = intake.take(recipe, rules, timing.gap, block)
        # Sensitivities are not known yet, so each input takes an equal share of the target's variance.
        history.append(rows.t, rows.with_doubt(np.full(d, 1 / d)), rows.usable, rows.restart, span)
    return intake, history


def _learn_auto(
    settings: SensorSettings,
    clock: Clock,
    pool: Pool,
    history: History,
    windows: tuple[Ticks, Floats],
    progress: Progress,
) -> tuple[AutoModel, Samples]:
    (edges, ages), rows = windows, history.usable_rows()
    used = pool.samples(pool.usable[thin(pool.known.sampled[pool.usable], KEPT_RESULTS)], edges)
    some = np.random.default_rng(0).choice(rows, min(len(rows), 500), replace=False)
    everyday = history.windows(history.t[some], edges)[0][:, :, :-1]
    suspect = np.isin(used.serial, pool.isolated())
    uncertainty = clock.span(settings.lab_time_uncertainty or 0, "lab_time_uncertainty")
    model, rejected = learn_auto(used, suspect, everyday, edges, ages, uncertainty, settings, progress)
    pool.drop(rejected)
    return model, used


def _learn_paper(
    settings: SensorSettings, pool: Pool, possible: Ticks, interval: int
) -> tuple[PaperModel, Samples]:
    paper, abnormal = settings.paper, pool.isolated()
    pool.drop(dict.fromkeys(abnormal.tolist(), "far from the results before and after it"))
    earlier = pool.known[np.setdiff1d(possible, abnormal)]
    autoregressive = settings.method == "paper" if paper.autoregressive is None else paper.autoregressive
    lookup = replace(earlier, reported=earlier.sampled) if paper.feedback == "estimate" else earlier
    previous = lookup.newest(pool.known.sampled)
    if autoregressive:
        pool.drop(dict.fromkeys(np.flatnonzero(np.isnan(previous)).tolist(), "no earlier result was known"))
    pool.require_enough()
    spread = np.linspace(0, len(pool.usable) - 1, min(len(pool.usable), paper.max_results)).round()
    used = pool.samples(pool.usable[spread.astype(int)], PaperModel.edges)
    X = np.column_stack([used.H[:, 0], previous[used.serial]]) if autoregressive else used.H[:, 0]
    m, vote = 1 if settings.method == "single" else paper.n_clusters, settings.method == "knn"
    mixture = gp.choose_paper(X, used.y, m, paper.radius_factor, paper.n_neighbors if vote else None, vote)
    return PaperModel(mixture, paper.feedback if autoregressive else None, interval, earlier), used
