"""The simulated reactor, live and in fast time: an OPC UA server, and the service that reads it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from softsense.sensor import SoftSensor
from softsense.service.server import Service
from softsense.service.sources.opcua import simulator
from softsense.service.times import TimeConverter, WallClock
from softsense.simulate import reactor

SPEED = 600
"""Ten minutes of the plant pass in one second."""
NAME = "simulated-reactor"
_TRAINING_DAYS, _DAYS = 40, 730


@contextmanager
def running(folder: Path) -> Iterator[Service]:
    """Train on the reactor's first weeks, then run the rest live while the block lasts."""
    plant = reactor(days=_DAYS)
    start = plant.process.index[0] + pd.Timedelta(days=_TRAINING_DAYS)
    sensor = SoftSensor(plant.target, until=start).fit(plant.process[:start], plant.lab[:start])
    # The plant's clock starts over each time, so the journal must too.
    with TemporaryDirectory(prefix="live-", dir=folder) as temporary:
        state = Path(temporary)
        sensor.save(model := state / f"{NAME}.softsense")
        shift = TimeConverter(sensor.clock, by_wall_clock=True).shift
        wall_clock = WallClock.starting(sensor.clock.tick(start + pd.Timedelta(days=1)) - shift, SPEED)
        password = secrets.token_urlsafe()
        (state / "password").write_text(password, encoding="utf-8")
        server = simulator.PlantServer(plant, wall_clock, shift, state, "demo", password)
        # One transmitter fails for the last two hours of every two days, which are 576 rows.
        server.broken = lambda tag, row: tag == "bed_temp_a" and row % 576 >= 552
        opcua = {
            "url": server.url,
            "cycle": "5min",
            "node": simulator.NODE,
            "server_certificate": server.certificate,
            "user": "demo",
            "password_file": state / "password",
        }
        sensors = {NAME: simulator.sensor_settings()}
        with Service(
            model,
            state=state,
            wall_clock=wall_clock,
            simulator=server.running(),
            port=0,
            opcua=opcua,
            sensors=sensors,
        ) as service:
            yield service
