"""Lab results as they really come: late, twice, wrong, corrected, withdrawn, held and interpolated."""

import numpy as np
import pandas as pd
import pytest

from softsense import SoftSensor
from softsense.errors import DataError
from softsense.lab import LabHistory
from softsense.models.auto.blend import TargetLimits
from softsense.models.auto.posterior import thin
from softsense.models.auto.screening import judge
from softsense.models.auto.tuning import MAX_RESULTS

HOUR = pd.Timedelta("1h")


def next_estimate(bench, live):
    time = live.now + pd.Timedelta("10min")
    estimate = live.step(time, bench.process.loc[time].to_dict())
    return pytest.approx((estimate.estimate, estimate.std), abs=1e-9)


def result(bench, live, hours_ago=1, offset=0.1):
    time = live.now - hours_ago * HOUR
    return time, bench.plant.truth[time] + offset


def test_a_retry_counts_once(any_bench):
    once, twice = any_bench.live(), any_bench.live()
    once.observe(*result(any_bench, once))
    outcomes = [twice.observe(*result(any_bench, twice)).outcome for _ in range(2)]
    assert outcomes == ["accepted", "repeated"]
    assert next_estimate(any_bench, once).expected == next_estimate(any_bench, twice)


def test_a_result_that_training_saw_counts_once(bench):
    live, last = bench.live(), bench.lab.loc[: bench.until - 9 * HOUR].iloc[-1]
    assert live.observe(last.name, last["quality"]).outcome == "repeated"
    assert live.observe(last.name, last["quality"], sample_id=last["sample_id"]).outcome == "repeated"
    assert live.observe(last.name, last["quality"] + 0.1, sample_id=last["sample_id"]).outcome == "corrected"


def test_a_correction_leaves_no_trace_of_the_first_value(any_bench):
    right, mended = any_bench.live(), any_bench.live()
    right.observe(*result(any_bench, right), sample_id="A")
    mended.observe(*result(any_bench, mended, 2, -0.2), sample_id="A")
    assert mended.observe(*result(any_bench, mended), sample_id="A").outcome == "corrected"
    assert next_estimate(any_bench, right).expected == next_estimate(any_bench, mended)


def test_a_withdrawal_undoes_a_result(any_bench):
    never, withdrawn = any_bench.live(), any_bench.live()
    time, value = result(any_bench, withdrawn)
    withdrawn.observe(time, value)
    assert withdrawn.observe(time, None).outcome == "withdrawn"
    assert next_estimate(any_bench, never).expected == next_estimate(any_bench, withdrawn)


def test_an_old_report_sent_again_does_not_undo_its_correction(bench):
    live = bench.live()
    time, value = result(bench, live, 5)
    live.observe(time, value, time + HOUR)
    live.observe(time, value + 0.1, time + 2 * HOUR)
    assert live.observe(time, value, time + HOUR).outcome == "ignored"


def test_results_out_of_order_give_the_same_estimate(bench):
    forward, backward = bench.live(), bench.live()
    for hours in (9, 5, 1):
        forward.observe(*result(bench, forward, hours))
        backward.observe(*result(bench, backward, 10 - hours))
    assert next_estimate(bench, forward).expected[0] == pytest.approx(
        next_estimate(bench, backward).expected[0]
    )


def test_each_result_corrects_part_of_the_error_and_fades_with_age(bench):
    lab = bench.lab.loc[bench.until :].iloc[:1]
    plain = bench.predict(lab=lab)
    moved = bench.predict(lab=lab.assign(quality=lab["quality"] - 0.1))["estimate"] - plain["estimate"]
    soon = lab["reported_at"].iloc[0].ceil("10min")
    assert -0.1 < moved[soon] < -0.01
    assert abs(moved.iloc[-200:].mean()) < abs(moved[soon]) / 2
    assert plain["std"].iloc[-200:].mean() > 1.1 * plain["std"][soon]


