"""Files as their owners save them. Those in `owners/` are made up, each after a kind that plants have."""

from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from softsense import SoftSensor, read_table
from softsense.errors import DataError, SettingsError
from softsense.plantdata import check_settings_used, read_export, read_plant
from softsense.settings.reading import ReadSettings

OWNERS = Path(__file__).parent / "owners"
NAN = np.nan
HOURS = pd.date_range("2024-03-13", periods=72, freq="h", name="time", unit="ns")
T0, T1, T2 = (str(hour) for hour in HOURS[1:4])


def rows_at(times, *columns):
    return [[t.to_pydatetime(), *cells] for t, *cells in zip(times, *columns, strict=False)]


@pytest.mark.parametrize("lab_given", [False, True])
@pytest.mark.parametrize(
    ("language", "tags"), [("en", ["blast_temp", "blast_flow"]), ("zh", ["风温", "风量"])]
)
def test_the_sheet_that_holds_the_target_on_its_own_times_is_the_lab_table(language, tags, lab_given):
    path = OWNERS / f"lab-sheet-{language}.xlsx"
    process, lab = read_plant(path, path if lab_given else None, ReadSettings(), "si")
    assert list(process.table) == tags and len(process.table) == 240
    assert list(lab.table) == ["SI", "TI", "S"] and len(lab.table) == 560
    assert lab.table["SI"]["2024-03-13 00:36:40"] == 0.313


def test_a_long_lab_sheet_is_known_by_the_target_among_its_names(workbook):
    results = rows_at(HOURS[::8].repeat(2), ["rikki", "tiheys"] * 9, np.arange(18.0))
    path = workbook(a=[["aika", "nimi", "arvo"], *results], b=[["aika", "F"], *rows_at(HOURS, range(72))])
    process, lab = read_plant(path, None, ReadSettings(), "rikki")
    assert list(process.table) == ["F"] and lab.table["rikki"].tolist() == list(range(0, 18, 2))


def test_a_target_on_the_times_of_the_history_or_in_only_some_months_is_a_column_of_it(workbook):
    march = [["time", "A", "B"], *rows_at(HOURS[:36], range(36), range(36))]
    april = [["time", "A", "B", "y"], *rows_at(HOURS[36:], range(36), range(36), range(36))]
    outputs = [["time", "y"], *rows_at(HOURS[:36], range(36))]
    for other in (april, outputs):
        process, lab = read_plant(workbook(march=march, other=other), None, ReadSettings(), "y")
        assert lab is None and list(process.table) == ["A", "B", "y"]


def test_a_sheet_of_events_is_left_out():
    process, lab = read_plant(OWNERS / "event-log-sheet.xlsx", None, ReadSettings(), "AT3")
    assert lab is None and list(process.table) == ["FT1", "TT2", "AT3"] and len(process.table) == 150
    assert "'Audit Trail' has few columns of numbers" in process.notes[0]


def test_a_sheet_of_events_is_left_out_though_they_are_numbered(workbook):
    events = rows_at(HOURS + timedelta(minutes=7), range(72), ["P1"] * 72, ["Alarm"] * 72)
    history = [["time", "A", "y"], *rows_at(HOURS, range(72), range(72))]
    path = workbook(log=[["Zeit", "Lfd", "Objekt", "Meldung", "Alt"], *events], data=history)
    process, lab = read_plant(path, None, ReadSettings(), "y")
    assert lab is None and list(process.table) == ["A", "y"]


def test_tags_with_one_description_keep_their_own_names(write):
    table = read_table(write("time,In,,Out,T1,T2", ",S,RON,RON,Temperature,Temperature", f"{T0},1,2,3,4,5"))
    assert list(table) == ["In S", "In RON", "Out RON", "T1", "T2"]


def test_a_table_may_have_more_text_than_numbers(write):
    table = read_table(write("line,grade,crew,y", *(f"East,A,Night,{i}.5" for i in range(50))))
    assert list(table) == ["line", "grade", "crew", "y"] and len(table) == 50


def test_names_come_from_both_header_rows():
    export = read_export(OWNERS / "two-row-header.xlsx")
    groups = [f"{group} {name}" for group in ("Feed", "Product") for name in ("Sulphur", "RON")]
    assert list(export.table) == [*groups, "FC101.PV", "TI102.PV"]
    assert export.table["Product RON"].iloc[0] == 87.56
    assert export.descriptions["TI102.PV"] == "Bed temperature" and not export.units


