"""The paper's y(t-1), held to a literal version built on the scikit-learn face."""

import numpy as np
import pandas as pd
import pytest

from softsense import GPMixture, SoftSensor

PAPER = {"n_clusters": 2, "radius_factor": 3.0}


@pytest.fixture
def table(bench):
    return bench.process.assign(quality=bench.plant.truth).iloc[::24].reset_index(drop=True)


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_measured_feedback_is_the_newest_result_known(table, delay):
    sensor = SoftSensor("quality", method="paper", lab_delay=delay, until=150, paper=PAPER).fit(table)
    back = max(delay, 1)
    X = table.assign(quality=table["quality"].shift(back))
    known = slice(back, min(150, 151 - delay))
    literal = GPMixture.paper(**PAPER).fit(X[known], table["quality"][known])
    mean, std = literal.predict(X[150:], return_std=True)
    np.testing.assert_allclose(sensor.predict(table)[150:][["estimate", "std"]], np.c_[mean, std], atol=1e-4)
    assert list(sensor.left_out()["sampled_at"]) == list(range(back))


def test_free_run_feeds_back_its_own_estimate_from_one_lab_interval_ago(table):
    sparse = table.assign(quality=table["quality"].where(table.index % 3 == 0))
    settings = PAPER | {"feedback": "estimate"}
    sensor = SoftSensor("quality", method="paper", lab_delay=7, until=150, paper=settings).fit(sparse)
    trained = sparse.dropna().loc[:143]
    X = trained.assign(quality=trained["quality"].shift())
    literal = GPMixture.paper(**PAPER).fit(X[1:], trained["quality"][1:])
    estimates = sensor.predict(sparse)["estimate"]
    np.testing.assert_allclose(
        estimates[3:], literal.predict(table.assign(quality=estimates.shift(3))[3:]), atol=1e-4
    )


@pytest.mark.parametrize("method", ["knn", "single"])
@pytest.mark.parametrize("autoregressive", [None, True])
def test_the_comparison_methods_use_lab_results_only_when_switched_to(table, method, autoregressive):
    settings = PAPER | {"autoregressive": autoregressive}
    sensor = SoftSensor("quality", method=method, lab_delay=1, until=150, paper=settings).fit(table)
    blind = sensor.predict(table.drop(columns="quality"))["estimate"]
    assert np.allclose(blind, sensor.predict(table)["estimate"], rtol=1e-10) == (not autoregressive)


def test_abnormal_training_samples_are_listed_but_later_ones_are_not_screened(table):
    table.loc[[40, 170], "quality"] *= 1.5
    sensor = SoftSensor("quality", method="paper", lab_delay=1, until=150, paper=PAPER).fit(table)
    assert list(sensor.left_out()["sampled_at"]) == [0, 40]
    assert sensor.replay(table).labs.set_index("sampled_at")["outcome"][170] == "accepted"
    assert isinstance(sensor.gains(), pd.DataFrame)
