import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from softsense import SoftSensor, read_table
from softsense.errors import DataError
from softsense.plantdata import align_lab, lab_reports, read_export
from softsense.settings.reading import ReadSettings

NAN = np.nan
D = "2024-03-15"
LONG = "Sample ID,Sampled,Reported,Component,Result,Status"


def reports(source, target="C4", **settings):
    return lab_reports(read_export(source, ReadSettings(**settings), role="lab"), target)


def test_the_sample_export_gives_each_result_as_it_became_known(exports):
    export = read_export(exports / "lims-long.csv")
    found = lab_reports(export, "c4")
    assert found["value"].tolist() == [0.52, 0.005, 4.8, 0.48]
    assert found["reported_at"].dt.strftime("%H:%M").tolist() == ["08:41", "16:10", "00:35", "03:05"]
    assert found["sample_id"].tolist() == ["1001", "1002", "1003", "1003"]
    assert list(export.table) == ["C4", "RVP", "reported_at", "sample_id"]
    assert export.units == {"C4": "wt%", "RVP": "kPa"}
    assert "<0.01" in export.notes[0]
    assert set(export.dropped["reason"]) == {"No sample", "status Cancelled"}


def test_a_withdrawal_is_told_from_silence_and_survives_a_plain_table(write):
    path = write(
        LONG,
        f"1,{D} 06:00,{D} 08:00,C4,0.5,Authorised",
        f"1,{D} 06:00,{D} 09:00,RVP,61,Authorised",
        f"1,{D} 06:00,{D} 10:00,C4,0.5,Cancelled",
    )
    for source in (path, read_table(path), read_table(read_table(path))):
        assert_array_equal(reports(source)["value"], [0.5, NAN])
        assert_array_equal(reports(source, "RVP")["value"], [61])


def test_a_later_report_with_no_value_withdraws_even_from_another_file(write):
    files = [write("sampled_at,reported_at,C4", f"{D} 06:00,{D} {line}") for line in ("08:00,0.5", "09:00,")]
    assert_array_equal(reports(files)["value"], [0.5, NAN])


def test_a_cancelled_replicate_leaves_the_good_one(write):
    path = write(LONG, f"1,{D} 06:00,{D} 08:00,C4,0.5,Authorised", f"1,{D} 06:00,{D} 09:00,C4,5,Rejected")
    assert_array_equal(reports(path)["value"], [0.5])


def test_a_retest_that_is_still_pending_withdraws_nothing(write):
    path = write(LONG, f"1,{D} 06:00,{D} 08:00,C4,0.5,Authorised", f"1,{D} 06:00,,C4,,Incomplete")
    assert_array_equal(reports(path)["value"], [0.5])


@pytest.mark.parametrize("header", ["time,tag,value", "time,component,result"])
def test_sparse_results_are_never_held_or_gridded(write, header):
    path = write(header, f"{D} 06:00,C4,0.5", f"{D} 14:07,RVP,61", f"{D} 22:00,C4,0.6")
    assert_array_equal(read_table(path), [[0.5, NAN], [NAN, 61], [0.6, NAN]])


def test_results_that_share_a_time_keep_it_when_read_as_a_plain_table(write):
    lines = [f"{D} {hour}:00,{hour + tenth}" for hour in (6, 12, 18) for tenth in (0.1, 0.2)]
    assert set(read_table(write("time,C4", *lines)).index.hour) == {6, 12, 18}


def test_separate_date_and_time_columns_for_both_times(write):
    path = write(
        "Sample Date;Sample Time;Report Date;Report Time;C4", "15.03.2024;22:00;16.03.2024;00:35;0,5"
    )
    assert reports(path).iloc[0, :3].tolist() == [
        pd.Timestamp(f"{D} 22:00"),
        pd.Timestamp("2024-03-16 00:35"),
        0.5,
    ]


def test_a_reporting_date_alone_counts_from_the_end_of_that_day(write):
    found = reports(write("Sampled,Reported,C4", f"{D} 06:00,{D},0.5"))
    assert found["reported_at"][0] == pd.Timestamp("2024-03-16")


