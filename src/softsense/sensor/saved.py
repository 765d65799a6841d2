"""The content of a model file."""

from dataclasses import dataclass

from softsense.engine import Fitted
from softsense.sensor.sampling import Filling
from softsense.settings.reading import ReadSettings


@dataclass(frozen=True)
class Saved:
    fitted: Fitted
    filling: Filling
    reading: ReadSettings
    units: dict[str, str]
    notes: tuple[str, ...]
