"""Readings and lab results over HTTP."""

import json
import shutil

import pytest
from prometheus_client.parser import text_string_to_metric_families

from softsense.service.times import WallClock

READINGS, LABS, HISTORY = "/sensors/phenol/readings", "/sensors/phenol/labs", "/sensors/phenol/history"


def test_single_readings_get_the_replays_estimates(http, scenario, model):
    answers = [
        (route, http.post(f"/sensors/phenol/{route}", json=body)) for route, body in scenario.requests[:150]
    ]
    rows = [answer.json() for route, answer in answers if route == "readings"]
    scenario.assert_replayed(rows, model)
    assert http.get(HISTORY).json() == rows


def test_batches_get_the_replays_estimates_through_faults_and_a_shutdown(http, long_scenario, model):
    long_scenario.send(http)
    rows = http.get(HISTORY).json()
    assert len(rows) == len(long_scenario.readings)
    long_scenario.assert_replayed(rows, model)
    assert [row["heartbeat"] for row in rows] == list(range(1, len(rows) + 1))


def test_the_last_value_is_held_as_uncertain_and_then_goes_bad(http, scenario):
    good = http.post(READINGS, json=scenario.readings[:50]).json()[-1]
    lost = [{**one, "values": dict.fromkeys(one["values"])} for one in scenario.readings[50:54]]
    rows = http.post(READINGS, json=lost).json()
    assert [row["status"] for row in rows] == ["uncertain", "uncertain", "bad", "bad"]
    assert [row["estimate"] for row in rows] == [good["estimate"], good["estimate"], None, None]
    assert all("acetone_flow" in row["reason"] for row in rows)


def test_a_request_sent_twice_counts_once(http, scenario, model):
    for route, body in scenario.requests[:120]:
        first, again = (http.post(f"/sensors/phenol/{route}", json=body) for _ in range(2))
        assert again.status_code == 200
        assert route == "labs" or first.json() == again.json()
    rows = http.get(HISTORY).json()
    assert http.post(READINGS, json=scenario.readings[:130]).json()[: len(rows)] == rows
    scenario.assert_replayed(rows, model)


def test_one_batch_feeds_many_sensors_or_none(serving, model, other_model, scenario, tmp_path):
    second = tmp_path / "second one.softsense"
    second.write_bytes(other_model.read_bytes())
    with serving(model, second) as http:
        wrong = {**scenario.readings[1], "values": {"acetone_flow": "high"}}
        assert (
            http.post("/readings", json={"phenol": scenario.readings[1], "second one": wrong}).status_code
            == 422
        )
        answer = http.post(
            "/readings", json={"phenol": scenario.readings[0], "second one": scenario.readings[:2]}
        ).json()
    scenario.assert_replayed([answer["phenol"]], model)
    scenario.assert_replayed(answer["second one"], other_model)


def test_a_refused_batch_does_not_make_the_other_sensors_replay_their_journals(
    serving, model, scenario, tmp_path
):
    with serving(model, shutil.copy(model, tmp_path / "second.softsense")) as http:
        http.post("/readings", json=dict.fromkeys(["phenol", "second"], scenario.readings[:10]))
        engine = http.host["phenol"].engine
        for wrong in [
            {**scenario.readings[row], "values": {"inlet_temp": value}}
            for row, value in [(10, "hot"), (5, 1)]
        ]:
            assert http.post(
                "/readings", json={"phenol": scenario.readings[10], "second": wrong}
            ).is_client_error
            assert http.host["phenol"].engine is engine


def test_results_are_corrected_withdrawn_and_rejected_with_their_reasons(http, scenario):
    lab = {key: scenario.labs[2][key] for key in ("sampled_at", "value")}
    http.post(READINGS, json=scenario.readings[:130])
    values = [lab["value"], lab["value"], lab["value"] + 0.05, None, lab["value"] * 10]
    answers = [http.post(LABS, json={**lab, "value": value}).json() for value in values]
    assert [one["outcome"] for one in answers] == [
        "accepted",
        "repeated",
        "corrected",
        "withdrawn",
        "rejected",
    ]
    assert answers[-1]["reason"]
    assert http.get(LABS).json() == answers


def test_operators_freeze_and_reset_lab_updates_and_it_is_recorded(serving, scenario):
    def correction(row):
        return http.post(READINGS, json=scenario.readings[row]).json()["correction"]

    with serving() as http:
        http.post(READINGS, json=scenario.readings[:200])
        assert http.post("/sensors/phenol/freeze").json()["frozen"]
    with serving() as http:
        assert http.post(LABS, json=scenario.labs[2]).json()["outcome"] == "ignored"
        assert correction(200) == pytest.approx(0, abs=1e-9)
        http.post("/sensors/phenol/unfreeze")
        assert http.post(LABS, json=scenario.labs[3]).json()["outcome"] == "accepted"
        assert abs(correction(201)) > 1e-6
        http.post("/sensors/phenol/reset")
        assert correction(202) == pytest.approx(0, abs=1e-9)
        assert [one["outcome"] for one in http.get(LABS).json()] == ["ignored", "accepted", "withdrawn"]
        actions = http.get("/sensors/phenol/actions").json()
    assert [(one["action"], one["by"]) for one in actions] == [
        (a, "127.0.0.1") for a in ("freeze", "unfreeze", "reset")
    ]