def test_ids_that_come_back_do_not_turn_samples_into_corrections(write):
    lines = [f"{1 + i % 2},2024-03-{15 + i} 06:00,{i}" for i in range(6)]
    assert reports(write("Sample No,time,C4", *lines))["sample_id"].isna().all()


def test_sample_points_are_not_mixed(write):
    path = write("Sample Point,Sampled,C4", f"TOP,{D} 06:00,95", f"BTM,{D} 06:00,0.5")
    with pytest.raises(DataError, match=r"'TOP', 'BTM'. Choose one with `sample_point"):
        reports(path)
    assert reports(path, sample_point="btm")["value"].tolist() == [0.5]


def test_a_lab_table_with_no_rows_yet_has_no_reports():
    assert reports(pd.DataFrame({"C4": [0.5]}, pd.DatetimeIndex([D]))[:0]).empty


def test_units_are_not_mixed(write):
    with pytest.raises(DataError, match="'wt%' and 'ppm'"):
        reports(write("time,component,result,unit", f"{D} 06:00,C4,0.5,wt%", f"{D} 14:00,C4,5000,ppm"))


def test_a_mistyped_target_gets_the_nearest_names(exports):
    with pytest.raises(DataError, match=r"lims-long.csv. Did you mean 'RVP'"):
        reports(exports / "lims-long.csv", "RPV")


def test_a_historian_in_utc_meets_a_lab_in_local_time(write):
    process = read_export(write("time,A", f"{D}T00:00Z,1", f"{D}T12:00Z,2"))
    lab = write("sampled,reported,C4", f"{D} 06:00,{D} 08:00,0.5")
    with pytest.raises(DataError, match="`lab_timezone"):
        align_lab(process, read_export(lab, role="lab"))
    local = read_export(lab, ReadSettings(lab_timezone="Europe/Berlin"), role="lab")
    found = lab_reports(align_lab(process, local), "C4")
    assert [str(time) for time in found.iloc[0, :2]] == [f"{D} 05:00:00+00:00", f"{D} 07:00:00+00:00"]


def test_times_that_do_not_overlap_are_both_shown(exports, write):
    process, lab = (
        read_export(exports / "pi-sampled.csv"),
        read_export(write("time,C4", "2023-01-20 06:00,1"), role="lab"),
    )
    with pytest.raises(DataError, match=f"do not overlap.*2023-01-20.*{D} 06:00:00 to {D} 06:05:00"):
        align_lab(process, lab)
    assert_frame_equal(align_lab(process, lab, must_overlap=False).table, lab.table)


def test_without_a_clock_results_are_placed_by_row_number_or_refused(write):
    process = read_export(write("A,B", *(f"{i},1" for i in range(30))))
    assert reports(write("row,C4", "0,0.5", "15,0.6"))["sampled_at"].tolist() == [0, 15]
    with pytest.raises(DataError, match="2 results and no times, for 30 process rows"):
        align_lab(process, read_export(write("C4", "0.5", "0.6"), role="lab"))


def test_a_number_headed_reported_is_a_result_and_not_a_time(write):
    found = reports(write("Sampled,Reported", f"{D} 06:00,5"), "Reported")
    assert found["value"].tolist() == [5] and found["reported_at"].isna().all()


def test_a_series_with_no_name_is_the_target_but_one_with_another_name_is_not():
    results = pd.Series([0.5, 0.6], pd.date_range(D, periods=2, freq="8h"))
    assert reports(results)["value"].tolist() == [0.5, 0.6]
    with pytest.raises(DataError, match="no column 'C4'"):
        reports(results.rename("RVP"))


def test_numbered_bottles_that_come_round_again_are_not_sample_points():
    table = pd.DataFrame({"C4": np.arange(60.0)}, pd.date_range(D, periods=60, freq="8h"))
    found = reports(table.assign(sample_id=[f"B{i % 20}" for i in range(60)]))
    assert len(found) == 60 and found["sample_id"].isna().all()
    with pytest.raises(DataError, match="several sample points"):
        reports(table.assign(sample_id=[f"SP{i % 3}" for i in range(60)]))