@pytest.mark.parametrize(
    "header",
    [
        [",In,,Out,", "time,S,RON,S,RON"],
        ["time,In,,Out,", ",S,RON,S,RON"],
        ["Unit 3", "", "Zeit,In,In,Out,Out", ",S,RON,S,RON", ",ppm,-,ppm,-"],
        [",In,In,Out,Out", ",S,RON,S,RON", "time,,,,"],
    ],
)
def test_a_group_heads_its_columns_however_the_two_rows_are_written(write, header):
    table = read_table(write(*header, f"{T0},1,2,3,4", f"{T1},5,6,7,8"))
    assert list(table) == ["In S", "In RON", "Out S", "Out RON"] and table["Out S"].tolist() == [3, 7]


def test_the_rows_of_the_header_can_be_named(write, workbook):
    rows = [["Spectra", "of", "May"], [], [900, 902, 904], ["%", "%", "%"], [0.5, 0.6, 0.7]]
    for path in (write(*(",".join(map(str, row)) for row in rows)), workbook(data=rows)):
        export = read_export(path, ReadSettings(header_rows=3))
        assert export.table.to_dict("list") == {"900": [0.5], "902": [0.6], "904": [0.7]}
        assert export.units["902"] == "%"
    assert list(read_table(write("time,In,Out", ",S,RON", f"{T0},1,2"), header_rows="1,2")) == [
        "In S",
        "Out RON",
    ]
    assert len(read_table(write("0,1,2", "5,6,7"), header_rows=0)) == 2


def test_date_cells_may_go_on_as_day_numbers():
    table = read_table(OWNERS / "dates-then-serials.xlsx")
    assert list(table.index) == list(pd.date_range("2024-03-13", periods=40, freq="min"))


@pytest.mark.parametrize("dated", [slice(2), slice(-2, None), slice(5, None), slice(30, 32)])
@pytest.mark.parametrize("first", [[], [7.5]], ids=["time first", "time second"])
def test_dates_and_day_numbers_mix_in_any_share_and_order(workbook, dated, first):
    cells = [45364 + hour / 24 for hour in range(72)]
    cells[dated] = HOURS[dated].to_pydatetime()
    rows = [[*first, cell, i + 0.5] for i, cell in enumerate(cells)]
    assert list(read_table(workbook(data=[[*["B"] * len(first), "Aika", "A"], *rows])).index) == list(HOURS)


def test_day_numbers_may_follow_dates_with_the_day_first(write):
    assert list(read_table(write("time,A", "13/03/2024 01:00,1", "45364.083333,2")).index) == list(HOURS[1:3])


def test_a_remark_with_numbers_in_it_is_passed_over(write):
    assert read_table(OWNERS / "remark-row.csv").count().tolist() == [40, 40]
    for remark in (
        "1st batch is rows 2-21,,",
        "13.03.2024 pump 2 changed",
        "Note: a, b, c, d and e",
        ",see 2-3,",
    ):
        assert len(read_table(write("time,A,B", f"{T0},1,2", remark, f"{T1},3,4"))) == 2


def test_files_that_only_excel_opens_are_named_for_what_they_are(write):
    with pytest.raises(DataError, match=r"an Excel 4 file\. .*save it as \.xlsx"):
        read_table(OWNERS / "excel4.xls")
    with pytest.raises(DataError, match=r"a web page .*save it as \.xlsx"):
        read_table(write("<html><table><tr><td>1</td></tr></table></html>", name="export.xls"))


@pytest.mark.parametrize("settings", [{}, {"decimal": "."}])
def test_points_in_another_column_settle_the_mark(settings):
    export = read_export(OWNERS / "points-and-mangled.csv", ReadSettings(**settings))
    assert export.table.iloc[0][["water", "size"]].tolist() == [1.57, 120.741]
    assert export.table["tensile"].isna().all() and "misplaced" in export.dropped["reason"][0]
    assert "decimal commas" not in export.formats