NEXT, SAMPLED = '"time": "2024-01-15T05:00"', '"sampled_at": "2024-01-15T01:00"'


def test_bad_input_names_its_field_and_changes_nothing(http, scenario, model):
    scenario.send(http, 0, 40)
    before = [http.get(route).json() for route in (HISTORY, LABS)]
    for route, body, named in [
        (READINGS, '{"values": {}}', "time: this field is needed"),
        (READINGS, f"{{{NEXT}}}", "values: this field is needed"),
        (READINGS, f'{{{NEXT}, "values": [1]}}', "values"),
        (READINGS, f'{{{NEXT}, "values": {{}}, "value": 1}}', "no field 'value'"),
        (READINGS, f'{{{NEXT}, "values": {{"inlet_temp": "hot"}}}}', "inlet_temp"),
        (READINGS, f'{{{NEXT}, "values": {{"inlet_temp": [NaN]}}}}', "values: 'inlet_temp'"),
        (READINGS, f'{{{NEXT}, "values": {{"inlet_temp": 1{"0" * 400}}}}}', "values: 'inlet_temp'"),
        (READINGS, f'{{{NEXT}, "values": {{"\\ud800": 1}}}}', "JSON"),
        ("/readings", f'{{"phenol": {{{NEXT}, "values": {{"\\ud800": 1}}}}}}', "phenol.values"),
        (LABS, f'{{{SAMPLED}, "value": 70, "sample_id": "\\ud800"}}', "sample_id"),
        (READINGS, f'[{{{NEXT}, "values": {{}}}}, {{"time": "soon", "values": {{}}}}]', "1.time"),
        (READINGS, f'[{{{NEXT}, "values": {{}}}}, {{"time": "2024-01-01 00:00", "values": {{}}}}]', "time"),
        (READINGS, f'[{{{NEXT}, "values": {{}}}}, {{"values": {{}}}}]', "1.time"),
        (READINGS, '{"time": "2024-01-15T00:00", "values": {"inlet_temp": 1}}', "time"),
        *[
            (READINGS, f'{{"time": {time}, "values": {{}}}}', "time")
            for time in [
                '"03/04/2024"',
                '"9999-01-01T00:00"',
                '"2024-01-16T00:00Z"',
                '""',
                '"now"',
                '"NaT"',
                "7",
                "true",
                "null",
            ]
        ],
        (READINGS, '{"time": ', "JSON"),
        (READINGS, "[" * 100_000, "body"),
        (LABS, "[" * 100_000, "body"),
        (READINGS, "7", "body"),
        (READINGS, json.dumps({"time": 0, "values": dict.fromkeys(range(10_001), 0)}), "at most 10,000"),
        ("/readings", json.dumps(dict.fromkeys(range(10_001), 0)), "at most 10,000"),
        (LABS, f"{{{SAMPLED}}}", "value"),
        *[
            (LABS, f'{{{SAMPLED}, "value": {value}}}', "value")
            for value in ["NaN", "1e999", '"high"', "true"]
        ],
        (LABS, f'{{{SAMPLED}, "value": 70, "reported_at": "2024-01-01T00:00"}}', "reported_at"),
        (LABS, f'{{{SAMPLED}, "value": 70, "sample_id": {{}}}}', "sample_id"),
        (LABS, f'[{{{SAMPLED}, "value": 70}}, {{"sampled_at": "x", "value": 70}}]', "1.sampled_at"),
        ("/sensors/nobody/readings", f'{{{NEXT}, "values": {{}}}}', "nobody"),
    ]:
        answer = http.post(route, content=body, headers={"Content-Type": "application/json"})
        assert 400 <= answer.status_code < 500, body[:80]
        assert named in answer.json()["detail"], body[:80]
    assert [http.get(route).json() for route in (HISTORY, LABS)] == before
    scenario.send(http, 40)
    scenario.assert_replayed(http.get(HISTORY).json(), model)


def test_history_is_picked_by_time_and_thinned_for_the_trend(http, long_scenario):
    times = [row["time"] for row in http.post(READINGS, json=long_scenario.readings[:1200]).json()]
    picked = http.get(HISTORY, params={"since": times[10], "until": times[20], "limit": 5}).json()
    assert [row["time"] for row in picked] == times[16:21]
    thinned = [row["time"] for row in http.get("/sensors/phenol/trend?hours=96").json()["estimates"]]
    assert 500 < len(thinned) < 610 and thinned[-1] == times[-1] and thinned == sorted(set(thinned))
    assert len(http.get("/sensors/phenol/trend?hours=8760").json()["estimates"]) >= 300, "a young journal"


