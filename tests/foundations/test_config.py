from pathlib import Path

import pytest

from softsense.errors import SettingsError
from softsense.settings.config import load_config
from softsense.settings.sensor import SensorSettings

TEXT = """\
target = "苯酚"
process = "data/process.csv"
lab_delay = "4h"
until = 2024-03-01T06:00:00
bounds = [0, inf]

[read]
timezone = "Europe/Berlin"

[serve]
token_file = "token.txt"
"""


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "unit [1]" / "softsense.toml"
    path.parent.mkdir()
    path.write_text(TEXT, encoding="utf-8")
    return path


def test_a_sensor_gets_its_own_settings_and_no_paths(path):
    expected = SensorSettings(target="苯酚", lab_delay="4h", until="2024-03-01T06:00:00", bounds=(0, None))
    assert load_config(path).sensor() == expected


def test_paths_start_at_the_file_but_flags_at_the_working_folder(path):
    config = load_config(path, lab="lab.csv")
    assert config.process == (path.parent / "data" / "process.csv",)
    assert config.serve.token_file == path.parent / "token.txt"
    assert config.lab == (Path("lab.csv"),)


def test_a_star_matches_files_in_order(path):
    files = [path.parent / name for name in ("a [1].csv", "a [2].csv", "b.csv")]
    for file in files:
        file.touch()
    path.write_text('process = "a [*].csv"')
    assert load_config(path).process == tuple(files[:2])


def test_flags_change_only_what_they_name(path):
    config = load_config(path, target=None, lab_delay="0", read={"dayfirst": False, "timezone": None})
    assert (config.target, config.lab_delay) == ("苯酚", 0)
    assert (config.read.dayfirst, config.read.timezone) == (False, "Europe/Berlin")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_may_be_saved_as_notepad_saves_it(path, encoding):
    clean = load_config(path)
    path.write_text(TEXT, encoding=encoding, newline="\r\n")
    assert load_config(path) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'traget = "y"', "traget: no such setting"),
        (b'[read]\ntarget = "y"', "read.target: no such setting"),
        (b"lab_delay = 4h", "line 1.*quotes"),
        (b'lab_delay = "soon"', "lab_delay: 'soon' is not a duration"),
        (b'lab = "C:\\data\\lab.csv"', "Windows paths"),
        (b'lab = "exports\\results.csv"', "lab.*single quotes"),
        ('target =\xa0"y"'.encode(), r"target =\\xa0"),
        (b'process = ""', "process"),
        (b'# ok\ntarget = "T \xb0C"', "line 2.*UTF-8"),
        (b'[[sensors]]\nmethod = "best"', "sensors.0.method"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"a = " + b"9" * 5000, "not valid TOML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_names_the_file_and_the_place(path, content, message):
    path.write_bytes(content)
    with pytest.raises(SettingsError, match=f"softsense.toml.*{message}"):
        load_config(path)


def test_the_target_is_asked_for_only_when_needed():
    config = load_config(None)
    with pytest.raises(SettingsError, match="`target`"):
        config.sensor()


def test_members_of_a_fleet_inherit_what_they_do_not_set(path):
    path.write_text(
        TEXT + '[[sensors]]\nlab = "a.csv"\nread.dayfirst = true\n[[sensors]]\ntarget = "y"', "utf-8"
    )
    first, second = load_config(path).members()
    assert (first.target, first.lab, first.read.dayfirst) == ("苯酚", (path.parent / "a.csv",), True)
    assert (second.target, second.lab, second.read.dayfirst) == ("y", None, None)
    assert first.read.timezone == second.read.timezone == "Europe/Berlin"
    assert first.process == second.process == (path.parent / "data" / "process.csv",)


@pytest.mark.parametrize(
    "line", ['target\u00a0= "y"', 'target =\u00a0"y"', '\u00a0target = "y"', 'target = "y"\u00a0']
)
def test_a_no_break_space_is_named(tmp_path, line):
    (tmp_path / "copied.toml").write_text(f"# a config\n{line}\n", encoding="utf-8")
    with pytest.raises(SettingsError, match="line 2: there is a no-break space"):
        load_config(tmp_path / "copied.toml")


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "x = {{ y = 1, {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", '"a" '])
def test_a_key_with_very_many_dots_is_refused_before_it_is_parsed(tmp_path, form, part):
    (tmp_path / "deep.toml").write_text(form.format(".".join([part] * 20_000)), encoding="utf-8")
    with pytest.raises(SettingsError, match="line 1: a key has over 20 dots"):
        load_config(tmp_path / "deep.toml")
