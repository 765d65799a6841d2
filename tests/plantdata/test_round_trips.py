"""Random tables, written in every layout and dialect, must come back as they were."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from softsense import read_table
from softsense.plantdata import lab_reports, read_export, write_csv
from softsense.settings.reading import ReadSettings

NAMES = ["TI101", "FC-102.PV", "Reflux flow", "% Iron", "Temp °C", "P (bar)", "K1:LIC_7", "x, y"]
DATES = [
    "%Y-%m-%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%y %H:%M:%S",
    "%Y%m%dT%H%M%S",
]


def random_table(rng):
    rows, names = rng.integers(3, 60), rng.choice(NAMES, rng.integers(2, 6), replace=False).tolist()
    start = pd.Timestamp(2024, rng.integers(5, 9), rng.integers(13, 28), rng.integers(24))
    index = pd.date_range(
        start, periods=rows, freq=rng.choice(["10s", "1min", "15min"]), name="time", unit="ns"
    )
    values = (rng.normal(1, 1, (rows, len(names))) * 10.0 ** rng.integers(0, 5, len(names))).round(2)
    values[rng.random(values.shape) < 0.1] = np.nan
    return pd.DataFrame(values, index, names)


def lay_out(table, layout, when, number, rng):
    names, rows = list(table), [(when(t), [number(v) for v in row]) for t, *row in table.itertuples()]
    if layout == "wide":
        return [["Time", *names], *([t, *row] for t, row in (rows[i] for i in rng.permutation(len(rows))))]
    if layout == "long":
        cells = [[name, t, cell, "Good"] for t, row in rows for name, cell in zip(names, row, strict=True)]
        return [["Tag", "Timestamp", "Value", "Quality"], *(cells[i] for i in rng.permutation(len(cells)))]
    header = [cell for name in names for cell in (name, "")]
    return [header, *([cell for value in row for cell in (t, value)] for t, row in rows)]


def save_as_text(path, rng, rows_for):
    separator, comma, grouped = rng.choice(list(",;\t|")), rng.random() < 0.5, "," * (rng.random() < 0.3)
    form, status = rng.choice(DATES), rng.choice(["", "Bad", "I/O Timeout", "#N/A", "-"])

    def number(value):
        text = status if np.isnan(value) else f"{value:{grouped}.2f}"
        return text.translate(str.maketrans(".,", ",.")) if comma else text

    rows = rows_for(lambda time: time.strftime(form), number)
    rows.insert(rng.integers(1, len(rows)), [""] * len(rows[0]) * rng.integers(2))
    title = [["Unit 3 export"], ["Printed", "2024-12-24 10:00"], []][: rng.integers(4)]
    quoting = csv.QUOTE_ALL if rng.random() < 0.3 else csv.QUOTE_MINIMAL
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(title + rows)
    path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    return path


@pytest.mark.parametrize("layout", ["wide", "long", "pairs"])
@pytest.mark.parametrize("seed", range(40))
def test_text(tmp_path, layout, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    path = save_as_text(
        tmp_path / "t.csv", rng, lambda when, number: lay_out(table, layout, when, number, rng)
    )
    assert_frame_equal(read_table(path), table, check_like=True, check_freq=False, check_exact=True)


@pytest.mark.parametrize("layout", ["wide", "long", "pairs"])
@pytest.mark.parametrize("seed", range(5))
def test_workbooks(workbook, layout, seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    rows = lay_out(table, layout, pd.Timestamp.to_pydatetime, lambda v: "Bad" if np.isnan(v) else v, rng)
    assert_frame_equal(read_table(workbook(data=rows)), table, check_like=True, check_freq=False)


@pytest.mark.parametrize("seed", range(8))
def test_parquet_aligned_text_and_our_own_csv(tmp_path, seed):
    table = random_table(np.random.default_rng(seed))
    table.to_parquet(tmp_path / "parquet")
    write_csv(table, tmp_path / "ours")
    (tmp_path / "aligned").write_text(
        table.reset_index().to_string(index=False, col_space=21), encoding="utf-8"
    )
    for name in ("parquet", "ours", "aligned"):
        assert_frame_equal(read_table(tmp_path / name), table, check_freq=False)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_lab_exports(tmp_path, long, seed):
    rng = np.random.default_rng(seed)
    table, delay = random_table(rng), pd.Timedelta("2h")

    def rows_for(when, number):
        about = [([f"S{i}", when(t), when(t + delay)], row) for i, (t, *row) in enumerate(table.itertuples())]
        if not long:
            return [
                ["Sample ID", "Sampled", "Reported", *table],
                *([*a, *map(number, row)] for a, row in about),
            ]
        lines = ([*a, name, number(v)] for a, row in about for name, v in zip(table, row, strict=True))
        return [["Sample ID", "Sampled", "Reported", "Component", "Result"], *lines]

    export = read_export(save_as_text(tmp_path / "lab.csv", rng, rows_for))
    for name in table:
        found, results = lab_reports(export, name), table[name].dropna()
        assert found["value"].tolist() == results.tolist()
        assert found["sampled_at"].tolist() == results.index.tolist()
        assert (found["reported_at"] - found["sampled_at"] == delay).all()


def test_exports_that_were_read_apart_join_as_their_files_would(write):
    celsius = ["time,TI101,FC102", ",degC,t/h", ",Top temperature,Feed flow"]
    celsius += [f"2024-03-15 06:{i:02},{80 + i / 10},{-9999 if i in (3, 4) else 40 + i}" for i in range(9)]
    fahrenheit = ["time,ti101,FC102", ",degF,t/h", "2024-03-16 06:00,Bad,-9999", "2024-03-16 06:01,177,41"]
    paths = [write(*celsius), write(*fahrenheit)]
    direct, joined = read_export(paths), read_export([read_export(path) for path in paths])
    assert_frame_equal(joined.table, direct.table)
    assert joined.mixed_units == {"TI101": "The files give TI101 in 'degC' and 'degF'"}
    assert joined.sentinels == {"FC102": (-9999,)}
    for part in ("units", "descriptions", "files", "formats", "layout", "notes"):
        assert getattr(joined, part) == getattr(direct, part)
    counts = [export.dropped.set_index(["tag", "reason"])["cells"].to_dict() for export in (joined, direct)]
    assert counts[0] == counts[1]
    assert read_export([read_export(paths[0]), paths[1]]).mixed_units == direct.mixed_units


def test_lab_exports_that_were_read_apart_stay_lab_results(write):
    settings = ReadSettings(sample_time="06:00")
    paths = [write("time,C4", f"2024-03-{day},0.5", f"2024-03-{day},0.6") for day in (15, 16)]
    joined = read_export([read_export(path, settings, role="lab") for path in paths])
    assert (joined.layout, joined.settings) == ("lab, wide", settings)
    assert joined.table["C4"].tolist() == [0.5, 0.6, 0.5, 0.6]