def test_dates_with_a_prefix_are_read_and_ordered(write):
    table = read_table(OWNERS / "prefixed-dates.csv")
    assert list(table.index) == list(pd.date_range("2024-01-01", "2024-03-30"))
    assert table["c1"]["2024-03-01"] == 41504
    weekdays = write("Tag;A", "Mi 13.03.2024 06:00;1", "Do 14.03.2024 06:00;2")
    assert read_table(weekdays).index.day.tolist() == [13, 14]
    batches = read_table(write("time,lot,A", f"{T0},L-2024-01-05,1", f"{T1},L-2024-01-06,2"))
    assert batches["lot"].tolist() == ["L-2024-01-05", "L-2024-01-06"]


def test_the_end_of_a_period_is_its_time(write):
    assert str(read_table(OWNERS / "start-end.csv").index[0]) == "2024-03-13 00:04:00"
    russian = write("Конец,Начало,Выгружено,P", f"{T1},{T0},2024-05-01,1", f"{T2},{T1},2024-05-01,2")
    assert list(read_table(russian).index) == list(HOURS[2:4])
    shifts = ["13.03.2024;06:00;14:00;1", "13.03.2024;14:00;22:00;2", "13.03.2024;22:00;06:00;3"]
    table = read_table(write("Date;Alku;Loppu;P", *shifts), grid="8h")
    assert table["P"].to_dict() == dict(zip(HOURS[[16, 24, 32]], [1, 2, 3], strict=True))


def test_status_columns_as_tagreader_writes_them_blank_bad_values():
    for settings in ({}, {"good_quality": "0"}):
        table = read_table(OWNERS / "tagreader-status.csv", **settings)
        assert table.count().to_dict() == {"TI101": 55, "FC102": 55} and table.min().min() > 30


@pytest.mark.parametrize(
    ("names", "good", "bad"),
    [
        ("TI101,TI101_q", 0, 2),
        ("TI101 (degC),Q TI101", 192, 0),
        ("TI101.PV,TI101.Status", 1, 0),
        ("风温,风温状态", 0, 1),
        ("TI101,TI101 Güte", "gut", "schlecht"),
    ],
)
def test_a_column_of_a_few_codes_named_after_a_tag_is_its_quality(write, names, good, bad):
    cells = [(80.5, good), (0, bad), (81.5, good), (0, bad), (80.1, good)]
    table = read_table(
        write(f"time,{names}", *(f"{t},{v},{c}" for t, (v, c) in zip(HOURS, cells, strict=False)))
    )
    assert_array_equal(table.T, [[80.5, NAN, 81.5, NAN, 80.1]])


@pytest.mark.parametrize(
    ("name", "usual", "other"),
    [("F1.MODE", 0, 1), ("F1.SP", 0, 50), ("F1 pump", 1, 0), ("F1 leak", 0, 0.2), ("F1 status", "On", "Off")],
)
def test_a_mode_a_set_point_or_a_state_named_after_a_tag_is_a_tag(write, name, usual, other):
    lines = [f"{T0},40.1,{usual}", f"{T1},0,{other}", f"{T2},40.3,{usual}"]
    assert read_table(write(f"time,F1,{name}", *lines)).count().to_dict() == {"F1": 3, name: 3}


def test_codes_that_the_values_do_not_explain_are_asked_about(write):
    path = write("time,P1,P1 status", *(f"{t},{i},{i // 3}" for i, t in enumerate(HOURS[:6])))
    with pytest.raises(DataError, match="`good_quality`"):
        read_table(path)
    assert read_table(path, good_quality="1").count().to_dict() == {"P1": 3}
    assert read_table(path, good_quality="0,1").count().to_dict() == {"P1": 6, "P1 status": 6}


def test_a_long_table_with_a_quality_is_known_in_any_language(write):
    lines = [f"{t},{tag},{i + 0.5},{192 if i else 0}" for i, t in enumerate(HOURS[:2]) for tag in "AB"]
    assert_array_equal(read_table(write("aika,positio,arvo,laatu", *lines)), [[NAN, NAN], [1.5, 1.5]])


def test_a_pandas_table_reads_as_its_csv_does(exports, tmp_path):
    path = OWNERS / "recorded-joined.csv"
    assert read_table(path).isna().mean().max() < 0.02
    assert_frame_equal(read_table(pd.read_csv(path, index_col=0, parse_dates=True)), read_table(path))
    pairs = tmp_path / "pairs.csv"
    pairs.write_text(f"Time,A,Time,B\n{T0},1,{T1},5\n{T2},2,{T2},6\n")
    blanks = tmp_path / "blanks.csv"
    pd.DataFrame({"A": [1, NAN, 3.5], "B": [4, NAN, 6.5]}).to_csv(blanks)
    others = [exports / name for name in ("pi-compressed.csv", "aveva-long.csv", "lims-long.csv")]
    for file in (path, pairs, blanks, OWNERS / "tagreader-status.csv", OWNERS / "start-end.csv", *others):
        assert_frame_equal(read_table(pd.read_csv(file)), read_table(file))


