"""Training: fix the cleaning rules, look up the process at each lab result, and fit the chosen model."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from softsense import gp
from softsense.clock import NEVER, Clock, Ticks
from softsense.engine.auto.learn import choose_samples, learn_auto, memory_for
from softsense.engine.auto.model import AutoModel
from softsense.engine.core import BLOCK
from softsense.engine.effects import measure_effects
from softsense.engine.fitted import Fitted, LeftOut, Timing
from softsense.engine.guard import Guard
from softsense.engine.history import History, window_edges
from softsense.engine.intake import Columns, Intake, Recipe, digest
from softsense.engine.labs import Trained
from softsense.engine.model import Flags, Floats, Progress, Samples
from softsense.engine.paper import Known, PaperModel
from softsense.engine.rules import Rules, learn_rules
from softsense.engine.status import Envelope
from softsense.errors import DataError
from softsense.names import fold
from softsense.settings.sensor import SensorSettings

LEAST_RESULTS = 8
_TWO_WEEKS = 14 * 86400 * 10**9


@dataclass(frozen=True)
class TrainingData:
    """The rows and the standing lab results, in order of sampling, that training may see."""

    t: Ticks
    readings: Floats
    columns: Columns
    sentinels: dict[str, tuple[float, ...]]
    known: Known
    sample_ids: dict[str, int]


def train(
    settings: SensorSettings, clock: Clock, recipe: Recipe, data: TrainingData, progress: Progress
) -> Fitted:
    t, known = data.t, data.known
    progress(0.0, "Cleaning the tags")
    timing = _timing(settings, clock, data)
    rules = _rules(settings, recipe, timing, data)
    auto = settings.method == "auto"
    stated = {
        fold(name): clock.span(tag.delay, f"The delay of {name}")
        for name, tag in settings.tags.items()
        if tag.delay is not None
    }
    delays = [stated.get(fold(name)) for name in recipe.inputs]
    edges = window_edges(timing.period, memory_for(timing.period, int(t[-1] - t[0]), delays) if auto else 0)

    intake, history = (
        Intake(Guard.new(len(recipe.channels))),
        History.new(timing.period, len(recipe.inputs) + 1),
    )
    for start in range(0, len(t), 16 * BLOCK):
        part = slice(start, start + 16 * BLOCK)
        columns = {name: column[part] for name, column in data.columns.items()}
        rows = intake.take(recipe, rules, timing.gap, t[part], data.readings[part], columns)
        # Sensitivities are not known yet, so the last column holds the inputs' mean doubt.
        doubt = np.zeros(len(rows.Z)) if rows.doubt is None else rows.doubt.mean(1)
        history.append(
            t[part], np.column_stack([rows.Z, doubt]), rows.usable, rows.restart, int(t[-1] - t[0])
        )

    reasons = {
        int(i): "no process data at its sampling time, or the unit was down"
        for i in np.flatnonzero(~history.covers(known.sampled, timing.gap))
    }
    reasons |= {i: flaw for i, y in enumerate(known.y.tolist()) if (flaw := settings.impossible(y))}
    usable = np.setdiff1d(known.serial, list(reasons))
    _need(len(usable), len(known.y), reasons)
    wild = usable[_isolated(known.y[usable])]

    def samples(chosen: Ticks) -> Samples:
        chosen = chosen[np.argsort(known.reported[chosen], kind="stable")]
        H = history.windows(known.sampled[chosen], edges)[0]
        doubt = H[:, 0, -1] * np.var(known.y[np.setdiff1d(usable, wild)])
        return Samples(
            chosen, known.sampled[chosen], known.reported[chosen], known.y[chosen], H[:, :, :-1], doubt
        )

    model: AutoModel | PaperModel
    if auto:
        used = samples(usable[choose_samples(known.sampled[usable])])
        uncertainty = clock.span(settings.lab_time_uncertainty or 0, "lab_time_uncertainty")
        model, rejected = learn_auto(
            used, np.isin(used.serial, wild), edges, delays, uncertainty, settings, progress
        )
    else:
        progress(0.1, "Training the experts")
        rejected = dict.fromkeys(wild.tolist(), "far from the results before and after it")
        sound = np.setdiff1d(
            known.serial, [*rejected, *(i for i in reasons if settings.impossible(known.y[i]))]
        )
        feedback = _feedback(settings)
        earlier = known[sound]
        lookup = replace(earlier, reported=earlier.sampled) if feedback == "estimate" else earlier
        previous = lookup.newest(known.sampled) if feedback else np.zeros(len(known.y))
        rejected |= {int(i): "no earlier result was known" for i in usable[np.isnan(previous[usable])]}
        usable = np.setdiff1d(usable, list(rejected))
        _need(len(usable), len(known.y), reasons | rejected)
        spread = np.linspace(0, len(usable) - 1, min(len(usable), settings.paper.max_results)).round()
        used = samples(usable[spread.astype(int)])
        X = np.column_stack([used.H[:, 0], previous[used.serial]]) if feedback else used.H[:, 0]
        model = PaperModel(_mixture(settings, X, used.y), feedback, timing.lab_interval, earlier)
    reasons |= rejected

    progress(0.95, "Measuring gains")
    accepted = ~np.isin(used.serial, list(reasons))
    effects = measure_effects(model, used.H[accepted], used.y[accepted])
    Z = history.Z[: history.size][history.usable[: history.size], :-1]
    matters = effects.importance >= min(0.01, effects.importance.max())
    envelope = Envelope.around(Z[:: max(1, len(Z) // 50_000)], rules, recipe.chosen, matters)
    tail = history.since(int(t[-1]) - timing.overdue - int(edges[-1]))
    tail.Z[:, -1] = tail.integral[:, -1] = 0.0
    until = int(max(t[-1], known.reported[known.reported < NEVER].max(initial=t[-1])))
    out = np.array(sorted(reasons), np.int64)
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
        trained=Trained(known.sampled, known.y, data.sample_ids, until),
        left_out=LeftOut(known.sampled[out], known.y[out], tuple(reasons[i] for i in out)),
        first_row=int(t[0]),
        n_rows=len(t),
        intake=intake,
        tail=tail,
        marks=digest(data.readings, rules) if clock.row else np.zeros(0),
    )


def row_timing(t: Ticks) -> tuple[int, int]:
    """The usual time between rows, and the longest silence that is not a shutdown."""
    period, long = np.quantile(np.diff(t), [0.5, 0.95], method="lower")
    return int(period), int(max(10 * period, 5 * min(long, 100 * period)))


def _timing(settings: SensorSettings, clock: Clock, data: TrainingData) -> Timing:
    known = data.known
    _need(len(np.unique(known.sampled)), len(known.y), {})
    period, gap = row_timing(data.t)
    interval, long = np.quantile(np.diff(np.unique(known.sampled)), [0.5, 0.95], method="lower")
    delay = np.quantile(known.reported - known.sampled, 0.9, method="lower")
    overdue = int(max(3 * interval, long + interval) + delay)
    horizon = max(min(_TWO_WEEKS, 50_000 * period), 3 * overdue)
    if settings.lab_horizon is not None:
        horizon = clock.span(settings.lab_horizon, "lab_horizon")
    return Timing(period, gap, int(interval), overdue, horizon)


def _rules(settings: SensorSettings, recipe: Recipe, timing: Timing, data: TrainingData) -> Rules:
    X, down = recipe.apply(data.t, data.readings, data.columns)
    stated = {fold(name): tag.range for name, tag in settings.tags.items()}
    ranges = {j: limits for j, name in enumerate(recipe.channels) if (limits := stated.get(fold(name)))}
    sentinels = [data.sentinels.get(name, ()) for name in recipe.channels]
    return learn_rules(data.t[~down], X[~down], timing.period, timing.gap, ranges, sentinels)


def _isolated(y: Floats) -> Flags:
    """Results far from their neighbours in time, by the measure of how far results usually are."""
    off = np.abs(y - median_filter(y, 5, mode="mirror"))
    usual = max(np.quantile(off, 0.85), np.subtract(*np.quantile(y, [0.75, 0.25])))
    return np.asarray(off > 5 * usual) & (usual > 0)


def _feedback(settings: SensorSettings) -> str | None:
    stated = settings.paper.autoregressive
    return settings.paper.feedback if (settings.method == "paper" if stated is None else stated) else None


def _mixture(settings: SensorSettings, X: Floats, y: Floats) -> gp.Mixture:
    paper, vote = settings.paper, settings.method == "knn"
    m = 1 if settings.method == "single" else paper.n_clusters
    return gp.choose_paper(X, y, m, paper.radius_factor, paper.n_neighbors if vote else None, vote)


def _need(usable: int, results: int, reasons: dict[int, str]) -> None:
    if usable < LEAST_RESULTS:
        causes = list(reasons.values())
        cause = f" Most were left out for this reason: {max(causes, key=causes.count)}." if causes else ""
        raise DataError(
            f"Training needs at least {LEAST_RESULTS} lab results at different times, but only {usable} of the "
            f"{results} in the training period can be used.{cause} Give more data, or a later --until."
        )
