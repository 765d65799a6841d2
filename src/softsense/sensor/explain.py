"""What a sensor learned, as tables in engineering units."""

from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import SECOND
from softsense.engine.auto.warp import Warp
from softsense.engine.effects import dead_time_and_lag, steady_gains
from softsense.engine.fitted import Fitted


def step_responses(fitted: Fitted) -> pd.DataFrame:
    steps = fitted.effects.steps / fitted.rules.scale[fitted.recipe.chosen]
    return pd.DataFrame(
        steps, pd.Index(fitted.model.edges / SECOND, name="elapsed"), list(fitted.recipe.inputs)
    )


def gains(fitted: Fitted) -> pd.DataFrame:
    responses, effects = step_responses(fitted), fitted.effects
    signs = [fitted.settings.tag(name).sign for name in responses]
    timing = [dead_time_and_lag(responses[name].to_numpy(), responses.index.to_numpy()) for name in responses]
    table = pd.DataFrame(
        {
            "importance": effects.importance,
            "gain": responses.iloc[-1].to_numpy(),
            "gain_std": effects.gain_std / fitted.rules.scale[fitted.recipe.chosen],
            "dead_time": [dead_time for dead_time, _ in timing],
            "lag": [lag for _, lag in timing],
            "expected_sign": pd.array(signs, object),
        },
        pd.Index(responses.columns, name="input"),
    )
    for name, delay in fitted.settings.delays(fitted.recipe.inputs).items():
        stated = fitted.clock.span(delay) / SECOND
        table.loc[name, "lag"] = max(0.0, table["dead_time"][name] + table["lag"][name] - stated)
        table.loc[name, "dead_time"] = stated
    expected = np.array([{"+": 1, "-": -1, None: 0}[sign] for sign in signs])
    table["contradicts"] = expected * table["gain"] < -2 * table["gain_std"]
    return table.sort_values("importance", ascending=False, kind="stable")


def regimes(fitted: Fitted) -> pd.DataFrame:
    found, chosen, names = fitted.effects.regimes, fitted.recipe.chosen, np.array(fitted.recipe.inputs)
    table = pd.DataFrame(
        found.centres * fitted.rules.scale[chosen] + fitted.rules.centre[chosen], columns=names
    )
    table.insert(0, "target", found.targets, allow_duplicates=True)
    table.insert(0, "share", found.shares, allow_duplicates=True)
    telling = []
    for contrast in found.contrasts:
        best = np.argsort(-np.abs(contrast))[:3]
        best = best[np.abs(contrast[best]) > np.abs(contrast).max() / 2]
        telling.append(", ".join(f"{'high' if contrast[j] > 0 else 'low'} {names[j]}" for j in best))
    return table.assign(set_apart_by=telling).set_axis(pd.RangeIndex(1, len(table) + 1, name="regime"))


def regime_gains(fitted: Fitted) -> pd.DataFrame:
    gains = (
        steady_gains(fitted.model, fitted.effects.regimes.centres) / fitted.rules.scale[fitted.recipe.chosen]
    )
    numbers = pd.RangeIndex(1, len(gains) + 1, name="regime")
    return pd.DataFrame(gains.T, pd.Index(fitted.recipe.inputs, name="input"), numbers)


def left_out(fitted: Fitted) -> pd.DataFrame:
    out = fitted.left_out
    return pd.DataFrame(
        {"sampled_at": fitted.clock.times(out.sampled), "value": out.y, "reason": list(out.reasons)}
    )


def summary(fitted: Fitted) -> dict[str, Any]:
    clock, timing, model = fitted.clock, fitted.timing, fitted.model
    facts: dict[str, Any] = {
        "target": fitted.settings.target,
        "method": fitted.settings.method,
        "inputs": list(fitted.recipe.inputs),
        "trained_from": str(clock.time(fitted.first_row)),
        "trained_until": str(clock.time(fitted.trained.until)),
        "rows": fitted.n_rows,
        "results": len(fitted.trained.y) - len(fitted.left_out.y),
        "left_out": len(fitted.left_out.y),
        "row_period": clock.spell(timing.period),
        "lab_interval": clock.spell(timing.lab_interval),
        "lab_overdue_after": clock.spell(timing.overdue),
        "lab_horizon": clock.spell(timing.horizon),
        "regimes": len(fitted.effects.regimes.shares),
    }
    if model.kind == "auto":
        return facts | {
            "target_scale": _scale(model.warp, fitted.settings.target),
            "lab_noise": float(
                np.hypot(
                    np.sqrt(model.kernel.noise) * model.warp.slope(np.array(np.median(fitted.trained.y))),
                    model.repeatability,
                )
            ),
            "memory": clock.spell(model.edges[-1]),
        }
    mixture = model.mixture
    gate = (
        {"n_neighbors": mixture.n_neighbors}
        if mixture.n_neighbors
        else {"radius_factor": mixture.radius_factor}
    )
    return facts | {"feedback": model.feedback or "none", "mmd": mixture.mmd, **gate}


def _scale(warp: Warp, target: str) -> str:
    if warp.high < 3 * warp.low:
        return "linear" if warp.low == warp.high else "nearly linear"
    if warp.side < 0:
        return f"log({-warp.origin:.4g} - {target})"
    return (
        f"log({target} {'-' if warp.origin > 0 else '+'} {abs(warp.origin):.4g})"
        if warp.origin
        else f"log({target})"
    )


def model_notes(fitted: Fitted) -> list[str]:
    model, usable = fitted.model, len(fitted.trained.y) - len(fitted.left_out.y)
    if model.kind == "auto":
        kept = f"The model rests on {len(model.results):,} of the {usable:,} results"
        return [f"{kept}: the newest, and a spread of older ones."] * (len(model.results) < usable)
    notes = list(model.mixture.notes)
    if model.feedback:
        source = (
            "the newest lab result known"
            if model.feedback == "measured"
            else "the sensor's own earlier estimate"
        )
        notes.append(f"y(t-1) is {source}. Gains are those with y(t-1) held still.")
    if len(model.mixture.labels) < usable:
        notes.append(
            f"The training results were thinned evenly to {len(model.mixture.labels):,} (paper.max_results)."
        )
    return notes
