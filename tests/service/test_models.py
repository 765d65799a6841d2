"""Replacing a running model, and putting the old one back."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from softsense import SoftSensor
from softsense.errors import DataError, SettingsError
from softsense.service import Service

HISTORY = "/sensors/phenol/history"


@pytest.fixture
def file(model, tmp_path):
    return tmp_path / shutil.copy(model, tmp_path)


def test_a_new_model_is_warmed_up_and_the_old_one_can_be_put_back(
    serving, file, model, other_model, scenario
):
    with serving(file) as http:
        scenario.send(http, 0, 200)
        before = http.get(HISTORY).json()
        shutil.copy(other_model, file)
        first, again = (http.post("/sensors/phenol/reload").json() for _ in range(2))
        assert first == again and first["previous_model"] not in (None, first["model"])
        scenario.send(http, 200, 250)
        assert http.get(HISTORY).json()[: len(before)] == before
        scenario.assert_replayed(http.get(HISTORY).json(), other_model, last=45)
        assert [http.post("/sensors/phenol/rollback").status_code for _ in range(2)] == [200, 409]
    with serving(file) as http:  # the file still holds the new model, which must not come back by itself
        scenario.send(http, 250)
        scenario.assert_replayed(http.get(HISTORY).json(), model, last=140)
        assert [one["action"] for one in http.get("/sensors/phenol/actions").json()] == ["reload", "rollback"]


def test_python_swaps_a_model_and_closing_frees_the_port_and_the_folder(serving, file, other_model, scenario):
    with serving(file) as http:
        scenario.send(http, 0, 200)
        shutil.copy(other_model, file)
        http.service.reload("phenol")
        scenario.send(http, 200, 250)
        scenario.assert_replayed(http.get(HISTORY).json(), other_model, last=45)
        with pytest.raises(DataError, match="no sensor 'fenol'"):
            http.service.reload("fenol")
    http.service.wait()
    with Service(str(file), state=http.host.state, port=http.base_url.port) as again:
        again.rollback("phenol")
        assert again.sensors["phenol"].model.sensor.tags != SoftSensor.load(file).tags


def test_a_file_replaced_while_stopped_takes_over_at_the_start(serving, file, model, other_model, scenario):
    with serving(file) as http:
        scenario.send(http, 0, 200)
    shutil.copy(other_model, file)
    with serving(file) as http:
        scenario.send(http, 200)
        scenario.assert_replayed(http.get(HISTORY).json(), other_model, last=190)


def test_readings_keep_coming_while_a_new_model_warms_up(serving, file, other_model, long_scenario):
    with serving(file) as http, ThreadPoolExecutor(1) as pool:
        long_scenario.send(http, 0, 2000)
        shutil.copy(other_model, file)
        reload, sent = pool.submit(http.post, "/sensors/phenol/reload"), 2000
        while not reload.done() and sent < 2400:
            long_scenario.send(http, sent, sent := sent + 1)
        reload.result().raise_for_status()
        long_scenario.send(http, sent)
        long_scenario.assert_replayed(http.get(HISTORY).json(), other_model, last=100)


def test_text_in_a_tag_that_only_the_new_model_reads_is_a_bad_reading(
    serving, file, model, other_model, scenario
):
    shutil.copy(other_model, file)
    with serving(file) as http:
        odd = {
            **scenario.readings[0],
            "values": scenario.readings[0]["values"] | {"inlet_temp": "I/O Timeout"},
        }
        http.post("/sensors/phenol/readings", json=odd).raise_for_status()
        shutil.copy(model, file)
        http.post("/sensors/phenol/reload").raise_for_status()
        answer = http.post(
            "/sensors/phenol/readings", json={"time": scenario.readings[1]["time"], "values": {}}
        )
        assert "inlet_temp" in answer.json()["reason"]


def test_a_damaged_or_unrelated_model_leaves_the_old_one_running(
    serving, file, model, train, plant, scenario
):
    unrelated = train(lab=plant.lab.rename(columns={"phenol": "water"}), target="water")
    with serving(file) as http:
        scenario.send(http, 0, 100)
        for content, cause in [
            (model.read_bytes()[:500], "phenol.softsense"),
            (unrelated.read_bytes(), "'water'"),
        ]:
            file.write_bytes(content)
            refused = http.post("/sensors/phenol/reload")
            assert 400 <= refused.status_code < 500 and cause in refused.json()["detail"]
        scenario.send(http, 100)
        scenario.assert_replayed(http.get(HISTORY).json(), model)


def test_names_that_clash_or_match_no_model_are_refused(serving, model, other_model):
    with pytest.raises(SettingsError, match="would both be named 'phenol'"), serving(model, other_model):
        pass
    with (
        pytest.raises(SettingsError, match=r"serve.sensors.fenol"),
        serving(sensors={"fenol": {"max_rate": 1}}),
    ):
        pass
