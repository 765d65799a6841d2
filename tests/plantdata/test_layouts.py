from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from softsense import read_table
from softsense.errors import DataError
from softsense.plantdata import read_export

T0, T1, T2 = "2024-03-15 06:00", "2024-03-15 06:01", "2024-03-15 06:02"
BODY = [f"{T0},1.5,10", f"{T1},2.5,20"]
SMALL = pd.DataFrame(
    {"A": [1.5, 2.5], "B": [10.0, 20.0]}, pd.DatetimeIndex([T0, T1], name="time").as_unit("ns")
)
SAMPLES = (
    "aveva-long.csv chinese-gbk.csv epoch-ms-newest-first.csv european-excel.csv ip21-long.csv phd-long.csv "
    "pi-compressed.csv pi-sampled.csv wincc-log.csv wincc-trend-utf16.csv workbook.xlsx"
)


@pytest.mark.parametrize("name", SAMPLES.split())
def test_every_sample_gives_the_same_table_and_accounts_for_its_bad_cell(exports, expected, name):
    export = read_export(exports / name)
    assert_frame_equal(export.table, expected, check_like=True)
    assert export.dropped[["tag", "cells"]].to_numpy().tolist() == [["FC102", 1]]
    assert_frame_equal(read_table(export.table), export.table)


def test_units_and_descriptions_are_kept(exports):
    export = read_export(exports / "pi-sampled.csv")
    assert export.units == {"TI101": "degC", "FC102": "kg/h"}
    assert export.descriptions["TI101"] == "Top temperature"
    assert read_export(exports / "chinese-gbk.csv").units == {"TI101": "℃", "FC102": "kg/h"}


@pytest.mark.parametrize(
    "lines",
    [
        ["Column K-1, one-minute values", "", "time,A,B", *BODY],
        ["Plant,K1", "Exported,2024-04-01 10:00", "Rows,2", "time,A,B", *BODY],
        [f"From:,{T0},To:,{T1}", "time,A,B", *BODY],
        ["2024-04-01", "time,A,B", *BODY],
        ["# written by the historian, version 3", "time,A,B", *BODY],
        ["sep=,", "time,A,B", *BODY],
        [",Top,Bottom", "time,A,B", *BODY],
        [",A,B", "Time,degC,kg/h", *BODY],
        ["Tag,A,B", "Description,Top temperature,Reflux", "Units,degC,kg/h", *BODY],
        ["time,A,B", BODY[0], "", ",,", "   ", "time,A,B", BODY[1], "Total,4.0,30", "(2 rows affected)"],
        [" time , A , B ", f" {T0} , 1.5 , 10 ", f"{T1}, 2.5, 20"],
        ["time,A,B,", *(line + "," for line in BODY)],
        ["time,A,B", *(line + "," for line in BODY)],
        [",time,A,B", f"0,{BODY[0]}", f"1,{BODY[1]}"],
        ["No.,time,A,B", f"1,{BODY[0]}", f"2,{BODY[1]}"],
        ["A,B,When", f"1.5,10,{T0}", f"2.5,20,{T1}"],
        ["Time,Date,A,B", "06:00,2024-03-15,1.5,10", "06:01,,2.5,20"],
        ["year,month,day,hour,minute,A,B", "2024,3,15,6,0,1.5,10", "2024,3,15,6,1,2.5,20"],
        ["start,end,A,B", f"2024-03-15 05:59,{T0},1.5,10", f"{T0},{T1},2.5,20"],  # known at its end
        ["alku,loppu,A,B", f"2024-03-15 05:59,{T0},1.5,10", f"{T0},{T1},2.5,20"],
        ["time,A,End time,B", f"{T0},1.5,{T2},10", f"{T1},2.5,{T2},20"],
        ["time,A,B,Quality", *(line + ",Good" for line in BODY)],
        ["time|A|B", f"{T0}|1.5|10", f"{T1}|2.5|20"],
        ["time\tA\tB", f"{T0}\t1,5\t10", f"{T1}\t2,5\t20"],
        ["time A B", f"{T0} 1.5 10", f"{T1} 2.5 20"],
        ["Date Time A B", f"{T0} 1.5 10", f"{T1} 2.5 20"],
        ["time               A    B", f"{T0}   1.5  10", f"{T1}   2.5  20"],
        ["time,A,A Quality,B,B Quality", f"{T0},1.5,Good,10,192", f"{T1},2.5,Good,20,192"],
        ["A,,B,", "Time,Value,Time,Value", f"{T0},1.5,{T0},10", f"{T1},2.5,{T1},20"],
        ["A,,B,", "Anzahl,2,Anzahl,2", f"{T0},1.5,{T0},10", f"{T1},2.5,{T1},20"],
        ["Time,A,Time,B", f"{T0},1.5,{T0},10", f"{T1},2.5,{T1},20"],
        ["A,,,B,", f"{T0},1.5,,{T0},10", f"{T1},2.5,,{T1},20"],
        [f"A,{T0},1.5", f"B,{T0},10", f"A,{T1},2.5", f"B,{T1},20"],
        ["when,what,much", f"{T0},A,1.5", f"{T0},B,10", f"{T1},a ,2.5", f"{T1},B,20"],
        ["Report,2024-04-01", "tag,time,value", f"A,{T0},1.5", f"A,{T1},2.5", f"B,{T0},10", f"B,{T1},20"],
    ],
    ids=lambda lines: lines[0],
)
def test_a_table_is_found_however_it_is_dressed(write, lines):
    assert_frame_equal(read_table(write(*lines)), SMALL)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_the_encoding_is_found_even_if_the_first_lines_are_plain(write, encoding):
    times = pd.date_range(T0, periods=100, freq="min")
    lines = [f"{t},1.5,{'Läuft' if i > 90 else 'Aus'}" for i, t in enumerate(times)]
    assert read_table(write("time,A,state", *lines, encoding=encoding))["state"].iloc[-1] == "Läuft"