def test_samples_that_lost_their_hours_are_not_taken_for_corrections(write):
    days = [f"2024-03-{day}" for day in range(15, 20)]
    with pytest.raises(DataError, match="no time of day"):
        reports(write("Sampled,C4", *(f"{day},{value}" for day in days for value in (0.5, 0.6, 0.7))))
    assert len(reports(write("Sampled,C4", *(f"{day},0.5" for day in days), f"{days[0]},0.6"))) == 6


@pytest.fixture
def hourly():
    return read_export(pd.DataFrame({"A": np.arange(120.0)}, pd.date_range(D, periods=120, freq="h")))


DAYS = ["2024-03-15", "2024-03-16", "2024-03-17"]


@pytest.mark.parametrize(
    "lines",
    [
        ["time,C4", *(f"{day},0.5" for day in DAYS)],
        ["Sample ID,Sampled,C4", *(f"S{i},{day},0.5" for i, day in enumerate(DAYS))],
        ["Sampled,C4", f"{DAYS[0]},0.5", f"{DAYS[1]} 06:00,0.5", f"{DAYS[2]} 06:00,0.5"],
        ["Sampled,C4", "45366,0.5", "45367,0.5", "45368,0.5"],
        ["year,month,day,C4", "2024,3,15,0.5", "2024,3,16,0.5", "2024,3,17,0.5"],
    ],
    ids=["dates", "with ids", "one among times", "day numbers", "in parts"],
)
def test_a_sample_with_only_a_date_is_not_taken_for_midnight(write, hourly, lines):
    path = write(*lines)
    for source in (path, read_table(path), read_table(path)["C4"]):
        with pytest.raises(DataError, match=f"no time of day for the sample of {D}.*`sample_time"):
            align_lab(hourly, read_export(source, role="lab"))
        timed = align_lab(hourly, read_export(source, ReadSettings(sample_time="6:00"), role="lab"))
        assert [str(time) for time in timed.table.index] == [f"{day} 06:00:00" for day in DAYS]
    assert list(read_table(path, sample_time="06:00").index) == list(timed.table.index)


def test_dates_alone_fit_a_daily_process_table_and_no_other(write):
    lab = read_export(write("Date,C4", *(f"{day},0.5" for day in DAYS)), role="lab")
    daily = write("Date,A", *(f"{day},1" for day in DAYS))
    process = read_export(daily, ReadSettings(sample_time="06:00"), role="process")
    assert list(align_lab(process, lab).table.index) == list(process.table.index)
    with pytest.raises(DataError, match="`sample_time"):
        align_lab(read_export(write("time,A", *(f"{day} 09:00,1" for day in DAYS))), lab)


@pytest.mark.parametrize("step", ["8h", "12h"])
def test_a_midnight_that_a_spreadsheet_shows_as_a_date_is_midnight(workbook, hourly, step):
    times = pd.date_range(D, periods=9, freq=step)
    rows = [[time, time + pd.Timedelta(step), 0.5] for time in times]
    lab = align_lab(hourly, read_export(workbook(lab=[["Sampled", "Reported", "C4"], *rows]), role="lab"))
    assert list(lab.table.index) == list(times)
    assert list(lab.table["reported_at"]) == list(times + pd.Timedelta(step))


@pytest.mark.parametrize("seed", range(5))
def test_among_samples_taken_about_midnight_a_bare_date_is_midnight_only_in_a_free_slot(write, hourly, seed):
    late = pd.to_timedelta(5 * np.random.default_rng(seed).integers(1, 7, 30), "min")
    times = pd.date_range(D, periods=30, freq="4h") + late

    def read(place):
        cells = [DAYS[1] if i == place else time for i, time in enumerate(times)]
        return align_lab(hourly, read_export(write("time,C4", *(f"{c},1" for c in cells)), role="lab"))

    assert read(6).table.index[6] == pd.Timestamp(DAYS[1])
    with pytest.raises(DataError, match="no time of day"):
        read(9)


def test_a_midnight_that_is_written_out_is_taken_at_its_word(write, hourly):
    lab = read_export(write("time,C4", *(f"{day} 00:00,0.5" for day in DAYS)), role="lab")
    assert list(align_lab(hourly, lab).table.index) == list(pd.to_datetime(DAYS))


