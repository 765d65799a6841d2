"""Training: fix the cleaning rules, look up the process at each lab result, and fit the chosen model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from softsense import gp
from softsense.clock import Clock, Ticks
from softsense.engine.auto.learn import learn_auto
from softsense.engine.auto.model import AutoModel
from softsense.engine.auto.posterior import thin
from softsense.engine.auto.tracker import KEPT_RESULTS
from softsense.engine.core import BLOCK, NO_PROCESS
from softsense.engine.effects import measure_effects
from softsense.engine.fitted import Fitted, LeftOut
from softsense.engine.guard import Guard
from softsense.engine.history import History
from softsense.engine.intake import Columns, Intake, Recipe, digest
from softsense.engine.labs import Trained
from softsense.engine.model import Flags, Floats, Progress, Samples
from softsense.engine.paper import Known, PaperModel
from softsense.engine.rules import Rules, learn_rules
from softsense.engine.status import Envelope
from softsense.engine.timing import Timing, filter_ages
from softsense.errors import DataError
from softsense.settings.sensor import SensorSettings

LEAST_RESULTS = 8


@dataclass(frozen=True)
class TrainingData:
    """The rows and the standing lab results, in order of sampling, that training may see."""

    t: Ticks
    readings: Floats
    columns: Columns
    sentinels: dict[str, tuple[float, ...]]
    known: Known
    sample_ids: dict[str, int]


class _Pool:
    """The training results that are still in the running, and why the others are not."""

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


def train(
    settings: SensorSettings, clock: Clock, recipe: Recipe, data: TrainingData, progress: Progress
) -> Fitted:
    t, known = data.t, data.known
    progress(0.0, "Cleaning the tags")
    timing = Timing.of(
        t, known, None if settings.lab_horizon is None else clock.span(settings.lab_horizon, "lab_horizon")
    )
    rules = _rules(settings, recipe, timing, data)
    intake, history = _clean(recipe, rules, timing, data)
    pool = _Pool(known, history)
    pool.drop({i: flaw for i, y in enumerate(known.y.tolist()) if (flaw := settings.impossible(y))})
    possible = pool.usable
    pool.drop(dict.fromkeys(np.flatnonzero(~history.covers(known.sampled, timing.gap)).tolist(), NO_PROCESS))
    pool.require_enough()

    usable_rows = np.flatnonzero(history.usable[: history.size])
    model: AutoModel | PaperModel
    with gp.one_blas_thread():
        if settings.method == "auto":
            stated = settings.delays(recipe.inputs)
            delays = [clock.span(stated.get(name, 0), f"The delay of {name}") for name in recipe.inputs]
            edges, ages = filter_ages(timing.period, int(t[-1] - t[0]), delays)
            used = pool.samples(pool.usable[thin(known.sampled[pool.usable], KEPT_RESULTS)], edges)
            uncertainty = clock.span(settings.lab_time_uncertainty or 0, "lab_time_uncertainty")
            rows = np.random.default_rng(0).choice(usable_rows, min(len(usable_rows), 500), replace=False)
            everyday = history.windows(history.t[rows], edges)[0][:, :, :-1]
            suspect = np.isin(used.serial, pool.isolated())
            model, rejected = learn_auto(
                used, suspect, everyday, edges, ages, uncertainty, settings, progress
            )
            pool.drop(rejected)
        else:
            progress(0.1, "Training the experts")
            model, used = _learn_paper(settings, pool, possible, timing.lab_interval)
        progress(0.95, "Measuring gains")
        used = used[np.isin(used.serial, pool.usable)]
        effects = measure_effects(model, used.H, used.y)

    Z = history.Z[usable_rows[:: max(1, len(usable_rows) // 50_000)], :-1]
    envelope = Envelope.around(
        Z, rules, recipe.chosen, effects.importance >= min(0.01, effects.importance.max())
    )
    tail = history.since(int(t[-1]) - timing.overdue - int(model.edges[-1]))
    tail.Z[:, -1] = tail.integral[:, -1] = 0.0
    out = np.array(sorted(pool.reasons), np.int64)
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
        left_out=LeftOut(known.sampled[out], known.y[out], tuple(pool.reasons[i] for i in out)),
        first_row=int(t[0]),
        last_row=int(t[-1]),
        n_rows=len(t),
        intake=intake,
        tail=tail,
        marks=digest(data.readings, rules) if clock.row else np.zeros(0),
    )


def _rules(settings: SensorSettings, recipe: Recipe, timing: Timing, data: TrainingData) -> Rules:
    X, down = recipe.apply(data.t, data.readings, data.columns)
    ranges = [settings.tag(name).range or (None, None) for name in recipe.channels]
    sentinels = [data.sentinels.get(name, ()) for name in recipe.channels]
    rules = learn_rules(data.t[~down], X[~down], timing.period, timing.gap, ranges, sentinels)
    rules.jump[len(recipe.tags) :] = np.inf  # a derived input spikes only through its tags
    return rules


def _clean(recipe: Recipe, rules: Rules, timing: Timing, data: TrainingData) -> tuple[Intake, History]:
    """Pass the training rows through the same intake as later rows will."""
    t = data.t
    intake, history = (
        Intake(Guard.new(len(recipe.channels))),
        History.new(timing.period, len(recipe.inputs) + 1),
    )
    for start in range(0, len(t), 4 * BLOCK):
        part = slice(start, start + 4 * BLOCK)
        columns = {name: column[part] for name, column in data.columns.items()}
        rows = intake.take(recipe, rules, timing.gap, t[part], data.readings[part], columns)
        # Sensitivities are not known yet, so the last column holds the inputs' mean doubt.
        doubt = np.zeros(len(rows.Z)) if rows.doubt is None else rows.doubt.mean(1)
        history.append(
            t[part], np.column_stack([rows.Z, doubt]), rows.usable, rows.restart, int(t[-1] - t[0])
        )
    return intake, history


def _learn_paper(
    settings: SensorSettings, pool: _Pool, possible: Ticks, interval: int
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


def _isolated(y: Floats) -> Flags:
    """Results far from their neighbours in time, by the measure of how far results usually are."""
    off = np.abs(y - median_filter(y, 5, mode="mirror"))
    usual = max(np.quantile(off, 0.85), np.subtract(*np.quantile(y, [0.75, 0.25])))
    return np.asarray((off > 5 * usual) & (usual > 0))
