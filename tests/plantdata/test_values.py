import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from softsense import read_table
from softsense.errors import DataError
from softsense.plantdata import read_export

NAN = np.nan


def minutes(n):
    return pd.date_range("2024-03-15", periods=n, freq="min")


@pytest.fixture
def column(write):
    def column(*cells, separator=";"):
        rows = zip(minutes(len(cells)), cells, strict=True)
        return write(f"time{separator}A", *(f"{time}{separator}{cell}" for time, cell in rows))

    return column


def test_status_text_is_missing_and_counted_by_reason(column):
    words = (
        "Bad|Bad Input|I/O Timeout|Shutdown|Intf Shut|Pt Created|No Data|Calc Failed|Scan Timeout|Comm Fail|"
        "#N/A|#VALUE!|-|ND|Störung|inf"
    )
    for word in words.split("|"):
        export = read_export(column(word, word, "1.5", " ", word, "2"))
        assert_array_equal(export.table["A"], [NAN, NAN, 1.5, NAN, NAN, 2])
        assert export.dropped.to_numpy().tolist() == [["A", word, 3], ["A", "empty", 1]]


def test_damaged_numbers_are_counted_together_with_their_reason(column):
    export = read_export(column(*(f"{i},5" for i in range(30)), "9,887,715", "1,234,567"))
    assert export.dropped.to_numpy().tolist() == [["A", "misplaced decimal marks, as in 9,887,715", 2]]


def test_status_text_far_down_a_clean_column_is_caught(column):
    table = read_table(column(*["1.5"] * 2000, "Bad", "2.5"))
    assert_array_equal(table["A"][-3:], [1.5, NAN, 2.5])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.040,50", "999,5", "1.234"], [1040.5, 999.5, 1234]),
        (["1,040.50", "999.5", "1,234"], [1040.5, 999.5, 1234]),
        (["1\u00a0040,5", "1 234"], [1040.5, 1234]),
        (["1'040.5", "2.5"], [1040.5, 2.5]),
        (["0,52", "0.48", "1,5e-3"], [0.52, 0.48, 0.0015]),
        (["−1.5", "2.5-", "(3.5)", "+4", "１２"], [-1.5, -2.5, -3.5, 4, 12]),
        (["<0.01", "> 100", "0.5"], [0.005, 100, 0.5]),
        (["1.5 bar", "2.5 bar"], [1.5, 2.5]),
        (["1.5 bar", "250 kPa", "2", "3"], [NAN, NAN, 2, 3]),
        (
            ["3019,53", "367,383", "9,887,715", *(f"{i},5" for i in range(10))],
            [3019.53, 367.383, NAN, *np.arange(0.5, 10)],
        ),
        (["TRUE", "false"], [1, 0]),
        (["1-2", "1e999", "3.5"], [NAN, NAN, 3.5]),
    ],
)
def test_numbers_are_read_however_they_are_spelled(column, cells, numbers):
    assert_array_equal(read_table(column(*cells))["A"], numbers)


@pytest.mark.parametrize("mark", ".,")
def test_a_number_that_reads_two_ways_is_not_guessed(column, mark):
    path = column("999", f"1{mark}234")
    with pytest.raises(DataError, match=r"line 3: '1.234'.*`decimal"):
        read_table(path)
    assert read_table(path, decimal=mark)["A"].iloc[1] == 1.234
    assert read_table(path, decimal=".,".replace(mark, ""))["A"].iloc[1] == 1234


def test_in_a_comma_separated_file_a_point_is_a_decimal_point(column):
    assert_array_equal(read_table(column("1.234", "Bad", separator=","))["A"], [1.234, NAN])


def test_text_tags_are_data(column):
    export = read_export(column("Running", "Shutdown", "I/O Timeout", "Stopped", "100"))
    assert export.table["A"].fillna("?").tolist() == ["Running", "Shutdown", "?", "Stopped", "100"]
    assert export.dropped["reason"].tolist() == ["I/O Timeout"]