def test_one_reporting_date_among_times_counts_from_the_end_of_its_day(write):
    lines = [f"{D} 06:00,{D} 08:00,1", f"{D} 22:00,{DAYS[1]},2", f"{DAYS[2]} 06:00,{DAYS[2]} 08:00,3"]
    path = write("Sampled,Reported,C4", *lines)
    for source in (path, read_table(path)):
        assert reports(source)["reported_at"].dt.strftime("%d %H").tolist() == ["15 08", "17 00", "17 08"]


def test_one_sampling_time_cannot_stand_for_several_samples_a_day(write):
    path = write("Sampled,C4", *(f"{day},{value}" for day in DAYS for value in (0.5, 0.6)))
    with pytest.raises(DataError, match="no time of day"):
        reports(path, sample_time="06:00")


def test_epoch_times_are_not_matched_with_a_lab_whose_zone_is_unknown(exports, write):
    path, lab = exports / "epoch-ms-newest-first.csv", write("sampled,reported,C4", f"{D} 07:02,{D} 09:00,1")
    local = read_export(lab, ReadSettings(lab_timezone="Europe/Berlin"), role="lab")
    for source in (path, read_table(path)):
        with pytest.raises(DataError, match=r"epoch times.*`lab_timezone"):
            align_lab(read_export(source), read_export(lab, role="lab"))
        found = lab_reports(align_lab(read_export(source), local), "C4")
        assert [str(time) for time in found.iloc[0, :2]] == [f"{D} 06:02:00", f"{D} 08:00:00"]
        assert str(read_table(source, timezone="Europe/Berlin").index[0]) == f"{D} 07:00:00+01:00"


def test_a_lab_in_epoch_times_needs_a_process_whose_zone_is_known(exports, write):
    lab = read_export(write("time,C4", "1710482520,0.5"), role="lab")
    with pytest.raises(DataError, match=r"epoch times.* `timezone"):
        align_lab(read_export(exports / "pi-sampled.csv"), lab)
    assert align_lab(read_export(exports / "epoch-ms-newest-first.csv"), lab).table.index[0].hour == 6
    zoned = read_export(write("time,A", f"{D} 07:00+01:00,1", f"{D} 08:00+01:00,2"))
    assert str(align_lab(zoned, lab).table.index[0]) == f"{D} 07:02:00+01:00"


def test_units_are_not_mixed_across_files_or_through_a_plain_table(write):
    files = [
        write(
            "Sample ID,time,component,result,unit", f"{n},{D} {n}:00,C4,5,{unit}", f"{n},{D} {n}:00,RVP,6,kPa"
        )
        for n, unit in ((10, "wt%"), (14, "ppm"))
    ]
    for source in (files, read_table(files)):
        with pytest.raises(DataError, match="'wt%' and 'ppm'"):
            reports(source)
        assert len(reports(source, "RVP")) == 2


def test_the_serial_numbers_of_samples_are_not_process_rows(write):
    process = read_export(write("A,B", *(f"{i},1" for i in range(30))))
    with pytest.raises(DataError, match="3 results and no times"):
        align_lab(process, read_export(write("No.,C4", "1,0.5", "2,0.6", "4,0.7"), role="lab"))


def test_reporting_times_in_the_process_file_are_not_passed_over(write):
    path = write("time,A,C4,Reported", f"{D} 06:00,1,0.5,{D} 11:00", f"{D} 07:00,2,0.6,{D} 12:00")
    with pytest.raises(DataError, match=r"as `lab` too"):
        SoftSensor("C4").records(path)
    records = SoftSensor("C4").records(path, path)
    assert pd.to_datetime(records.results["reported_at"]).dt.hour.tolist() == [11, 12]


@pytest.mark.parametrize(("value", "left"), [(5, [0.5]), (0.5, [0.5, NAN])])
@pytest.mark.parametrize("sample_id", ["s1", ""])
def test_a_rejection_finds_its_sample_by_id_in_any_case_or_else_by_time(write, sample_id, value, left):
    rejection = f"{sample_id},{D} 06:00,{D} 09:00,C4,{value},Rejected"
    path = write(LONG, f"S1,{D} 06:00,{D} 08:00,C4,0.5,Authorised", rejection)
    assert_array_equal(reports(path)["value"], left)
