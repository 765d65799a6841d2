"""Files that released versions wrote, from a simulated plant. Every later version must open them.

Never write these files again: a new format gets a new folder.
"""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from softsense import SoftSensor, read_table
from softsense.service.core.host import SensorHost
from softsense.settings.serving import ServeSettings

FOLDER = Path(__file__).parent / "version-1"
NUMBERS = ["estimate", "std", "lower", "upper"]


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_model_file_gives_the_estimates_that_it_gave(method):
    sensor = SoftSensor.load(FOLDER / f"{method}.softsense")
    estimates = sensor.predict(FOLDER / "process.csv", FOLDER / "lab.csv")
    expected = pd.read_csv(FOLDER / f"{method}.csv")
    np.testing.assert_allclose(estimates[NUMBERS], expected[NUMBERS], rtol=0, atol=1e-7)
    # The status has come to follow the interval, but the same faults are named.
    assert list(estimates["status"] == "bad") == list(expected["status"] == "bad")
    assert list(estimates["reason"].str.contains("missing")) == list(
        expected["reason"].fillna("").str.contains("missing")
    )
    assert len(sensor.regimes()) == 2
    assert "ratio" in sensor.gains().index


@pytest.mark.parametrize(("folder", "rebuilt"), [("state", True), ("state-resumable", False)])
def test_a_journal_carries_on_from_where_it_stopped(tmp_path, caplog, folder, rebuilt):
    """Each holds the first 40 rows, every lab report, and a snapshot that is either rebuilt or resumed."""
    state = shutil.copytree(FOLDER / folder, tmp_path / "state")
    later = read_table(FOLDER / "process.csv").iloc[40:]
    readings = list(zip(later.index.as_unit("ns").asi8.tolist(), later.to_dict("records"), strict=True))
    with closing(SensorHost([FOLDER / "auto.softsense"], state, ServeSettings())) as host:
        published = host.feed({"auto": readings})["auto"]
    expected = pd.read_csv(FOLDER / "auto.csv")["estimate"][40:]
    np.testing.assert_allclose([one.estimate for one in published], expected, rtol=0, atol=1e-7)
    assert ("rebuilding" in caplog.text) == rebuilt


def test_a_snapshot_taken_on_a_new_file_without_times_carries_on():
    """It was taken at row 41, with a result on its way. At row 50, one from before it is corrected."""
    live = SoftSensor.load(FOLDER / "rows.softsense").start(snapshot=(FOLDER / "rows.snapshot").read_bytes())
    rows, estimates = pd.read_csv(FOLDER / "rows.csv", index_col="row"), []
    for row, values in rows.iterrows():
        if pd.notna(values["quality"]):
            live.observe(row, values["quality"], row + 2)
        if row == 50:
            assert live.observe(36, 49.7079).outcome == "corrected"
        estimates.append(live.step(row, values).estimate)
    np.testing.assert_allclose(estimates, rows["estimate"], rtol=0, atol=1e-7)
