import csv

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from softsense import read_table
from softsense.plantdata import write_csv


def cells(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def test_names_and_text_never_become_formulas(tmp_path):
    names = ["=1+1", "+A1", "-B2", "@SUM(A1)"]
    table = pd.DataFrame([[-1.5, 2, 3, 4]], pd.DatetimeIndex(["2024-03-15 06:00"]), names)
    write_csv(table.assign(reason='=cmd, "x";=2'), tmp_path / "out.csv")
    header, row = cells(tmp_path / "out.csv")
    assert header[1:5] == ["'" + name for name in names]
    assert row[1] == "-1.5" and row[5].startswith("'=cmd")
    assert not any(cell.startswith("=") for row in cells(tmp_path / "out.csv", ";") for cell in row)
    assert list(read_table(tmp_path / "out.csv"))[:4] == names


@pytest.mark.parametrize(
    "time", ["2024-03-15 06:00:00", "2024-03-15 06:00:00.250", "2024-03-15 06:00:00-03:30"]
)
def test_times_come_out_as_they_went_in_and_missing_values_are_empty(tmp_path, time):
    write_csv(pd.DataFrame({"A": np.nan, "B": None}, pd.DatetimeIndex([time])), tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv") == [["time", "A", "B"], [time, "", ""]]


def test_a_lab_table_comes_back_whole(tmp_path, exports):
    table = read_table(exports / "lims-long.csv")
    write_csv(table, tmp_path / "out.csv")
    assert_frame_equal(read_table(tmp_path / "out.csv"), table)
