"""The station's state for Prometheus, read at each scrape."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from softsense.service import views
from softsense.service.publishing import STATUS_CODES
from softsense.service.station import Station

_GAUGES = {
    "estimate": "The published estimate. Absent while the status is bad.",
    "lower": "The lower end of the 95% interval.",
    "upper": "The upper end of the 95% interval.",
    "correction": "The part of the estimate that is due to lab results.",
    "status": "0 for good, 1 for uncertain, 2 for bad.",
    "frozen": "1 while lab updates are frozen.",
}


class StationCollector(Collector):
    def __init__(self, station: Station) -> None:
        self.station = station

    def collect(self) -> Iterator[Metric]:
        station = self.station
        gauges = {
            key: GaugeMetricFamily(f"softsense_{key}", text, labels=["sensor"])
            for key, text in _GAUGES.items()
        }
        steps = CounterMetricFamily(
            "softsense_readings", "Readings taken in: the heartbeat.", labels=["sensor"]
        )
        labs = CounterMetricFamily(
            "softsense_lab_decisions",
            "Decisions on lab reports since the start.",
            labels=["sensor", "outcome"],
        )
        for name, runner in station.runners.items():
            now = views.sensor(station, name)
            now["status"] = STATUS_CODES[now["status"]]
            for key, gauge in gauges.items():
                if now[key] is not None:
                    gauge.add_metric([name], now[key])
            steps.add_metric([name], now["heartbeat"])
            for outcome, count in list(runner.outcomes.items()):
                labs.add_metric([name, outcome], count)
        yield from (*gauges.values(), steps, labs)
        yield GaugeMetricFamily(
            "softsense_journal_up", "1 unless the last write failed.", not station.database.fault
        )
        if station.settings.opcua:
            yield GaugeMetricFamily(
                "softsense_opcua_up", "1 while the server is read.", not station.link_fault
            )
            yield GaugeMetricFamily(
                "softsense_opcua_faults",
                "Sensors whose values do not reach the server.",
                len(station.sensor_faults),
            )
