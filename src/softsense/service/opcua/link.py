"""The cycle that reads the server, steps the sensors and writes their values, and mends its connection."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from asyncua import ua

from softsense.service.faults import ConflictError, JournalError
from softsense.service.opcua import history
from softsense.service.opcua.identity import load_identity
from softsense.service.opcua.labs import LabWatch
from softsense.service.opcua.outputs import Outputs
from softsense.service.opcua.session import LINK_ERRORS, Session, connect, explain, parse_node, reading
from softsense.service.opcua.wiring import Inputs, inputs, output_nodes
from softsense.service.publishing import Published
from softsense.service.replica import Reading
from softsense.service.station import Station
from softsense.service.times import nanoseconds

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 10.0
_REFILL_SECONDS = 60
_REFILL_ROWS = 20_000
_HARMLESS_ROWS = 2  # a gap this short is not worth making the next cycle wait for

log = logging.getLogger(__name__)


class Link:
    """Feeds a station from its OPC UA server. Sensors step in threads, to keep the channel alive."""

    def __init__(self, station: Station) -> None:
        settings = station.settings
        assert settings.opcua is not None
        self.station, self.settings, self.wall = station, settings.opcua, station.wall
        self.names = list(filter(settings.on_opcua, station.runners))
        self.cycle = nanoseconds(self.settings.cycle)
        self._identity = load_identity(self.settings, station.state)
        self._watches = {
            name: LabWatch(station, name, lab) for name in self.names if (lab := settings.sensor(name).lab)
        }
        self.waiting_for: int | None = None
        """The time of the next cycle, while connected."""
        self._wired: dict[str, tuple[str, Inputs]] = {}
        self._may_refill = True
        self._wait = _FIRST_WAIT
        written = [node for name in self.names for node in output_nodes(name, settings).values()]
        for node in [*self._inputs(self._tags()), *written]:
            parse_node(node)
        station.link_fault = "not yet connected to the OPC UA server"

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep the link up for as long as the block lasts."""
        task = asyncio.create_task(self._keep_connected())
        try:
            yield
        finally:
            while not task.done():  # asyncua swallows a cancellation that comes while it is closing
                task.cancel()
                await asyncio.wait([task], timeout=3)

    async def _keep_connected(self) -> None:
        while True:
            try:
                async with connect(self.settings, self._identity) as session:
                    await self._run(session)
            except Exception as error:  # whatever it was, a fresh connection is the only cure at hand
                fault = f"no link to the OPC UA server: {explain(error)}"
                if fault != self.station.link_fault:
                    log.warning("%s", fault, exc_info=not isinstance(error, LINK_ERRORS))
                self.station.link_fault, self.waiting_for = fault, None
            await asyncio.sleep(self._wait)
            self._wait = min(2 * self._wait, _LONGEST_WAIT)

    async def _run(self, session: Session) -> None:
        outputs = Outputs(session, self.station.settings)
        try:
            while True:
                # The next point of a fixed grid: cycles that were missed are skipped, never made up for.
                due = (self.wall.now() // self.cycle + 1) * self.cycle
                if await self._refill(session, due):
                    continue
                self.waiting_for = due
                while 0 < (left := due - self.wall.now()) <= self.cycle:
                    await asyncio.sleep(left / self.wall.speed / 1e9)
                if 0 <= self.wall.now() - due < self.cycle:
                    await self._cycle(session, outputs, due)
        except asyncio.CancelledError:
            with suppress(*LINK_ERRORS):
                stopped = {"status": "bad", "reason": "the service was stopped"}
                await asyncio.wait_for(outputs.write(dict.fromkeys(self.names, stopped)), 1)
            raise

    async def _cycle(self, session: Session, outputs: Outputs, now: int) -> None:
        tags = self._tags()
        data = await session.read(self._inputs(tags))
        if self.station.link_fault:
            log.info("reading from %s", self.settings.url)
        rows, stalled = await asyncio.to_thread(self._step, tags, data, now)
        self.station.link_fault, self._may_refill, self._wait = None, True, _FIRST_WAIT
        faults = await outputs.publish(rows) | stalled
        await outputs.write({name: {"status": "bad", "reason": why} for name, why in stalled.items()})
        for fault in set(faults.values()) - set(self.station.sensor_faults.values()):
            log.error("%s", fault)
        self.station.sensor_faults = faults

    def _step(
        self, tags: Mapping[str, Inputs], data: Mapping[str, ua.DataValue], now: int
    ) -> tuple[dict[str, Published], dict[str, str]]:
        """What each sensor publishes, and why the others cannot."""
        rows: dict[str, list[Published]] = {}
        readings: dict[str, list[Reading]] = {}
        stalled = {}
        try:
            for watch in self._watches.values():
                watch.look(data, now)
            for name, (nodes, text) in tags.items():
                runner = self.station[name]
                tick = now + runner.times.shift
                values = {tag: reading(data[node], tag in text) for tag, node in nodes.items()}
                if tick > runner.replica.time:
                    readings[name] = [(tick, values)]
                    continue
                try:  # by itself, so that a refusal holds up no other sensor
                    rows |= self.station.feed({name: [(tick, values)]})
                except ConflictError:
                    last = runner.times.text(runner.replica.time)
                    stalled[name] = f"this computer's clock is behind the last reading of {name}, at {last}"
            rows |= self.station.feed(readings)
        except JournalError as error:
            return {}, dict.fromkeys(tags, str(error))
        return {name: row for name, [row] in rows.items()}, stalled

    async def _refill(self, session: Session, until: int) -> bool:
        """Fill any gap before `until` from the server's history. Nothing is written for those times."""
        gaps = {name: times for name in self.names if len(times := self._gap(name, until)) > _HARMLESS_ROWS}
        if not gaps or not self._may_refill:
            return False
        self._may_refill = False  # a server whose history fails or is slow must still be read
        tags = self._tags()
        # A little earlier, for servers that do not give the value in force at the start.
        start = min(times.start - 10 * times.step for times in gaps.values())
        nodes = self._inputs({name: tags[name] for name in gaps})
        async with asyncio.timeout(_REFILL_SECONDS):
            kept = await history.read_history(session, nodes, start, until)

        def feed(name: str) -> None:
            runner = self.station[name]
            if watch := self._watches.get(name):
                for time in gaps[name]:
                    watch.look(
                        {node: history.value_at(kept[node], time) for node in watch.nodes.values()}, time
                    )
            rows = history.rebuild(kept, *tags[name], gaps[name])
            self.station.feed({name: [(time + runner.times.shift, values) for time, values in rows]})
            log.info("%s: %d readings refilled from the server's history", name, len(rows))

        for name in gaps if kept else ():
            with suppress(JournalError):  # the cycle that follows reports it
                await asyncio.to_thread(feed, name)
        return True

    def _gap(self, name: str, until: int) -> range:
        """The times before `until` that a sensor has missed and still needs, in Unix nanoseconds."""
        runner = self.station.runners[name]
        live = runner.replica.live
        step = -(-live.period // self.cycle) * self.cycle
        # Twice the filters' reach, so that results sampled during the gap can be used as well.
        start = until - min(2 * live.memory // step + 1, _REFILL_ROWS) * step
        if runner.last:
            start = max(start, runner.last.time - runner.times.shift + step)
        return range(start, until - self.cycle + 1, step)

    def _tags(self) -> dict[str, Inputs]:
        """What to read for each sensor. It changes with the model."""
        for name in self.names:
            runner = self.station.runners[name]
            if self._wired.get(name, (None,))[0] != (model := runner.model).digest:
                wired = inputs(name, model.sensor, self.settings, runner.journal.last_values())
                self._wired[name] = model.digest, wired
        return {name: wired for name, (_, wired) in self._wired.items()}

    def _inputs(self, tags: Mapping[str, Inputs]) -> list[str]:
        groups = [each.nodes for each in tags.values()] + [each.nodes for each in self._watches.values()]
        return [node for group in groups for node in group.values()]
