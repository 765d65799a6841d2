"""More tags than a sensor takes are screened."""

import numpy as np
import pandas as pd
import pytest

from softsense import SoftSensor
from softsense.errors import DataError


@pytest.fixture(scope="module")
def plant():
    """T5 acts at once, T150 after 5 hours and T300 weakly after 12. Sixty other tags follow T5."""
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=2000, freq="30min")
    X = pd.DataFrame(rng.normal(size=(len(times), 400)), times).ewm(alpha=0.3).mean().add_prefix("T")
    X.iloc[:, 10:70] = 0.3 * X.iloc[:, 10:70] + X[["T5"]].to_numpy()
    y = 2 * X["T5"] + X["T150"].shift(10) + 0.6 * X["T300"].shift(24) + rng.normal(0, 0.1, len(X))
    return X, y.iloc[32::12].to_frame("y")


def test_the_causes_are_kept_whatever_their_dead_times(plant):
    records = SoftSensor("y").records(*plant)
    assert {"T5", "T150", "T300"} <= set(records.inputs)
    assert len(records.inputs.columns) == len(plant[1]) // 6
    assert any("400 inputs" in note and "screened" in note for note in records.choice.notes)


def test_what_the_settings_name_is_kept(plant):
    sensor = SoftSensor("y", tags={"t399": {"sign": "+"}}, derived={"sum": "T397 + T398"})
    inputs = sensor.records(*plant).inputs
    assert {"T399", "sum"} <= set(inputs)
    assert len(inputs.columns) == len(plant[1]) // 6 + 2


def test_the_tags_that_are_kept_are_not_picked_to_fit_noise(plant):
    X, lab = plant
    noise = lab.assign(y=np.random.default_rng(1).normal(size=len(lab)))
    sensor = SoftSensor("y", until=lab.index[100]).fit(X, noise)
    assert sensor.predict(X, noise)["estimate"][lab.index[100] :].std() < 0.75


def test_later_data_have_no_say(plant):
    (X, lab), until = plant, pd.Timestamp("2024-01-30")
    changed = lab.assign(y=lab["y"].where(lab.index < until, 100 * X["T200"].reindex(lab.index)))
    sensor = SoftSensor("y", until=until)
    assert list(sensor.records(X, changed).inputs) == list(sensor.records(X, lab).inputs)


def test_naming_too_many_or_giving_too_few_results_is_refused(plant):
    X, lab = plant
    with pytest.raises(DataError, match="name 400 inputs"):
        SoftSensor("y", include=list(X)).fit(X, lab)
    with pytest.raises(DataError, match="at least 8 lab results"):
        SoftSensor("y").fit(X, lab[:5])
