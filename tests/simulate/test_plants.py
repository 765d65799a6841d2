import numpy as np
import pandas as pd
import pytest

from softsense.simulate import graded_plant, linear_plant, reactor


@pytest.mark.parametrize("simulate", [reactor, linear_plant, graded_plant])
def test_a_longer_run_of_a_seed_continues_the_shorter(simulate):
    short, long = simulate(seed=3, days=10), simulate(seed=3, days=25)
    pd.testing.assert_frame_equal(long.process.iloc[: len(short.process)], short.process)
    pd.testing.assert_frame_equal(long.lab.iloc[: len(short.lab)], short.lab)
    assert not simulate(seed=4, days=10).truth.equals(short.truth)


@pytest.mark.parametrize(("simulate", "error"), [(reactor, 0.15), (linear_plant, 0.1), (graded_plant, 0.1)])
def test_the_lab_reports_the_truth_late_and_with_noise(simulate, error):
    plant = simulate(days=60)
    assert len(plant.lab) == 360
    assert (plant.lab[plant.target] - plant.truth).std() == pytest.approx(error, rel=0.15)
    hours = (plant.lab["reported_at"] - plant.lab.index) / pd.Timedelta("1h")
    assert hours.median() == pytest.approx(2, rel=0.1)


def test_the_reactor_obeys_its_heat_and_mass_balances():
    plant = reactor()
    days = plant.process.assign(phenol=plant.truth).resample("1D").mean()
    fed = 93 * days.phenol_flow / (days.phenol_flow + days.acetone_flow)
    acetone_used = (fed - days.phenol) / 100 * 58.08 / (2 * 94.11)
    assert (acetone_used < days.acetone_flow / (days.phenol_flow + days.acetone_flow)).all()
    np.testing.assert_allclose(days.bed_temp_f - days.inlet_temp, 370 * acetone_used, rtol=0.08)


def test_the_catalyst_decays():
    tags = reactor(days=120).process
    share = (tags.bed_temp_a - tags.inlet_temp) / (tags.bed_temp_f - tags.inlet_temp)
    assert share.iloc[-5000:].mean() < 0.8 * share.iloc[:5000].mean()


def test_the_stated_gains_dead_times_and_lags_explain_the_linear_plant():
    plant = linear_plant(seed=1, days=10, n_tags=40, max_dead_time="6h", drift=0)
    assert (plant.gains != 0).sum() == 4
    rebuilt = sum(
        plant.gains[tag]
        * plant.process[tag]
        .shift(round(dead_time / 60))
        .ewm(alpha=1 - np.exp(-60 / plant.lags[tag]), adjust=False)
        .mean()
        for tag, dead_time in plant.dead_times.items()
    )
    assert (plant.truth - rebuilt).iloc[1440:].std() < 0.01 * plant.truth.std()


def test_each_grade_has_its_stated_gains_and_they_differ_in_sign():
    plant = graded_plant(seed=2, max_dead_time="0s", drift=0)
    relevant = plant.gains.loc[:, plant.gains.any()]
    assert ((relevant.min() < 0) & (relevant.max() > 0)).all()
    settled = plant.grade.rolling(50).std() < 1e-6
    for grade, gains in plant.gains.iterrows():
        rows = settled & (plant.grade == grade)
        tags = plant.process[rows] - plant.process[rows].mean()
        found = np.linalg.lstsq(tags, plant.truth[rows] - plant.truth[rows].mean())[0]
        np.testing.assert_allclose(found * tags.std(), gains * tags.std(), atol=0.02)
