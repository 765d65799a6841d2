"""A person confirms a lab result that the sensor would not believe."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from softsense import SoftSensor

SENSOR = "/sensors/phenol"
SAMPLE = {"sampled_at": "2024-01-15T15:00:00", "sample_id": "S9"}
FAR_OUT = SAMPLE | {"value": 40.0}
"""The reactor has never been near this value."""
CONFIRMED_AFTER = 200
"""Readings, of which the sample was taken at the 181st."""


def post(http, route, body=None):
    return http.post(f"{SENSOR}/{route}", json=body).raise_for_status().json()


def confirm_far_out_result(http, scenario):
    post(http, "readings", scenario.readings[:CONFIRMED_AFTER])
    assert post(http, "labs", FAR_OUT)["outcome"] == "rejected"
    return post(http, "confirm", SAMPLE)


def unbroken_estimates(model, scenario, end, confirmed_after=CONFIRMED_AFTER):
    """What the Python calls give for the readings that follow the confirmation."""
    live = SoftSensor.load(model).start()

    def step(readings):
        return live.step_many([one["time"] for one in readings], [one["values"] for one in readings])

    step(scenario.readings[:confirmed_after])
    live.observe(**FAR_OUT)
    live.confirm(**SAMPLE)
    return pytest.approx([one.estimate for one in step(scenario.readings[confirmed_after:end])], abs=1e-9)


def estimates(http, readings):
    return [one["estimate"] for one in post(http, "readings", readings)]


def confirmations(http):
    return [one for one in http.get(f"{SENSOR}/actions").json() if one["action"] == "confirm"]


def test_a_confirmed_result_is_followed_and_recorded_once(http, scenario, model):
    answer = confirm_far_out_result(http, scenario)
    assert (answer["value"], answer["outcome"], answer["reason"]) == (40.0, "accepted", "confirmed")
    assert post(http, "confirm", {"sampled_at": SAMPLE["sampled_at"]}) == answer

    following = estimates(http, scenario.readings[200:210])
    assert following == unbroken_estimates(model, scenario, 210) and following[0] == pytest.approx(40, abs=2)
    assert [one["outcome"] for one in http.get(f"{SENSOR}/labs").json()] == ["rejected", "accepted"]
    assert http.get(f"{SENSOR}/trend").json()["labs"] == [answer]
    assert [(one["by"], one["details"]) for one in confirmations(http)] == [("127.0.0.1", FAR_OUT)]


def test_a_confirmation_outlasts_restarts_and_changes_of_model(
    serving, plant, scenario_of, model, other_model, tmp_path
):
    scenario = scenario_of(plant.process["2024-01-15":].iloc[:1265])  # This is long enough for a snapshot.
    file, readings = shutil.copy(model, tmp_path), scenario.readings
    with serving(file) as http:
        confirm_far_out_result(http, scenario)
    with serving(file) as http:
        published = estimates(http, readings[200:1250])
    with serving(file) as http:
        assert http.host["phenol"].journal.snapshot().time > http.host["phenol"].journal.events(0)[-1].after
        published += estimates(http, readings[1250:1255])
    with closing(sqlite3.connect(tmp_path / "state" / "journal.sqlite")) as connection, connection:
        connection.execute("DELETE FROM snapshots")
    with serving(file) as http:
        published += estimates(http, readings[1255:1260])
        assert published == unbroken_estimates(model, scenario, 1260)
        shutil.copy(other_model, file)
        post(http, "reload")
        expected = unbroken_estimates(other_model, scenario, 1265).expected[-5:]
        assert estimates(http, readings[1260:1265]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("kept", "confirmed_after"), [(190, 190), (100, 181), (0, 181)])
def test_after_a_rewind_a_confirmation_counts_as_soon_as_its_result_does(
    serving, scenario, model, kept, confirmed_after
):
    readings = scenario.readings
    with serving() as http:
        confirm_far_out_result(http, scenario)
        post(http, "rewind", {"time": readings[kept - 1]["time"] if kept else "2024-01-01"})
        assert len(confirmations(http)) == 1
        assert [one["value"] for one in http.get(f"{SENSOR}/trend").json()["labs"]] == [40.0]
        published = estimates(http, readings[kept : kept + 5])
    with serving() as http:
        published += estimates(http, readings[kept + 5 : 210])
    with serving() as http:
        published += estimates(http, readings[210:215])
        assert [one["by"] for one in confirmations(http)] == ["127.0.0.1"]
        assert http.get(f"{SENSOR}/trend").json()["labs"][0]["reason"] == "confirmed"
    assert published[confirmed_after - kept :] == unbroken_estimates(model, scenario, 215, confirmed_after)


def test_what_cannot_be_confirmed_is_refused_and_changes_nothing(serving, train, scenario):
    def refusal(**body):
        answer = http.post(f"{SENSOR}/confirm", json=SAMPLE | body)
        assert answer.status_code == 409
        return answer.json()["detail"]

    with serving(model := train(bounds=[0, 100])) as http:
        assert "no lab result with the id 'S9' that was sampled at 2024-01-15T15:00:00" in refusal()
        post(http, "labs", FAR_OUT)
        assert "not decided yet" in refusal()
        post(http, "readings", scenario.readings[:200])
        assert "no lab result" in refusal(sample_id="S10")
        assert "is now 40.0, and not 4.0" in refusal(value=4.0)
        post(http, "freeze")
        assert "frozen" in refusal()
        post(http, "unfreeze")
        post(http, "labs", FAR_OUT | {"sample_id": "S10", "value": 730.0})
        assert "Give the sample_id" in refusal(sample_id=None)
        assert "cannot be confirmed" in refusal(sample_id="S10")
        post(http, "labs", FAR_OUT | {"sample_id": "S10", "value": None})
        assert "withdrawn" in refusal(sample_id="S10")
        assert http.post(f"{SENSOR}/confirm", json={"sampled_at": "noon"}).status_code == 422
        assert confirmations(http) == []

        post(http, "confirm", FAR_OUT)
        expected = unbroken_estimates(model, scenario, 205)
        assert estimates(http, scenario.readings[200:205]) == expected