def test_columns_in_two_levels_read_as_their_csv_does(tmp_path):
    columns = pd.MultiIndex.from_product([["In", "Out"], ["S", "RON"]])
    frame = pd.DataFrame(np.arange(288.0).reshape(72, 4), HOURS, columns)
    frame.to_csv(tmp_path / "levels.csv")
    assert_frame_equal(read_table(tmp_path / "levels.csv"), read_table(frame))


def test_a_header_one_field_short_leaves_the_first_column_unnamed(write):
    table = read_table(OWNERS / "header-one-short.csv")
    assert table.iloc[0].to_dict() == {"TI101": 79.55, "FC102": 39.55} and table.index[0] == HOURS[0]
    numbered = write('"time";"A"', f'"1";{T0};1,5', f'"2";{T1};2,5')
    assert read_table(numbered).to_dict("list") == {"A": [1.5, 2.5]}
    assert list(read_table(write("A,B,", f"{T0},1.5,2,", f"{T1},2.5,3,"))) == ["A", "B"]
    assert list(read_table(write('"A","B"', f'"{T0}",1,5', f'"{T1}",2,5'))) == ["A", "B"]
    assert list(read_table(write("A,,B", f"{T0},1.5,{T0},2", f"{T1},2.5,{T1},3"))) == ["A", "B"]
    whole = write("A,B", f"{T0},1,5", f"{T1},2,5")  # or else A is the time, and B is 1,5
    with pytest.raises(DataError, match=r"decimal comma.*`header_rows`"):
        read_table(whole)
    assert read_table(whole, header_rows=1).to_dict("list") == {"A": [1, 2], "B": [5, 5]}


def test_times_of_day_may_be_written_with_points():
    table = read_table(OWNERS / "dotted-times.csv")
    assert list(table) == ["NOx", "T"] and str(table.index[0]) == "2023-06-13 06:00:00"
    assert set(table.index.diff()[1:]) == {pd.Timedelta("1h")}


@pytest.mark.parametrize("form", ["%H.%M.%S", "%Hh%M", "%H.%M", "%H,%M", "%H%M", "%I:%M %p"])
@pytest.mark.parametrize("step", ["1h", "10min"])
def test_the_clock_is_whichever_pair_of_columns_reads_as_times(write, form, step):
    times = pd.date_range("2024-03-13", "2024-03-15", freq=step)
    lines = [f"{t:%d.%m.%y};{t.strftime(form)};{i}" for i, t in enumerate(times)]
    table = read_table(write("pvm;klo;A", *lines))
    assert list(table) == ["A"] and list(table.index) == list(times)


def test_hours_from_1_to_24_are_a_clock_and_hours_of_running_are_a_tag(write):
    lines = [f"{t:%Y-%m-%d},{t.hour + 1},{i}" for i, t in enumerate(HOURS)]
    assert list(read_table(write("päivä,tunti,A", *lines)).index) == list(HOURS + timedelta(hours=1))
    daily = [f"2024-03-{13 + i},{hours},1" for i, hours in enumerate([24, 3, 24, 24, 3, 24])]
    assert list(read_table(write("Date,Time,A", *daily))) == ["Time", "A"]


def test_a_duration_beside_the_time_of_day_is_not_the_end_of_a_period(workbook):
    rows = [[datetime(2024, 3, 13), time(hour), time(0, 20), hour] for hour in (6, 7, 8)]
    assert read_table(workbook(data=[["pvm", "klo", "kesto", "A"], *rows])).index.hour.tolist() == [6, 7, 8]


@pytest.mark.parametrize("form", ["%H:%M %d/%m/%Y", "%Y-%j %H", "%d%m%Y_%H%M", "%a %b %d %H:%M:%S %Y"])
def test_a_format_settles_times_that_are_not_recognised(write, form):
    path = write("time;A", *(f"{t.strftime(form)};{i}" for i, t in enumerate(HOURS)))
    with pytest.raises(DataError, match="`time_format"):
        read_table(path)
    assert list(read_table(path, time_format=form).index) == list(HOURS)


