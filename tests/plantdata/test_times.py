import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from softsense import read_table
from softsense.errors import DataError, SettingsError
from softsense.plantdata import read_export


@pytest.fixture
def timed(write):
    """A file whose one tag counts its rows."""
    return lambda *times: write("time;A", *(f"{time};{i}" for i, time in enumerate(times)))


def spelled(table):
    return [str(time) for time in table.index]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-15T18:30:00",
        "2024/3/15 18:30",
        "15.03.2024 18:30:00,000",
        "3/15/24 6:30 PM",
        "15-MAR-24 18:30:00.0",
        "Mar 15, 2024 6:30:00 pm",
        "Fri, 15 March 2024 18:30",
        "15. März 2024 18:30",
        "2024年3月15日 下午6:30",
        "2024年03月15日 18时30分",
        "20240315 1830",
        "20240315183000",
        "15.03.2024 18.30",
        "15Mar2024 18:30",
        "45366.77083",
        "45366,770833",
        "1710527400",
        "1710527400000",
    ],
)
def test_a_time_is_read_however_it_is_spelled(timed, text):
    assert spelled(read_table(timed(text))) == ["2024-03-15 18:30:00"]


def test_midnight_and_noon(timed):
    table = read_table(timed("3/15/2024 12:00 AM", "3/15/2024 12:00 PM", "3/15/2024 24:00", "3/17/2024"))
    assert [t[8:13] for t in spelled(table)] == ["15 00", "15 12", "16 00", "17 00"]


def test_one_format_serves_the_whole_column(timed):
    table = read_table(timed("12.01.2017", "01.02.2017", "15.04.2017"))
    assert [t[:10] for t in spelled(table)] == ["2017-01-12", "2017-02-01", "2017-04-15"]
    for mixed in (["15/03/2024", "03/16/2024"], ["2024-05-03", "15/03/2024"]):
        with pytest.raises(DataError, match="one format"):
            read_table(timed(*mixed))


def test_day_and_month_are_never_guessed(timed):
    path = timed("05/03/2024 06:00", "05/03/2024 07:00")
    with pytest.raises(DataError, match=r"line 2: .* could be 5 March or 3 May. Set `dayfirst = true` or"):
        read_table(path)
    assert read_table(path, dayfirst=True).index[0].month == 3
    assert read_table(path, dayfirst=False).index[0].month == 5
    with pytest.raises(DataError, match="`dayfirst"):  # daily rows, or monthly
        read_table(timed("01/01/2024", "02/01/2024", "03/01/2024"))


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%y-%m-%d %H:%M", "%d.%m.%y %H:%M"])
def test_the_spacing_of_rows_settles_day_and_month_even_across_daily_files(timed, form):
    times = pd.date_range("2024-03-04", periods=12, freq="6h")
    assert list(read_table(timed(*times.strftime(form))).index) == list(times)
    assert list(read_table([timed(*times[i : i + 4].strftime(form)) for i in (0, 4, 8)]).index) == list(times)


def test_a_mistyped_time_is_named_with_its_line(write):
    with pytest.raises(DataError, match="line 5: the time '2024-02-31 06:00'"):
        read_table(
            write("Title", "time,A", "2024-02-28 06:00,1", "", "2024-02-31 06:00,2", "2024-03-01 06:00,3")
        )


def test_rows_are_sorted_and_the_last_of_a_repeated_time_counts(timed):
    export = read_export(
        timed("2024-03-15 06:02", "2024-03-15 06:00", "2024-03-15 06:01", "2024-03-15 06:02")
    )
    assert_array_equal(export.table["A"], [1, 2, 3])
    assert export.dropped.to_numpy().tolist() == [["A", "repeated time", 1]]


def test_rows_whose_seconds_were_cut_off_are_all_kept(timed):
    times = pd.date_range("2024-03-15 06:00", periods=11, freq="20s")
    table = read_table(timed(*times.strftime("%Y-%m-%d %H:%M")))
    assert list(table.index) == list(times) and list(table["A"]) == list(range(11))


def test_rows_written_twice_count_once(write):
    lines = [f"2024-03-15 06:0{i},{i}" for i in range(5) for _ in range(2)]
    assert list(read_table(write("time,A", *lines))["A"]) == [0, 1, 2, 3, 4]


