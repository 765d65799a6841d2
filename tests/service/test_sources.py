"""The service treats every kind of source alike."""

from contextlib import closing

import pytest

from softsense.errors import SettingsError
from softsense.service.core.host import SensorHost
from softsense.service.http import views
from softsense.service.http.metrics import SensorMetrics
from softsense.service.journal import IncomingReport
from softsense.settings.serving import ServeSettings

MINUTE = 60 * 10**9


class Historian:
    """A source of a kind that the service has never heard of. The tests do its fetching."""

    name, title, sensors, cycle = "historian", "the historian", ("phenol",), 5 * MINUTE
    fault = refusal = None

    def __init__(self):
        self.sensor_faults = {}

    def validate(self, models):
        if self.refusal:
            raise SettingsError(self.refusal)


@pytest.fixture
def source():
    return Historian()


@pytest.fixture
def readings(plant):
    rows = plant.process["2024-01-15":].iloc[:100]
    return list(zip(rows.index.as_unit("ns").asi8.tolist(), rows.to_dict("records"), strict=True))


@pytest.fixture
def host(model, source, readings, wall_clock, tmp_path):
    wall_clock.speed = 1
    with closing(SensorHost([model], tmp_path, ServeSettings(), wall_clock, [source])) as host:
        host.feed({"phenol": readings})
        yield host


def test_a_sources_fault_shows_in_the_status_the_health_and_the_metrics(host, source):
    def is_up():
        [metric] = [one for one in SensorMetrics(host).collect() if one.name == "softsense_historian_up"]
        return metric.samples[0].value

    assert views.sensor(host, "phenol")["source"] == "historian"
    assert views.health(host)["status"] == "ok" and is_up()
    source.fault = "no answer"
    assert views.sensor(host, "phenol")["reason"] == "holding the last value: no answer"
    assert views.health(host)["faults"] == ["no answer"] and not is_up()


def test_readings_count_as_stopped_after_three_of_the_sources_cycles(host, source, wall_clock):
    source.cycle = 60 * MINUTE
    wall_clock.time += 180 * MINUTE
    assert "stopped" not in host.current("phenol").reason
    wall_clock.time += MINUTE
    assert "stopped" in host.current("phenol").reason


def test_a_source_can_refuse_a_new_model(host, source):
    source.refusal = "no such column"
    with pytest.raises(SettingsError, match="no such column"):
        host.reload("phenol", "test")


def test_a_rewind_drops_only_the_reporting_times_that_came_from_the_sources_clock(host, readings):
    times = [time for time, _ in readings]
    for sampled_at, by in [(times[40], "historian"), (times[41], "127.0.0.1")]:
        host.report("phenol", [IncomingReport(sampled_at, 75.0, reported_at=times[99])], by)
    host.rewind("phenol", times[50], "test")
    assert [one.reported_at for one in host["phenol"].journal.decisions(10)] == [times[50], times[99]]