@pytest.mark.parametrize("factor", [10, 0.1, 100])
def test_a_slipped_decimal_point_is_rejected_and_moves_nothing(bench, factor):
    lab = bench.lab
    slipped = lab.index[lab.index > bench.until][10]
    without = bench.predict(lab=lab.drop(slipped))
    lab.loc[slipped, "quality"] *= factor
    decision = bench.sensor.replay(bench.process, lab).labs.set_index("sampled_at").loc[slipped]
    assert decision["outcome"] == "rejected"
    assert "decimal point" in decision["reason"]
    np.testing.assert_allclose(bench.predict(lab=lab)["estimate"], without["estimate"], rtol=0, atol=1e-10)


def test_slipped_decimal_points_are_left_out_of_training(bench):
    lab = bench.lab
    slipped = lab.index[[15, 40, 41, 90]]
    lab.loc[slipped, "quality"] *= [10, 0.1, 0.1, 10]
    sensor = SoftSensor("quality", until=bench.until).fit(bench.process, lab)
    assert list(sensor.left_out()["sampled_at"]) == list(slipped)
    assert sensor.left_out()["reason"].str.contains("decimal point").all()
    assert bench.error(sensor.predict(bench.process, lab).loc[bench.until :]) < 1.15 * bench.error(
        bench.predict()
    )


@pytest.mark.parametrize("step", [0.8, -1.5, 5])
def test_a_real_step_is_followed_within_three_results(bench, step):
    lab = bench.lab
    after = lab.index[lab.index > bench.until][20:]
    lab.loc[after, "quality"] += step
    known = lab["reported_at"][after[2]]
    moved = (bench.predict(lab=lab)["estimate"] - bench.predict()["estimate"]).loc[known:]
    assert moved.iloc[:24].mean() == pytest.approx(step, rel=0.2)
    assert "rejected" not in set(bench.sensor.replay(bench.process, lab).labs["outcome"])


def test_intervals_stay_calibrated_and_a_refit_is_advised_when_errors_grow(bench):
    lab = bench.lab
    later = lab.index > bench.until
    lab.loc[later, "quality"] += np.random.default_rng(0).normal(0, 0.6, later.sum())
    estimates = bench.predict(lab=lab)
    scored = lab[later].iloc[25:]
    issued = estimates.reindex(scored.index, method="ffill")
    assert scored["quality"].between(issued["lower"], issued["upper"]).mean() >= 0.88
    assert "refit advised" in estimates["reason"].iloc[-1]
    assert not bench.predict()["reason"].str.contains("refit").any()


def test_results_that_cannot_be_used_say_why(bench):
    live = bench.live()
    assert "ago" in live.observe(live.now - pd.Timedelta("15D"), 50.0).reason
    assert live.observe(live.now + 5 * HOUR, 50.0).outcome == "pending"
    live.frozen = True
    assert "frozen" in live.observe(*result(bench, live)).reason
    for bad in [(live.now, np.inf), (live.now, "high"), (live.now, 50.0, live.now - HOUR)]:
        with pytest.raises(DataError):
            live.observe(*bad)


def test_reset_forgets_what_was_learned_since_training(bench):
    fresh, reset = bench.live(), bench.live()
    reset.observe(*result(bench, reset))
    reset.reset()
    assert next_estimate(bench, fresh).expected == next_estimate(bench, reset)


@pytest.mark.parametrize("filling", ["held", "interpolated"])
@pytest.mark.parametrize("digits", [3, 12])
def test_a_filled_target_column_is_reduced_to_its_real_samples(bench, filling, digits):
    real = bench.plant.truth.iloc[::24].round(digits)
    column = real.reindex(bench.process.index)
    column = column.ffill() if filling == "held" else column.interpolate().round(digits)
    sensor = SoftSensor("quality", lab_delay="2h")
    results = sensor.records(bench.process.assign(quality=column)).results
    assert set(results["value"]) <= set(real)
    assert len(results) >= 0.9 * len(real)


def test_an_analyser_keeps_all_its_readings(bench):
    for digits in (3, 12):
        table = bench.process.assign(quality=bench.plant.truth.round(digits))
        assert len(SoftSensor("quality").records(table).results) == len(table)