def test_a_named_encoding_overrides_the_guess_and_a_wrong_one_is_explained(write):
    path = write("time,Температура,B", *BODY, encoding="koi8-r")
    assert list(read_table(path, encoding="koi8-r")) == ["Температура", "B"]
    with pytest.raises(DataError, match="`encoding"):
        read_table(path, encoding="utf-8")


def test_empty_cells_in_aligned_text_stay_in_their_columns(write):
    path = write("   A    B    C", " 1.5   10    7", " 2.5         8", "       30    9")
    assert_array_equal(read_table(path), [[1.5, 10, 7], [2.5, np.nan, 8], [np.nan, 30, 9]])
    with pytest.raises(DataError, match="do not line up"):
        read_table(write("A B C", "1.5 10 7", "22.5 8", "3 300 9"))


def test_columns_without_a_header_are_numbered_and_small_numbers_are_no_clock(write):
    table = read_table(write(" 0.1\t 5.0\t", " 0.2\t 6.0\t", " 0.3\t 4.0\t"))
    assert list(table) == ["c0", "c1"] and list(table.index) == [0, 1, 2]
    table = read_table(write("time,u1,y", "1,0.5,7", "2,0.6,8", "3,0.4,9"))
    assert list(table) == ["u1", "y"] and list(table.index) == [0, 1, 2]


def test_a_header_is_told_from_the_rows_around_it_without_a_clock(write):
    assert list(read_table(write("Plant A, unit 2", "A,B", "1,2", "3,4"))) == ["A", "B"]
    assert_array_equal(read_table(write("A,B", "Bad,Bad", "1,2")), [[np.nan, np.nan], [1, 2]])
    assert len(read_table(write("0,1,2", "5.5,6.5,7.5"))) == 1
    assert list(read_table(write("T,P", "80.1,1", "80.2,2", "80.3,4"))) == ["T", "P"]


def test_files_without_a_clock_join_in_the_order_given(write):
    one, two = write("A,B", "3,4", "Bad,Bad", "", name="z.csv"), write("b,a", "2,1", "Total,1", name="a.csv")
    assert_array_equal(read_table(one, two), [[3, 4], [np.nan, np.nan], [1, 2]])
    with pytest.raises(DataError, match="No times"):
        read_table(one, write("time,A,B", *BODY))


def test_overlapping_files_join_whatever_their_order_and_letter_case(write):
    later = write("TIME;a ;b", f"{T1};2,5;20", f"{T2};3,5;30")
    assert_array_equal(read_table(later, write("time,A,B", *BODY)), [[1.5, 10], [2.5, 20], [3.5, 30]])


def test_files_of_one_tag_each_do_not_overwrite_each_other(write):
    with pytest.raises(DataError, match="both call their column 'Value'"):
        read_table(*(write("Time,Value", f"{T0},{n}", f"{T1},{n}") for n in (1, 2)))


def test_two_units_with_the_same_tag_names_do_not_overwrite_each_other(write):
    one = write("time,A,B", *BODY)
    with pytest.raises(DataError, match="different values, and both call their column 'B'"):
        read_table(one, write("time,A,B", f"{T0},1.5,70", f"{T1},2.5,60"))
    assert read_table(one, write("time,A,B", f"{T0},1.52,10", f"{T1},2.48,20"))["A"].tolist() == [1.52, 2.48]


def test_a_tag_in_two_units_of_measure_is_marked_even_in_a_plain_table(write):
    files = [write("time,A,B", ",°C,kg/h", BODY[0]), write("time,A,B", ",degC,t/h", BODY[1])]
    for source in (files, read_table(files)):
        assert read_export(source).mixed_units == {"B": "The files give B in 'kg/h' and 't/h'"}


def test_a_line_without_its_last_empty_fields_is_read(write):
    assert_array_equal(read_table(write("time,A,B", BODY[0], f"{T1},2.5")), [[1.5, 10], [2.5, np.nan]])