def test_offsets_are_honoured(timed):
    table = read_table(timed("2024-03-31T01:30:00+01:00", "2024-03-31T03:00:00+0200", "2024-03-31 01:30Z"))
    assert [t[11:] for t in spelled(table)] == ["00:30:00+00:00", "01:00:00+00:00", "01:30:00+00:00"]
    assert spelled(read_table(timed("2024-03-15 06:00-03:30"))) == ["2024-03-15 06:00:00-03:30"]
    with pytest.raises(DataError, match="no UTC offset"):
        read_table(timed("2024-03-15 06:00Z", "2024-03-15 06:01"))
    with pytest.raises(DataError, match="`timezone"):
        read_table(timed("2024-03-15 06:00Z"), timed("2024-03-15 06:01"))


def test_epoch_times_are_not_joined_with_times_of_no_zone(timed):
    with pytest.raises(DataError, match="`timezone"):
        read_table(timed(1710482400), timed("2024-03-15 07:01"))


def test_epoch_times_are_utc_once_a_zone_is_named(timed):
    assert spelled(read_table(timed(1710482400), timezone="Asia/Shanghai")) == ["2024-03-15 14:00:00+08:00"]


@pytest.mark.parametrize("step", ["1min", "30min", "1h"])
@pytest.mark.parametrize(
    ("day", "zone"), [("2024-10-27", "Europe/Berlin"), ("2023-11-05", "America/Chicago")]
)
@pytest.mark.parametrize("shape", ["wide", "newest first", "long"])
def test_both_runs_of_the_repeated_hour_are_kept_in_order(write, day, zone, step, shape):
    times = pd.date_range(day, f"{day} 05:00", freq=step, tz=zone)
    rows = list(enumerate(times.tz_localize(None)))
    if shape == "long":
        path = write("time,tag,value", *(f"{time},{tag},{i}" for i, time in rows for tag in "AB"))
    else:
        path = write("time,A", *(f"{time},{i}" for i, time in rows[:: 1 if shape == "wide" else -1]))
    for table in (read_table(path), read_table(path, timezone=zone)):
        assert list(table["A"]) == list(range(len(times)))
        assert table.index.is_unique and table.index.is_monotonic_increasing
    assert list(table.index) == list(times)
    assert set(times.tz_localize(None)) <= set(read_table(path).index)


def test_one_repeated_row_on_that_night_is_only_a_repeat(timed):
    times = list(pd.date_range("2024-10-27 02:00", periods=60, freq="min"))
    assert list(read_table(timed(*times[:20], *times[19:])).index) == times


def test_the_missing_hour_is_no_gap_in_its_zone_and_rows_inside_it_show_the_zone_is_wrong(timed):
    table = read_table(timed("2024-03-31 01:59", "2024-03-31 03:00"), timezone="Europe/Berlin")
    assert np.diff(table.index)[0] == pd.Timedelta("1min")
    with pytest.raises(DataError, match="never showed 2024-03-31 02:30"):
        read_table(timed("2024-03-31 01:30", "2024-03-31 02:30"), timezone="Europe/Berlin")


@pytest.mark.parametrize(
    "stray", ["1900-01-01 00:00", "1970-01-01 00:00", "1601-01-01 00:00", "9999-12-31 23:59"]
)
def test_a_stray_date_is_dropped_and_named(timed, stray):
    export = read_export(timed(stray, *pd.date_range("2024-03-15", periods=5, freq="min")))
    assert list(export.table["A"]) == [1, 2, 3, 4, 5]
    assert f"line 2: '{stray}'" in export.notes[0]


def test_the_time_column_can_be_named(write):
    path = write("start,end,A", "2024-03-15 06:00,2024-03-15 07:00,1")
    assert read_table(path, time_column="END").index[0].hour == 7
    assert read_table(path, time_column="Start").index[0].hour == 6
    with pytest.raises(SettingsError, match="Did you mean 'end'"):
        read_table(path, time_column="ends")


def test_a_campaign_years_before_the_rest_is_kept_and_a_stray_is_not():
    times = pd.date_range("2015", periods=50, freq="h").append(pd.date_range("2024", periods=400, freq="h"))
    table = pd.DataFrame({"TI101": np.arange(451.0)}, times.insert(60, pd.Timestamp("1900")))
    assert list(read_table(table).index) == list(times)
