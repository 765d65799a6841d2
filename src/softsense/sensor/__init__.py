"""The soft sensor as users meet it: tables or named readings in, estimates out."""

from softsense.engine.updates import Outcome
from softsense.sensor.live import Decision, Estimate, Live
from softsense.sensor.records import Records
from softsense.sensor.replay import Replay
from softsense.sensor.softsensor import SoftSensor

__all__ = ["Decision", "Estimate", "Live", "Outcome", "Records", "Replay", "SoftSensor"]