def test_forgetting_keeps_the_newest_results_and_a_spread_of_old_ones():
    kept = thin(np.arange(100_000), 500)
    assert 490 <= len(kept) <= 500
    assert kept[-1] == 99_999
    assert kept[0] < 1000
    assert np.diff(kept)[-20:].max() < np.diff(kept)[:20].min() / 10


def test_memory_is_bounded_however_many_results_arrive(bench):
    sensor = SoftSensor("quality", until=bench.until, lab_horizon="1d").fit(bench.process, bench.lab)
    process, live, sizes = bench.process.loc[bench.until :], sensor.start(), []
    for start in (0, MAX_RESULTS):
        part = process.iloc[start : start + MAX_RESULTS]
        for time in part.index:
            live.observe(time, bench.plant.truth[time], time + HOUR)
        last = live.step_many(part.index, part.to_dict("records"))[-1]
        sizes.append(len(live.snapshot()))
    assert sizes[1] < 1.12 * sizes[0]
    assert last.estimate == pytest.approx(bench.plant.truth[last.time], abs=0.15)


def test_a_sample_taken_between_rows_counts_once_in_an_interpolated_column(bench):
    times = bench.process.index
    real = bench.plant.truth.iloc[12::24]
    column = np.interp(times.asi8, (real.index + pd.Timedelta("4min")).as_unit(times.unit).asi8, real)
    results = SoftSensor("quality").records(bench.process.assign(quality=column)).results
    assert list(pd.to_datetime(results["sampled_at"])) == list(real.index)


def test_a_held_trend_in_a_file_of_its_own_is_reduced_too(bench):
    real = bench.plant.truth.iloc[::24]
    held = real.reindex(bench.process.index[::3], method="ffill").to_frame()
    assert list(SoftSensor("quality").records(bench.process, held).results["value"]) == list(real[1:])


def test_results_tied_at_a_detection_limit_do_not_wreck_the_fit(bench):
    floor = bench.lab["quality"].quantile(0.4)
    lab = bench.lab.assign(quality=(bench.lab["quality"] - floor).clip(0.005))
    estimates = SoftSensor("quality", until=bench.until).fit(bench.process, lab).predict(bench.process, lab)
    errors = (estimates["estimate"] - (bench.plant.truth - floor).clip(0.005)).loc[bench.until :]
    assert errors.std() < 0.4 * lab["quality"].std()


def test_one_mistyped_reporting_time_spoils_nothing(bench):
    lab = bench.lab.loc[: bench.until]
    lab.iloc[[5, 9], lab.columns.get_loc("reported_at")] = pd.to_datetime(["2025-01-01", "2023-01-01"])
    sensor = SoftSensor("quality", method="single").fit(bench.process.loc[: bench.until], lab)
    assert sensor.trained_until == bench.until
    assert any("before the sampling time" in note for note in sensor.notes)


@pytest.mark.parametrize("code", [-9999, 1e29])
def test_a_run_of_absurd_results_is_no_step_change(bench, code):
    lab = bench.lab
    junk = lab.index[lab.index > bench.until][10:15]
    lab.loc[junk, "quality"] = code
    np.testing.assert_allclose(
        bench.predict(lab=lab)["estimate"], bench.predict(lab=lab.drop(junk))["estimate"]
    )


@pytest.mark.parametrize(
    ("ids", "outcomes"),
    [
        (["S-1", None, "s-1 "], ["accepted", "corrected", "corrected"]),
        ([None, "S-1", None], ["accepted", "corrected", "corrected"]),
        ([None, "S-1", "S-2"], ["accepted", "corrected", "accepted"]),
        (["S-1", None, "S-2"], ["accepted", "corrected", "accepted"]),
    ],
)
def test_one_sampling_time_is_one_sample_unless_two_ids_say_otherwise(bench, ids, outcomes):
    live = bench.live()
    sampled, value = live.now - pd.Timedelta("1h"), live.step(live.now + pd.Timedelta("1s"), {}).estimate
    assert [live.observe(sampled, value + k / 50, None, one).outcome for k, one in enumerate(ids)] == outcomes

    at = bench.lab.index[50]
    reported = at + pd.to_timedelta([1, 2, 3], "h")
    again = pd.DataFrame(
        {"quality": value + np.arange(3), "reported_at": reported, "sample_id": ids}, [at] * 3
    )
    trained = SoftSensor("quality", method="single").fit(bench.process, pd.concat([bench.lab[:50], again]))
    assert len(trained.fitted.training_results) == 50 + outcomes.count("accepted")