def test_times_that_are_not_recognised_do_not_pass_for_a_text_tag(write):
    with pytest.raises(DataError, match=r"'Waktu' is not a time.*`time_format"):
        read_table(write("Waktu,A", "06:00 15/03/2024,1", "07:00 15/03/2024,2"))


def test_a_format_may_describe_only_the_time_of_day(write):
    path = write("date,at,A", *(f"{t:%Y-%m-%d},{t:%H} Uhr 00,{i}" for i, t in enumerate(HOURS)))
    with pytest.raises(DataError, match="`time_format"):
        read_table(path)
    assert list(read_table(path, time_format="%H Uhr %M").index) == list(HOURS)
    with pytest.raises(SettingsError, match="no year"):
        read_table(path, time_format="%d-%H:%M")


@pytest.mark.parametrize(
    "setting",
    [
        {"good_quality": "0"},
        {"sheet": "data"},
        {"lab_sheet": "data"},
        {"sample_point": "top"},
        {"sample_time": "06:00"},
        {"lab_timezone": "UTC"},
        {"time_column": "A"},
        {"time_format": "%Y%j"},
        {"lab_header_rows": 1},
        {"decimal": ","},
        {"dayfirst": False},
    ],
    ids=str,
)
def test_a_setting_that_has_no_effect_is_an_error(write, setting):
    with pytest.raises(SettingsError, match=f"`{next(iter(setting))}` has no effect on .*export1.csv"):
        read_table(write("time,A", "13/03/2024 06:00,1.5", "13/03/2024 07:00,2.5"), **setting)


def test_settings_for_times_or_text_are_errors_without_them(workbook):
    for setting in ({"grid": "1min"}, {"timezone": "UTC"}, {"encoding": "cp1252"}, {"decimal": "."}):
        with pytest.raises(SettingsError, match="has no effect"):
            read_table(workbook(data=[["A"], [1.5], [2.5]]), **setting)


def test_a_setting_needs_an_effect_on_only_one_file_and_leaves_the_others_alone(write):
    process = write("Aika,Loppu,A,B", f"{T0},{T1},1.5,1.234", f"{T1},{T2},2.5,1.235")
    lab = write("Näyte;y", "03/04/2024;1,234")
    settings = ReadSettings(time_column="aika", decimal=",", dayfirst=True, sample_time="06:00")
    history, results = exports = read_plant(process, lab, settings, "y")
    check_settings_used(exports)
    assert history.table["B"][T0] == 1.234 and results.table["y"]["2024-04-03 06:00"] == 1.234


def test_a_grid_far_finer_than_the_readings_is_refused():
    with pytest.raises(DataError, match="Give a longer `grid`"):
        read_table(pd.DataFrame({"A": range(60)}, pd.date_range(T0, periods=60, freq="min")), grid="0.06s")


@pytest.mark.parametrize("role", ["process", "lab"])
def test_a_long_table_too_sparse_for_its_size_is_refused(role):
    times = pd.date_range(T0, periods=120_000, freq="s")
    table = pd.DataFrame({"tag": [f"T{i % 300}" for i in range(len(times))], "value": 1.0}, times)
    with pytest.raises(DataError, match="cells is past the limit"):
        read_export(table, ReadSettings(grid="1s"), role=role)


def test_a_sensor_learns_from_one_workbook_and_reapplies_its_settings_without_complaint(tmp_path):
    book = OWNERS / "lab-sheet-zh.xlsx"
    with pytest.raises(SettingsError, match="`good_quality` has no effect"):
        SoftSensor("SI", read={"good_quality": "0"}).records(book)
    records = SoftSensor("SI").records(book)
    assert list(records.process.table) == ["风温", "风量"] and len(records.lab.table) == 560

    coded = OWNERS / "tagreader-status.csv"
    SoftSensor("TI101", method="single", read={"good_quality": "0"}).fit(coded).save(tmp_path / "model")
    read_table(coded).to_csv(plain := tmp_path / "plain.csv")
    assert len(SoftSensor.load(tmp_path / "model").predict(plain)) == 60
    assert len(SoftSensor.load(tmp_path / "model").records(plain).times) == 60
