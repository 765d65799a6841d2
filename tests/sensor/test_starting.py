"""Starting, swapping and feeding a sensor in the ways that could go quietly wrong."""

import numpy as np
import pandas as pd
import pytest

from softsense import SoftSensor
from softsense.errors import DataError, ModelFileError, SettingsError
from softsense.names import same_unit

NUMBERS = ["estimate", "std", "lower", "upper"]


def test_a_sensor_started_from_history_carries_on_as_the_replay_does(any_bench):
    process, lab = any_bench.process, any_bench.lab
    cut = lab.index[-10] + pd.Timedelta("30min")  # with a result on its way
    live = any_bench.sensor.start(process.loc[:cut], lab.loc[:cut])
    later = process.loc[cut:].iloc[1:20]
    steps, replayed = pd.DataFrame(live.step_many(later.index, later)), any_bench.predict().loc[later.index]
    np.testing.assert_allclose(steps[NUMBERS], replayed[NUMBERS], atol=1e-8)


def test_a_tag_left_out_after_the_history_keeps_its_last_value(bench):
    process = bench.process
    step = bench.sensor.start(process[:-1], bench.lab).step(process.index[-1], process.iloc[-1, 1:])
    process.iloc[-1, 0] = process.iloc[-2, 0]
    assert (step.status, step.estimate) == (
        "good",
        pytest.approx(bench.predict(process)["estimate"].iloc[-1]),
    )


def test_the_newest_result_in_hand_is_used_though_no_delay_was_given(bench):
    process, lab = bench.process, bench.lab[["quality"]]
    live = bench.sensor.start(process[:-1], lab.loc[: process.index[-2]])
    live.step(process.index[-1], process.iloc[-1])
    [decision] = live.decisions()
    assert (decision.sampled_at, decision.outcome) == (lab.loc[: process.index[-2]].index[-1], "accepted")


def test_a_snapshot_is_refused_by_a_refit_on_the_same_tags(bench):
    refit = SoftSensor("quality", until="2024-01-15").fit(bench.process, bench.lab)
    with pytest.raises(ModelFileError, match="belongs to another model"):
        refit.start(snapshot=bench.live().snapshot())


def test_asking_for_some_rows_changes_no_estimate(any_bench):
    rows = np.array([3000, 3001, 4100, 5000])
    some = any_bench.sensor.replay(any_bench.process, any_bench.lab, rows=rows).estimates
    every = any_bench.sensor.predict(any_bench.process, any_bench.lab)
    np.testing.assert_allclose(some[NUMBERS], every[NUMBERS].iloc[rows], atol=1e-8)


def test_a_held_copy_of_the_target_is_not_taken_for_a_result_at_every_row(bench):
    process = bench.process.loc[bench.until :]
    real = bench.lab["quality"].loc[bench.until :]
    labs = bench.sensor.replay(process.assign(quality=real.reindex(process.index, method="ffill"))).labs
    assert list(labs["value"]) == list(real[1:])


def test_the_files_come_from_the_config(bench, tmp_path):
    bench.process.to_csv(tmp_path / "process.csv")
    bench.lab.to_csv(tmp_path / "lab.csv")
    config = tmp_path / "job.toml"
    config.write_text('target = "quality"\nprocess = "process.csv"\nlab = "lab.csv"\n', encoding="utf-8")
    sensor = SoftSensor(config=config, method="single").fit()
    assert sensor.predict().equals(sensor.predict(tmp_path / "process.csv", tmp_path / "lab.csv"))
    assert sensor.predict().equals(sensor.predict(tmp_path / "process.csv"))
    with pytest.raises(SettingsError, match="config="):
        SoftSensor(str(config))
    with pytest.raises(SettingsError, match="Name the process data"):
        bench.sensor.predict()


def write_with_unit(process, unit, path):
    head, rest = process.to_csv().split("\n", 1)
    path.write_text(f"{head}\n,{unit}{',t/h' * (process.shape[1] - 1)}\n{rest}", encoding="utf-8")
    return path


def test_a_tag_in_another_unit_is_refused(bench, tmp_path):
    process, first = bench.process, bench.process.columns[0]
    celsius = write_with_unit(process[:2000], "°C", tmp_path / "a.csv")
    spelled, fahrenheit = (
        write_with_unit(process[2000:], unit, tmp_path / f"{unit}.csv") for unit in ("degC", "degF")
    )
    sensor = SoftSensor("quality", method="single").fit(celsius, bench.lab)
    assert len(sensor.predict(spelled)) == len(process) - 2000
    with pytest.raises(DataError, match=f"{first} in 'degF', but the sensor was trained on it in '°C'"):
        sensor.predict(fahrenheit)
    with pytest.raises(DataError, match=f"{first} in '°C' and 'degF'"):
        sensor.fit([celsius, fahrenheit], bench.lab)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("m3/hr", "m³/h", True),
        ("Deg. C", "℃", True),
        ("wt %", "wt%", True),
        ("bar", "bar(g)", False),
        ("t/h", "kg/h", False),
    ],
)
def test_units_are_compared_by_meaning(one, other, same):
    assert same_unit(one, other) is same


def test_a_missing_tag_is_not_mistaken_for_another_input(bench):
    lost, *others = bench.process.columns
    with pytest.raises(DataError, match=f"no column '{lost}'") as error:
        bench.sensor.predict(bench.process[others])
    assert "Did you mean" not in str(error.value)


def test_the_target_cannot_say_when_the_unit_is_down(bench):
    with pytest.raises(SettingsError, match="`down_when` uses the target"):
        SoftSensor("quality", down_when="quality > 60").fit(bench.process, bench.lab)


def test_no_result_grows_too_old_while_rows_are_passed_over(bench):
    sensor = SoftSensor("quality", until=bench.until, lab_horizon="12h").fit(bench.process, bench.lab)
    process = bench.process
    step = sensor.start(process[:-1], bench.lab).step(process.index[-1], process.iloc[-1])
    assert [step.estimate, step.std] == pytest.approx(list(sensor.predict(process, bench.lab).iloc[-1, :2]))


@pytest.mark.parametrize("fill", [pd.Series.ffill, pd.Series.interpolate])
def test_copies_of_the_target_are_told_from_samples_wherever_they_begin(bench, fill):
    real = bench.plant.truth.loc[bench.until :].iloc[::24].round(6)
    process = bench.process.loc[bench.until : real.index[-1]]
    column = real.reindex(process.index)
    column.iloc[480:] = fill(column).iloc[480:].round(6)
    labs = bench.sensor.replay(process.assign(quality=column)).labs
    assert set(labs["value"]) <= set(real)
    assert len(labs) >= len(real) - 2


def test_a_formula_may_spell_a_tag_in_another_case(bench):
    a, b = bench.process.columns[:2]
    spiked = bench.process
    spiked.iloc[3000, 0] += 10 * spiked[a].std()
    exact, other = (
        SoftSensor("quality", method="single", until=bench.until, derived={"r": text}).fit(
            bench.process, bench.lab
        )
        for text in (f"{a} * {b}", f"{a.lower()} * {b}")
    )
    assert exact.tags == other.tags
    assert exact.predict(spiked).equals(other.predict(spiked))


def test_readings_without_names_are_refused(bench):
    with pytest.raises(DataError, match="by name"):
        bench.sensor.start().step(bench.until, bench.process.to_numpy()[0])