def test_a_state_is_one_state_however_it_is_typed(column):
    assert set(read_table(column("Running", "RUNNING", "Running.", "Running", "A+", "A-"))["A"]) == {
        "Running",
        "A+",
        "A-",
    }


def test_text_tags_are_data_in_a_long_table_too(write):
    one, two = minutes(2)
    path = write("tag,time,value", f"A,{one},1.5", f"state,{one},Running", f"A,{two},Bad")
    assert read_table(path).fillna(0).to_numpy().tolist() == [[1.5, "Running"], [0, "Running"]]


@pytest.mark.parametrize("sentinel", [-200, 999, -9999, 32767, 3.4e38])
def test_a_sentinel_repeated_far_from_the_rest_is_missing(sentinel):
    values = np.random.default_rng(0).normal(80, 5, 200)
    values[[3, 50, 51]] = sentinel
    export = read_export(pd.DataFrame({"A": values}, minutes(200)))
    assert list(np.flatnonzero(export.table["A"].isna())) == [3, 50, 51]
    assert export.sentinels == {"A": (sentinel,)}


@pytest.mark.parametrize(
    "values",
    [
        [999, 999, *np.linspace(1001, 1036, 50)],
        [-200, -200, *np.linspace(-196, 20, 50)],
        [999, *np.linspace(9, 11, 50)],  # a slipped decimal point is for the sensor to screen
        [999] * 20 + [900] * 30,
    ],
)
def test_the_same_numbers_are_real_near_the_rest_or_alone(values):
    assert_array_equal(read_table(pd.DataFrame({"A": values}))["A"], values)


def test_every_huge_number_is_missing_however_many_there_are():
    export = read_export(pd.DataFrame({"A": [1.5, *np.linspace(1e30, 3e38, 20)]}))
    assert export.table["A"].count() == 1 and export.dropped["cells"].sum() == 20


def test_more_sentinels_can_be_named(column):
    export = read_export(column("-1", "0.5"))
    assert_array_equal(read_table(export.table, sentinels=[-1])["A"], [NAN, 0.5])


@pytest.fixture
def coded(write):
    def coded(header, *codes):
        return write(header, *(f"A,{t},5.5,{c}" for t, c in zip(minutes(len(codes)), codes, strict=True)))

    return coded


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("NAME,IP_TREND_TIME,IP_TREND_VALUE,IP_TREND_QLEVEL", [0, 4], [2, 6]),
        ("NAME,TS,VALUE,STATUS", [0, 4], [2, 6]),
        ("TagName,DateTime,Value,Quality", [0], [1]),
        ("tag,time,value,quality", [192], [0, 24]),
        ("VarName,TimeString,VarValue,Validity", [1], [0, 2]),
        ("TagName,TimeStamp,Value,Confidence", [100], [0]),
        ("tag,time,value,status", ["Good", "GOOD", "Good (local)"], ["Bad", "Uncertain", "Comm Fail"]),
    ],
)
def test_quality_codes_take_their_meaning_from_the_layout(coded, header, good, bad):
    assert_array_equal(read_table(coded(header, *good, *bad))["A"], [5.5] * len(good) + [NAN] * len(bad))


def test_quality_codes_of_an_unknown_layout_are_not_guessed(coded):
    path = coded("tag,time,value,quality", 1, 1, 0)
    with pytest.raises(DataError, match="`good_quality"):
        read_table(path)
    assert_array_equal(read_table(path, good_quality="1")["A"], [5.5, 5.5, NAN])


def test_a_wide_tables_quality_column_applies_to_its_tag_unless_it_is_a_measurement(write):
    one, two = minutes(2)
    table = read_table(write("time,A,A.Quality,Quality", f"{one},1,Good,98.5", f"{two},2,Bad,97"))
    assert_array_equal(table, [[1, 98.5], [NAN, 97]])