def test_sheets_join_and_notes_are_left_out(workbook):
    first, second = (datetime.fromisoformat(t) for t in (T0, T1))
    path = workbook(
        notes=[["Exported by", "night shift"], ["Rows", 2]],
        march=[["Time", "A", "B"], [first, 1.5, 10]],
        april=[[], [None, "Day", "Clock", "A", "B"], [None, date(2024, 3, 15), time(6, 1), "2,5", 20]],
        lab=[["Sample ID", "Sampled", "C4"], [7, second, 0.5]],
    )
    assert_frame_equal(read_table(path), SMALL)
    assert len(read_table(path, sheet="April")) == 1
    assert read_export(path, role="lab").table["C4"].tolist() == [0.5]
    with pytest.raises(DataError, match="It has 'notes', 'march'"):
        read_table(path, sheet="May")


def test_a_lab_export_among_the_process_files_is_neither_dropped_nor_joined(write, workbook):
    rows = [["Sample ID", "Sampled", "C4"], ["7", T1, "0.5"]]
    for lab in (workbook(lab=rows), write(*map(",".join, rows))):
        with pytest.raises(DataError, match=f"{lab.name}.* holds lab results.*`lab`"):
            read_export([write("time,A,B", *BODY), lab], role="process")


def test_one_pair_alone_is_named_as_it_is_among_others(write):
    assert list(read_table(write("TI101 Time;TI101 ValueY", f"{T0};1,5"))) == ["TI101"]
    assert list(read_table(write("Time,Calorific value", f"{T0},1.5"))) == ["Calorific value"]


def test_a_stray_nul_does_not_make_a_file_binary(write):
    assert_frame_equal(read_table(write("time,A\0,B", *BODY)), SMALL)


def test_an_export_prints_as_a_short_account(exports):
    lines = repr(read_export(exports / "pi-sampled.csv")).splitlines()
    assert lines[0].endswith(f"pi-sampled.csv: wide, 6 rows, from {T0}:00 to 2024-03-15 06:05:00")
    assert lines[3].split() == ["FC102", "kg/h", "5", "1"]


def test_a_spreadsheets_own_numbers_are_never_taken_for_thousands(workbook):
    rows = [["time", "A"], [T0, 1.234], [T1, "2,5"], [T2, "#N/A"]]
    assert_array_equal(read_table(workbook(data=rows))["A"], [1.234, 2.5, np.nan])


def test_a_pandas_table_gets_the_same_checks_and_is_left_alone():
    frame = pd.DataFrame({"Time": [T1, T0, T2], " A": ["2,5", 1.5, "Bad"], "B": [20, 10, np.inf]})
    before = frame.copy()
    table = read_table(frame)
    assert_frame_equal(table[:2], SMALL)
    assert table.iloc[2].isna().all()
    table.iloc[0, 1] = 0
    assert_frame_equal(frame, before)


def test_a_pandas_table_keeps_its_own_row_numbers():
    frame = pd.DataFrame({"A": [1.0, np.nan, 3.0]}, pd.Index([45000, 45001, 45005], name="time"))
    assert_frame_equal(read_table(frame), frame)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([""], "no rows of data"),
        (["time,A,B"], "no rows of data"),
        (["time,A,B", f"{T0},1,5,10"], "line 2: expected 3 fields and found 4"),
        (["time,A,B", BODY[0], f"{T1},10.1", f"{T2},2,10"], "line 3: expected 3 fields and found 2"),
        (["time,A,B", BODY[0], "time,B,A", BODY[1]], "line 3: a second header"),
        (["Tag," + ",".join([T0, T1, T2]), "A,1,2,3", "B,4,5,6"], "Transpose"),
        (["time,A", "########,1", "########,2"], "holds no times"),
        (["time,A", *(f"1.71048E+12,{i}" for i in range(5))], "rounded the times"),
        (["time,A", "2024-13-45 06:00,1", f"{T1},2"], "line 2: the time"),
        (["time,A", f"{T1},2", "2024-13-45 06:00,1"], "line 3: the time"),
        (["sampled,reported,y", f"{T0},08:00 15/03/2024,1"], "not a time that can be read"),
        (["time,A,A_quality", f"{T0},1,0", f"{T1},2,1"], "`good_quality"),
        (["time,Value", *(f"{t},{x}" for t in (T0, T1, T2) for x in (81, 1040))], "take turns"),
        (["time,A,A", *BODY], "two different columns named 'A'"),
        (["time,A,note", f'{T0},1,"open', f"{T1},2,x", f"{T2},3,y"], "quote"),
        (["time,A", "day 1 noon,1", "day 2 noon,2"], "not a time that can be read"),
        (["time,line,A,B", *(f"{t},{x},1,2" for t in (T0, T1, T2) for x in "EW")], "differ in 'line'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(write, lines, cause):
    with pytest.raises(DataError, match=cause):
        read_table(write(*lines))


def test_a_number_cut_off_with_the_last_line_is_not_used(write):
    export = read_export(write("time,A,B", *BODY, f"{T2},3", end=""))
    assert_frame_equal(export.table, SMALL)
    assert "cut short" in export.notes[0]


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(DataError, match="There is no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="is a folder"):
        read_table(tmp_path)
