import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from softsense import read_table
from softsense.plantdata import read_export

NAN = np.nan
START = pd.Timestamp("2024-03-15 06:00")


def at(minutes):
    return START + pd.Timedelta(minutes=minutes)


@pytest.fixture
def long(write):
    return lambda *reports: write("tag,time,value", *(f"{tag},{at(t)},{value}" for tag, t, value in reports))


def test_a_value_holds_until_the_next_report_and_a_bad_one_starts_a_gap(write):
    a = [(0, 1), (1, 2), (2, "Shutdown"), (5, 3), (6, 4)]
    b = [f"{at(1)},10", f"{at(3)},20", ",", ",", ","]
    table = read_table(write("A,,B,", *(f"{at(t)},{v},{rest}" for (t, v), rest in zip(a, b, strict=True))))
    assert list(table.index) == [at(t) for t in range(7)]
    assert_array_equal(table.T, [[1, 2, NAN, NAN, NAN, 3, 4], [NAN, 10, 10, 20, 20, 20, 20]])


def test_a_report_between_rows_shows_in_the_next_one(long):
    table = read_table(long(("A", 0, 1), ("A", 0.1, 2), ("A", 1.9, 3), ("A", 2.5, 4)), grid="1min")
    assert_array_equal(table["A"], [1, 2, 3, 4])


@pytest.mark.parametrize("seed", range(5))
def test_later_reports_change_no_earlier_row(long, seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.choice(6000, 150, replace=False)) / 60
    reports = [(rng.choice(["A", "B", "C"]), t, "Bad" if rng.random() < 0.1 else rng.normal()) for t in times]
    whole, early = (read_table(long(*reports[:n]), grid="1min")[: at(times[99])] for n in (150, 100))
    assert len(early) > 30
    assert_frame_equal(whole, early, check_freq=False)


def test_nothing_is_carried_across_a_stopped_historian(long):
    week = 7 * 24 * 60
    table = read_table(long(("B", 0, 5), *(("A", t, t) for t in (0, 1, 2, week, week + 1))))
    assert_array_equal(table["B"], [5, 5, 5, NAN, NAN])


def test_a_sentinel_starts_a_gap_too(long):
    values = [80, 81, -9999, 82, -9999, 80.5]
    table = read_table(long(*(("A", 2 * t, v) for t, v in enumerate(values)), ("B", 1, 0)), grid="1min")
    assert_array_equal(table["A"][3:7], [81, NAN, NAN, 82])


def test_an_export_that_was_cut_short_is_not_held_to_the_end(write):
    rows = [f"{at(0)},1,{at(0)},10", f"{at(1)},2,{at(1)},20", f"{at(2)},3,Resize to show all values,"]
    export = read_export(write("A,,B,", *rows, f"{at(3)},4,,"))
    assert_array_equal(export.table.T, [[1, 2, 3, 4], [10, 20, NAN, NAN]])
    assert any("B was cut short" in note for note in export.notes)


def test_a_sparse_column_of_a_wide_table_stays_sparse(write):
    rows = [f"{at(t)},{t},{'' if t % 10 else 0.5}" for t in range(30)]
    assert read_table(write("time,A,y", *rows))["y"].count() == 3


def test_a_wide_table_stored_on_change_is_held_but_not_its_lab_column(write):
    times = np.cumsum(np.tile([1, 2, 1, 3], 30))
    rows = [
        f"{at(t)},{'' if i % 2 else i},{i if i % 2 else ''},{'' if i % 50 else 0.5}"
        for i, t in enumerate(times)
    ]
    table = read_table(write("time,A,B,y", *rows))
    assert table.count().tolist() == [len(table), len(table) - 2, 3]


def test_a_file_for_each_tag_joins_onto_one_grid(write):
    one = write("time,A", *(f"{at(t)},{t}" for t in range(5)))
    two = write("time,B", f"{at(0.5)},10", f"{at(2.5)},20")
    assert_array_equal(read_table(one, two, grid="1min")["B"], [NAN, 10, 10, 20, 20])
    assert read_table(one, two)[at(0.5) :].notna().all(axis=None)


def test_a_long_table_is_held_across_the_boundary_of_two_files(long):
    table = read_table(long(("A", 2, 3), ("A", 3, 4)), long(("A", 0, 1), ("B", 0, 9), ("A", 1, 2)))
    assert_array_equal(table.T, [[1, 2, 3, 4], [9, 9, 9, 9]])


def test_a_sampled_file_that_ends_early_is_not_held_to_the_end(write):
    one = write("time,A", *(f"{at(t)},{t}" for t in range(60)))
    two = write("time,B", *(f"{at(t + 0.5)},{t}" for t in range(10)))
    table = read_table(one, two)
    assert table["B"][at(10)] == 9 and table["B"][at(12) :].isna().all()


def test_a_long_table_that_lost_its_seconds_shows_no_value_early(long):
    table = read_table(long(*((tag, i // 3, i) for i in range(12) for tag in "AB")))
    assert table["A"].tolist() == list(range(12)) and table["A"][at(1)] == 3
