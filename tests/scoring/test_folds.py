import numpy as np
import pandas as pd
import pytest

from softsense import SoftSensor
from softsense.errors import DataError
from softsense.scoring.folds import fold_starts
from softsense.scoring.split import BacktestSplit


@pytest.fixture(scope="module")
def folded(score):
    return score(until=None)


def test_each_fold_is_a_sensor_trained_on_its_past_alone(plant, folded):
    process, lab = plant
    assert folded.fold_scores[["trained", "scored"]].to_numpy().tolist() == [[48, 24], [72, 24], [96, 24]]
    assert folded.results.index.equals(lab.index[48:]) and folded.estimates.index.equals(process.index)
    assert folded.lab_results.index.equals(lab.index) and len(folded.replay.labs) == len(lab)

    tested = lab.index[72:96]
    alone = SoftSensor("y", until=tested[0]).fit(process[: tested[0]], lab.iloc[:72])
    estimates = alone.predict(process, lab)["estimate"][tested]
    np.testing.assert_allclose(folded.results["auto"][tested], estimates)
    assert folded.fold_scores["rmse"][2] == pytest.approx(
        np.sqrt(np.mean((estimates - lab["y"][tested]) ** 2))
    )
    assert folded.fold_gains["gain"][2, "a"] == pytest.approx(alone.gains()["gain"]["a"])


def test_the_folds_are_shown_with_their_errors_and_main_gains(folded):
    folds = folded.to_dict()["folds"]
    assert np.sqrt(np.mean([fold["rmse"] ** 2 for fold in folds])) == pytest.approx(folded.rmse)
    gains = [fold["gains"]["a"]["gain"] for fold in folds]
    assert gains == [fold.sensor.gains()["gain"]["a"] for fold in folded.folds]
    assert gains[-1] == pytest.approx(2, rel=0.15)
    assert {"RMSE", "Gain of a", "Gain of b"} <= set(folded.fold_table().index)
    assert "Gain of c" not in repr(folded) and "Gain of a" in repr(folded)
    assert list(folded.lab_rates["given"]) == [72, 36, 18]
    assert folded.settings.until is None


@pytest.mark.parametrize(
    ("results", "starts"),
    [(15, [10]), (33, [12, 19, 26]), (40, [16, 24, 32]), (300, [120, 180, 240]), (340, [237])],
)
def test_only_few_results_get_several_folds(results, starts):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(results, 2)), columns=["a", "y"])
    records = SoftSensor("y").records(table)
    assert [records.clock.time(start) for start in fold_starts(BacktestSplit.of(records))] == starts


def test_a_fold_in_which_the_unit_was_down_only_counts_as_missing(plant, score):
    process = plant[0].assign(running=1.0)
    process.iloc[288:384, -1] = 0
    result = score(process, until=None, down_when="running < 1", method="single")
    assert result.missing == 24 and list(result.fold_scores.index) == [1, 3]
    assert result.estimates.index.equals(process.index) and len(result.to_dict()["folds"]) == 2


def test_a_start_too_thin_to_train_on_is_passed_over(plant, score):
    process = plant[0].copy()
    process.iloc[:110] = np.nan
    result = score(process, until=None, method="single")
    assert len(result.folds) == 2 and any("An earlier fold is not scored" in note for note in result.notes)


def test_an_analyser_that_is_off_is_neither_scored_nor_held(plant, score):
    lab = plant[1].copy()
    lab.loc[lab.index[[*range(30, 40), *range(90, 102)]], "y"] = 0.0
    result = score(lab=lab)
    without = score(lab=lab[lab["y"] > 0])
    baselines = ["value", "hold", "average", "pls+bias", "lwpls"]
    pd.testing.assert_frame_equal(result.results[baselines], without.results[baselines])
    assert "The target was off for 22 results" in result.verdict and result.to_dict()["off"] == 22

    lab.loc[lab.index[84:], "y"] = 0.0
    with pytest.raises(DataError, match="as when an analyser is off"):
        score(lab=lab)
