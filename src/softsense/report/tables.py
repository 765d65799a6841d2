"""The page's tables about the sensor and its data, as text."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from platform import python_version
from typing import Any

import pandas as pd

from softsense.names import with_unit
from softsense.plantdata import Export
from softsense.report.learned import telling_inputs
from softsense.scoring import Backtest
from softsense.wording import count, fact, moment, number, percent

_REGIME_INPUTS = 4
_SHOWN_ELSEWHERE = {"target", "inputs", "trained_from", "trained_until"}


def regimes(result: Backtest) -> pd.DataFrame:
    table, units = result.sensor.regimes(), result.sensor.units
    means = table.iloc[:, 2:-1]
    mentioned = " ".join(table.iloc[:, -1])
    names = sorted(result.sensor.gains().index, key=lambda name: name not in mentioned)[:_REGIME_INPUTS]
    columns = [("Share", table.iloc[:, 0].map(percent))]
    for name, values in [(result.target, table.iloc[:, 1]), *means.filter(names).items()]:
        columns.append((with_unit(name, units.get(name)), values.map(lambda value: number(value, 4))))
    return pd.DataFrame({"Set apart by": table.iloc[:, -1], **dict(columns)}).rename_axis("Regime")


def regime_gains(result: Backtest) -> pd.DataFrame:
    table = result.sensor.regime_gains().loc[telling_inputs(result.sensor.gains())]
    return table.map(number, figures=2, sign="+").add_prefix("Regime ").rename_axis("Input")


def lab_rates(result: Backtest) -> pd.DataFrame:
    table = result.lab_rates
    columns = {
        "Results": table["given"].map("{:,}".format),
        "RMSE": table["rmse"].map(number),
        "Change": [
            "-",
            *(("+" if share >= 0.005 else "") + percent(share) for share in table["change"].iloc[1:]),
        ],
        "Coverage": table["coverage"].map(percent),
    }
    return pd.DataFrame(columns).rename_axis("Given")


def statuses(result: Backtest) -> pd.DataFrame:
    """The commonest statuses and reasons of the test period."""
    tested = result.estimates[~result.estimates["training"]]
    shares = tested.value_counts(["status", "reason"], normalize=True).head(6).reset_index()
    columns = {
        "Reason": shares["reason"],
        "Rows": shares["proportion"].map(lambda x: percent(x, 1) if x >= 0.001 else "under 0.1%"),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(shares["status"].str.capitalize(), name="Status"))


def facts(result: Backtest) -> dict[str, str]:
    records, labs = result.trial.records, result.replay.labs
    when = partial(moment, clock=records.clock)
    times, summary = result.estimates.index, result.sensor.summary()
    later = labs[labs["sampled_at"] >= result.until]
    unused = later["outcome"].isin(["ignored", "pending"])
    outcomes = later["outcome"].mask(unused, later["outcome"] + " (" + later["reason"] + ")").value_counts()
    rows = {
        "Process data": f"{_source(records.process)}; {count(len(times), 'row')}, "
        f"{count(records.process.table.shape[1], 'column')}",
        "Lab data": f"{_source(records.lab) if records.lab else 'A column of the process data'}; "
        f"{count(len(labs), 'report')}",
        "Training period": f"{when(times[0])} to {when(result.until)}",
        "Test period": f"{when(result.until)} to {when(times[-1])}",
        "Reports in the test period": ", ".join(f"{n:,} {outcome}" for outcome, n in outcomes.items()),
    }
    if result.sensor is not result.tested:
        rows["Saved model trained"] = f"{when(times[0])} to {when(result.sensor.trained_until)}"
    shown = {key: value for key, value in summary.items() if key not in _SHOWN_ELSEWHERE}
    rows["Model"] = "; ".join(f"{key.replace('_', ' ')}: {fact(value)}" for key, value in shown.items())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "scikit-learn"))
    return rows | {"Version": f"softsense {version('softsense')} on Python {python_version()}, {libraries}"}


def dropped_cells(result: Backtest) -> pd.DataFrame:
    records = result.trial.records
    table = pd.concat([export.dropped for export in (records.process, records.lab) if export])
    table = table.sort_values("cells", ascending=False, kind="stable").set_index("tag").rename_axis("Tag")
    return pd.DataFrame({"Reason": table["reason"], "Cells": table["cells"].map("{:,}".format)})


def unused_results(result: Backtest) -> pd.DataFrame:
    """Those left out of training, then the suspect ones after it."""
    labs = result.lab_results
    rejected = labs[labs["suspect"] & (labs.index >= result.until)].reset_index()
    parts = [
        result.sensor.left_out().assign(use="Left out of training"),
        rejected.assign(
            use=rejected["rejected"].map({True: "Rejected in the test", False: "Used in the test"})
        ),
    ]
    table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    columns = {
        "What happened": table["use"],
        "Why": table["reason"],
        "Value": table["value"].map("{:g}".format),
    }
    return pd.DataFrame(columns).set_axis(
        pd.Index([moment(time, result.sensor.clock) for time in table["sampled_at"]], name="Sampled")
    )


def config(result: Backtest) -> str:
    """A config file that repeats the backtest."""
    records = result.trial.records
    files = {"process": records.process.files, "lab": records.lab.files if records.lab else ()}
    settings = {"method": result.method} | records.settings.model_dump(exclude_defaults=True)
    settings["read"] = records.process.settings.model_dump(exclude_defaults=True)
    return "\n".join(_toml({name: paths for name, paths in files.items() if paths} | settings))


def _source(export: Export) -> str:
    return ", ".join(export.files) or "A table passed from Python"


def _toml(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Dotted keys, and JSON's values, which TOML shares. None can only be the open end of a range."""
    for key, value in values.items():
        name = prefix + (key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False))
        if isinstance(value, Mapping):
            yield from _toml(value, f"{name}.")
        elif isinstance(value, tuple) and None in value:
            low, high = value
            yield f"{name} = [{'-inf' if low is None else low}, {'inf' if high is None else high}]"
        else:
            yield f"{name} = {json.dumps(value, ensure_ascii=False, default=str)}"