def test_a_training_result_can_be_corrected_without_its_id(bench):
    live, result = bench.live(5), bench.lab.loc[: bench.until].iloc[-3]
    assert (
        live.observe(result.name, result["quality"], None, result["sample_id"].lower()).outcome == "repeated"
    )
    assert live.observe(result.name, result["quality"] + 0.01).outcome == "corrected"
    assert live.observe(result.name, result["quality"] + 0.02, None, "another").outcome == "accepted"


def test_a_decimal_point_is_not_moved_to_a_value_never_seen():
    def reason(y):
        limits = TargetLimits.of(np.array([0.6, 2.0, 5.5]))
        return judge(y, 4.0, lambda values: np.log(values / 4.0) / 0.4, limits).reason_to_reject

    assert reason(0.85) == ""
    assert "4.5 would fit" in reason(0.45)


@pytest.mark.parametrize("seed", range(8))
def test_training_and_the_running_sensor_agree_on_which_results_stand(bench, seed):
    rng, live = np.random.default_rng(seed), bench.live()
    live.decisions()
    times, typical = live.now - pd.to_timedelta([3, 2, 1], "h"), bench.predict()["estimate"][live.now]
    reports = pd.DataFrame(
        {
            "sampled_at": rng.choice(times.as_unit("ns").asi8, 25),
            "reported_at": live.now.value + np.arange(1, 26),
            "value": typical + rng.choice([0, 0.01, 0.02, np.nan], 25),
            "sample_id": rng.choice([None, None, "a", "A", "b", "c"], 25),
        }
    )
    for sampled, reported, value, name in reports.itertuples(index=False):
        live.observe(pd.Timestamp(sampled), value, pd.Timestamp(reported), name)
    live.step(live.now + pd.Timedelta("1s"), {})
    held = live._driver.engine.updater.model.state().members[0].results
    new = held[held.serial > len(bench.sensor.fitted.training_results)]
    history = LabHistory.of(reports)
    known = history[history.standing()]
    values = bench.sensor.fitted.model.members[0].warp.back(new.u)
    assert sorted(zip(new.sampled_at, values.round(6), strict=True)) == sorted(
        zip(known.sampled_at, known.value.round(6), strict=True)
    )


def test_results_at_a_detection_limit_are_neither_held_values_nor_proof_of_a_copy(bench):
    driver = (bench.process.iloc[:, 0] - bench.process.iloc[:, 0].quantile(0.85)).clip(0)
    noise = np.random.default_rng(0).normal(1, 0.1, len(driver))
    lab = (3 * driver * noise).iloc[::8].round(2).to_frame("quality")
    records = SoftSensor("quality", lab_delay="2h").records(bench.process.assign(dump=driver), lab)
    assert len(records.results) == len(lab)
    assert "dump" in records.inputs


def test_a_retry_without_its_id_is_matched_by_its_value(bench):
    live = bench.live()
    value = bench.predict()["estimate"][live.now]
    for name, result in {"A": value, "B": value + 0.02}.items():
        live.observe(live.now, result, None, name)
    assert live.observe(live.now, value + 0.02).outcome == "repeated"


@pytest.mark.parametrize("ids", [["s1", "S1"], ["s1", None], [None, "s1"]])
def test_a_withdrawal_in_a_table_finds_its_result_as_a_live_one_does(bench, ids):
    at = bench.until + 5 * HOUR
    reports = {
        "quality": [bench.plant.truth[at], np.nan],
        "reported_at": [at + HOUR, at + 2 * HOUR],
        "sample_id": ids,
    }
    labs = bench.sensor.replay(bench.process, pd.DataFrame(reports, [at, at])).labs
    assert list(labs["outcome"]) == ["accepted", "withdrawn"]
