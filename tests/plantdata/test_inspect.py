import json

import pytest

from softsense.cli import main
from softsense.settings.config import load_config


@pytest.fixture
def inspect(capsys):
    def inspect(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["inspect", *map(str, arguments)])
        said = capsys.readouterr()
        assert stop.value.code == status, said.err
        return said.err if status else said.out

    return inspect


def test_it_shows_layout_period_units_trend_and_what_was_dropped(inspect, exports):
    said = inspect(exports / "pi-sampled.csv")
    for fact in ("wide", "utf-8", "Period  1 min", "degC", "82.3", "▁▂▅█▇▄", "FC102: I/O Timeout (1)"):
        assert fact in said


def test_json_gives_gaps_and_text_tags(inspect, write):
    rows = [f"2024-03-15 06:{minute:02},{minute},Running" for minute in (0, 1, 2, 3, 50, 51)]
    (export,) = json.loads(inspect(write("time,A,state", *rows), "--json"))["exports"]
    assert export["period"] == 60
    assert export["gaps"] == [{"start": "2024-03-15 06:03:00", "end": "2024-03-15 06:50:00", "length": 2820}]
    assert export["tags"][1]["states"] == {"Running": 6}


def test_slipped_decimal_points_are_made_plain(inspect, write):
    rows = [f"{value},{1.5**i:.2f}" for i, value in enumerate([9.7, 100.6, 10.07, 994.8, 99.5] * 4)]
    said = inspect(write("pH,wide", *rows))
    assert "pH runs from 9.7 to 994.8" in said and "wide runs" not in said


def test_markup_and_control_codes_in_names_stay_text(inspect, write):
    said = inspect(write("time,[bold]A[/bold],B\x1b[2J,[/oops]", "2024-03-15 06:00,1,2,[red]on"))
    assert "[bold]A[/bold]" in said and "[/oops]: [red]on" in said and "\x1b" not in said


def test_a_mistyped_tag_gets_the_nearest_names(inspect, exports):
    assert "Did you mean 'TI101'" in inspect(exports / "pi-sampled.csv", "--target", "T1101", status=1)


def test_the_starter_config_loads_and_replaces_nothing(inspect, exports, tmp_path):
    process, lab, path = exports / "pi-sampled.csv", exports / "lims-long.csv", tmp_path / "softsense.toml"
    inspect(process, lab, "--target", "c4", "--timezone", "UTC", "--write-config", path)
    config = load_config(path)
    assert config.process[0].samefile(process) and config.lab[0].samefile(lab)
    assert config.target == "C4" and config.read.timezone == "UTC"
    assert "already exists" in inspect(process, "--write-config", path, status=1)
    path.write_text(path.read_text("utf-8").replace("\n# ", "\n"), "utf-8")
    assert load_config(path).lab_delay == "4h"


def test_a_flag_that_has_no_effect_is_named(inspect, exports):
    said = inspect(exports / "pi-sampled.csv", "--good-quality", "0", status=1)
    assert "--good-quality has no effect on" in said


def test_a_workbooks_lab_sheet_is_shown_and_named_in_the_starter_config(inspect, exports, tmp_path):
    book, path = exports.with_name("owners") / "lab-sheet-zh.xlsx", tmp_path / "softsense.toml"
    said = json.loads(inspect(book, "--target", "SI", "--json", "--write-config", path))
    assert [export["layout"] for export in said["exports"]] == ["wide", "lab, wide"]
    assert load_config(path).lab[0].samefile(book)


def test_the_headers_rows_and_the_format_of_times_are_flags(inspect, write):
    path = write("Unit 3,,", "when,101,102", "06:00 15/03/2024,1,2", "07:00 15/03/2024,3,4")
    said = inspect(path, "--header-rows", "2", "--time-format", "%H:%M %d/%m/%Y", "--json")
    (export,) = json.loads(said)["exports"]
    assert export["start"] == "2024-03-15 06:00:00" and export["tags"][0]["name"] == "101"
