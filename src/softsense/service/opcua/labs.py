"""Noticing a new lab result on the nodes where the lab system posts them."""

import logging
from collections.abc import Mapping
from datetime import datetime

from asyncua import ua

from softsense.clock import SECOND
from softsense.errors import DataError
from softsense.service.opcua.session import plain, reading
from softsense.service.opcua.wiring import lab_delay, lab_nodes
from softsense.service.station import Station
from softsense.service.times import Timebase, unix
from softsense.settings.serving import LabNodes

_TIME_TO_TYPE = 300 * SECOND

log = logging.getLogger(__name__)


def sampling_tick(value: object, times: Timebase) -> int:
    """The time on a `sampled_at` node, which is a DateTime or ISO 8601 text."""
    return times.tick(value.isoformat() if isinstance(value, datetime) else str(value), "sampled_at")


class LabWatch:
    """One sensor's lab nodes. A result is new when their values change, whatever their timestamps say."""

    def __init__(self, station: Station, name: str, lab: LabNodes) -> None:
        self.station, self.name, self.lab, self.nodes = station, name, lab, lab_nodes(lab)
        self._taken = station[name].journal.fact("lab nodes")
        self._seen: list[object] = []
        self._since = 0

    def look(self, data: Mapping[str, ua.DataValue], now: int) -> None:
        """Report what the nodes hold, if it is new. `now` is in Unix nanoseconds."""
        value = reading(data[self.lab.value])
        texts = {part: reading(data[node], text=True) for part, node in self.nodes.items() if part != "value"}
        seen: list[object] = [value, *texts.values()]
        if seen != self._seen or now < self._since:
            self._seen, self._since = seen, now
        if None in seen or seen == self._taken:
            return
        # The nodes are written one after another, perhaps by hand. A new value beside the old sampling time
        # is far more often half of a new result than a correction of the old one.
        in_part = any(new == old for new, old in zip(seen, self._taken or (), strict=False))
        if now - self._since < (_TIME_TO_TYPE if in_part else 1):
            return
        labs = []
        try:
            if (sampled := self._sampled(data, now)) is not None:
                reported = max(sampled, now + self.station[self.name].times.shift)
                sample_id = texts.get("sample_id")
                labs.append(
                    {"sampled_at": sampled, "reported_at": reported, "value": value, "sample_id": sample_id}
                )
        except DataError as error:
            log.warning("%s: a lab result from OPC UA was not used. %s", self.name, error)
        self.station.report(self.name, labs, "opcua", **{"lab nodes": seen})
        self._taken = seen

    def _sampled(self, data: Mapping[str, ua.DataValue], now: int) -> int | None:
        runner = self.station[self.name]
        if self.lab.sampled_at:
            return sampling_tick(plain(data[self.lab.sampled_at]), runner.times)
        if self._taken is None:
            return None  # it was there before the service ever ran, and its timestamp may be a server restart
        stamp = data[self.lab.value].SourceTimestamp
        posted = min(unix(stamp), now) if stamp else now
        return posted + runner.times.shift - lab_delay(self.name, runner.model.sensor, self.lab)