def test_a_sensor_whose_readings_stop_does_not_stay_good(serving, scenario):
    with serving() as http:
        http.post(READINGS, json=scenario.readings[:20])
    for minutes, status in [(1, "good"), (20, "uncertain"), (30, "bad")]:
        with serving(wall_clock=WallClock(offset=minutes * 60 * 10**9)) as http:
            assert http.get("/health").json() == {"status": "ok", "faults": [], "sensors": {"phenol": status}}
            assert (http.get("/sensors/phenol").json()["estimate"] is None) == (status == "bad")


def test_metrics_and_the_schema_describe_the_service(http, scenario):
    def metrics():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    assert ("softsense_estimate", "phenol") not in metrics()
    scenario.send(http, 0, 100)
    last, now = http.get(HISTORY).json()[-1], metrics()
    assert now["softsense_estimate", "phenol"] == last["estimate"]
    assert now["softsense_readings_total", "phenol"] == last["heartbeat"]
    assert now["softsense_lab_decisions_total", "accepted", "phenol"] >= 1
    schema = http.get("/openapi.json").json()
    assert set(schema["components"]["schemas"]["SensorResponse"]["properties"]) == set(
        http.get("/sensors").json()[0]
    )
    assert set(schema["components"]["schemas"]["EstimateResponse"]["properties"]) == set(last)


@pytest.mark.parametrize("clock", ["rows", "zoned"])
def test_times_come_out_in_the_datas_own_clock(serving, train, plant, scenario, clock):
    table = plant.process.iloc[:4000].assign(phenol=plant.lab["phenol"])
    if clock == "rows":
        model, sent, expected = (
            train(table.reset_index(drop=True), None, until=None, lab_delay=24),
            4000,
            4000,
        )
    else:
        model = train(table.tz_localize("Europe/Berlin"), None, until=None, lab_delay="2h")
        sent, expected = "2024-01-20T11:00:00Z", "2024-01-20T12:00:00+01:00"
    with serving(model) as http:
        answer = http.post(READINGS, json={**scenario.readings[0], "time": sent}).json()
        assert answer["time"] == expected and answer["estimate"] is not None
        assert (
            http.post(LABS, json={"sampled_at": sent, "value": answer["estimate"]}).json()["sampled_at"]
            == expected
        )


def test_the_newest_results_are_listed_though_they_lie_before_the_trend(http, scenario):
    scenario.send(http)
    decided = [one for one in http.get(LABS).json() if one["outcome"] != "pending"]
    listed = http.get("/sensors/phenol/trend?hours=0.01").json()["labs"]
    assert len(listed) == len(scenario.labs) and listed[: len(decided)] == decided


def test_the_trend_lists_each_sample_once_however_it_was_named(http, scenario):
    http.post(READINGS, json=scenario.readings[:200])
    at, value = scenario.labs[2]["sampled_at"], scenario.labs[2]["value"]
    for change, name in [
        (0, None),
        (0.01, "FC-1"),
        (0.02, None),
        (0.03, "fc-1"),
        (0.03, None),
        (0.04, "FC-2"),
    ]:
        http.post(LABS, json={"sampled_at": at, "value": value + change, "sample_id": name})
    http.post(LABS, json={"sampled_at": scenario.labs[1]["sampled_at"], "value": None, "sample_id": "FC-2"})
    listed = http.get("/sensors/phenol/trend").json()["labs"]
    assert [(one["sample_id"].upper(), one["value"], one["outcome"]) for one in listed] == [
        ("FC-2", None, "withdrawn"),
        ("FC-1", value + 0.03, "corrected"),
    ]


def test_the_trend_lists_one_decision_for_each_sample(http, scenario):
    http.post(READINGS, json=scenario.readings[:130])
    lab = scenario.labs[2]
    first = {"sampled_at": lab["sampled_at"], "value": lab["value"]}

    def listed_after(*reports):
        http.post(LABS, json=reports).raise_for_status()
        labs = http.get("/sensors/phenol/trend").json()["labs"]
        return [(one["sampled_at"], one["sample_id"], one["outcome"]) for one in labs]

    assert listed_after(first, first) == [(lab["sampled_at"], None, "accepted")]
    corrected = first | {"value": lab["value"] + 0.05, "sample_id": "S1"}
    assert listed_after(corrected) == [(lab["sampled_at"], "S1", "corrected")]
    assert listed_after(first | {"value": None}) == [(lab["sampled_at"], "S1", "withdrawn")]
    assert len(listed_after(first | {"sample_id": "S2"})) == 2
