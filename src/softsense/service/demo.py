"""The simulated reactor, live and in fast time: an OPC UA server, and the service that reads it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from softsense.sensor import SoftSensor
from softsense.service.opcua import simulator
from softsense.service.server import Service
from softsense.service.times import Timebase, Wall
from softsense.simulate import reactor

SPEED = 600
"""Ten minutes of the plant to a second."""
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
        shift = Timebase(sensor.clock, by_wall=True).shift
        wall = Wall.starting(sensor.clock.tick(start + pd.Timedelta(days=1)) - shift, SPEED)
        password = secrets.token_urlsafe()
        (state / "password").write_text(password, encoding="utf-8")
        source = simulator.PlantServer(plant, wall, shift, state, "demo", password)
        # Two hours in every two days.
        source.broken = lambda tag, row: tag == "bed_temp_a" and row % 576 >= 552
        opcua = {
            "url": source.url,
            "cycle": "5min",
            "node": simulator.NODE,
            "server_certificate": source.certificate,
            "user": "demo",
            "password_file": state / "password",
        }
        sensors = {NAME: simulator.wiring()}
        with Service(
            model, state=state, wall=wall, plant=source.running(), port=0, opcua=opcua, sensors=sensors
        ) as service:
            yield service
