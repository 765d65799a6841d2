"""A second export that is cut off, or has changed a unit or a name."""

import numpy as np
import pandas as pd
import pytest

from softsense import SoftSensor, read_table
from softsense.errors import DataError
from softsense.plantdata import read_export

TIMES = pd.date_range("2024-03-01", periods=400, freq="10min", name="time")
TABLE = pd.DataFrame(
    np.random.default_rng(0).normal([80, 3, 150], [2, 0.1, 5], (400, 3)), TIMES, ["T", "P", "F"]
)
LAB = (TABLE[["T"]] / 40).set_axis(["C4"], axis=1)[::6].rename_axis("sampled_at")


def saved(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", float_format="%.3f", lineterminator="\n")
    return [folder / f"{name}.csv" for name in tables]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_cut_anywhere_in_its_last_line_gives_no_wild_value(tmp_path, encoding):
    [path] = saved(tmp_path, whole=TABLE[:40])
    text, whole = path.read_text(), read_table(path)
    for cut in range(1, len(text.splitlines()[-1]) + 1):
        path.write_bytes(text[:-cut].encode(encoding))
        table = read_table(path)
        assert len(table) == (40 if cut in (1, 2, 3, 8) else 39)  # at 8, the last cell is merely empty
        assert ((table - whole).abs().fillna(0) < 0.1).all(axis=None)


def test_a_cut_is_seen_where_trailing_zeros_are_not_written(tmp_path):
    values = [*(1.111 + 0.002 * np.arange(18)), 1.5, 2.0]
    lines = (f"{time},{value:g}" for time, value in zip(TIMES, values, strict=False))
    (path := tmp_path / "lab.csv").write_text("\n".join(["time,C4", *lines]), encoding="utf-8")
    assert read_table(path)["C4"].iloc[-1] == 1.5


@pytest.mark.parametrize(
    ("tag", "scale", "offset"), [("T", 1.8, 32), ("T", 1, 273.15), ("P", 100, 0), ("F", 1e-3, 0)]
)
@pytest.mark.parametrize("clock", [True, False])
def test_a_change_of_unit_that_no_file_states_is_noticed(tmp_path, tag, scale, offset, clock):
    files = saved(tmp_path, old=TABLE[:220], new=TABLE[200:].assign(**{tag: TABLE[tag] * scale + offset}))
    for path in files * (not clock):
        pd.read_csv(path).drop(columns="time").to_csv(path, index=False)
    assert list(read_export(files).mixed_units) == [tag]


def test_a_shutdown_is_no_change_of_unit(tmp_path):
    cold = TABLE[200:].assign(F=TABLE["F"] / 100, T=TABLE["T"] - 60)
    assert not read_export(saved(tmp_path, running=TABLE[:200], cold=cold)).mixed_units


@pytest.mark.parametrize(
    ("newer", "cause"),
    [
        (LAB[40:] * 1e4, "differ in C4 by a factor of 10,000"),
        (LAB[40:].set_axis(["C4 content"], axis=1), "one name"),
    ],
)
def test_newer_lab_results_in_another_unit_or_name_are_refused(tmp_path, newer, cause):
    with pytest.raises(DataError, match=cause):
        SoftSensor("C4").records(TABLE, saved(tmp_path, old=LAB[:40], new=newer))


def test_a_fit_says_which_export_wins_and_which_tag_has_stopped(tmp_path):
    labs = saved(tmp_path, old=LAB, mended=LAB[5:7] + 0.01)
    sensor = SoftSensor("C4", method="single").fit(TABLE.assign(P=TABLE["P"][:300]), labs)
    assert "2 result(s) come again with another value" in " ".join(sensor.notes)
    assert "P has no value in the last training rows" in " ".join(sensor.notes)
