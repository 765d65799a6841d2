import shutil
from types import SimpleNamespace

import pytest

from softsense import SoftSensor
from softsense.cli import main
from softsense.simulate import linear_plant


@pytest.fixture(scope="session")
def plant():
    return linear_plant(seed=5, days=20, period="10min", n_tags=4, n_relevant=2)


@pytest.fixture(scope="session")
def originals(tmp_path_factory, plant):
    folder = tmp_path_factory.mktemp("originals")
    plant.process.to_csv(folder / "process.csv")
    plant.lab.to_csv(folder / "lab.csv", index_label="sampled_at")
    sensor = SoftSensor("quality", until="2024-01-15").fit(folder / "process.csv", folder / "lab.csv")
    sensor.save(folder / "model.softsense")
    return folder


@pytest.fixture
def folder(tmp_path, originals, monkeypatch):
    """The working folder, with process.csv, lab.csv and model.softsense in it."""
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(folder, capsys):
    """Run a command line, and check its exit status. Arguments with spaces follow the line."""

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
