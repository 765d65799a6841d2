"""The soft sensor as users meet it: tables in, tables out."""

from softsense.sensor.records import Records
from softsense.sensor.replay import Replay
from softsense.sensor.softsensor import SoftSensor

__all__ = ["Records", "Replay", "SoftSensor"]
