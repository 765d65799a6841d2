"""Everything that training fixes. This value is what a model file holds."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softsense.arrays import Floats
from softsense.clock import Clock, Ticks
from softsense.engine.auto.model import AutoModel
from softsense.engine.effects import Effects
from softsense.engine.history import History
from softsense.engine.intake import Intake
from softsense.engine.labs import Trained
from softsense.engine.paper import PaperModel
from softsense.engine.recipe import Recipe
from softsense.engine.rules import Rules
from softsense.engine.status import Envelope
from softsense.engine.timing import Timing
from softsense.settings.sensor import SensorSettings


@dataclass(frozen=True)
class LeftOut:
    """Training results that were not used."""

    sampled: Ticks
    y: Floats
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Fitted:
    settings: SensorSettings
    clock: Clock
    timing: Timing
    recipe: Recipe
    rules: Rules
    model: AutoModel | PaperModel
    effects: Effects
    envelope: Envelope
    trained: Trained
    left_out: LeftOut
    first_row: int
    last_row: int
    n_rows: int
    intake: Intake
    """With `tail`, the state at the last training row, so that later rows can follow on."""
    tail: History
    marks: Floats
    """For data without times, a digest of each training row, to tell those rows from a new file's."""
    uneven: Ticks | None = None
    """Where those rows lie, unless they are one period apart throughout."""

    @cached_property
    def marked(self) -> Ticks:
        """Where the `marks` lie."""
        even = self.first_row + self.timing.period * np.arange(len(self.marks))
        return even if self.uneven is None else self.uneven

    @cached_property
    def fingerprint(self) -> str:
        """Differs between any two sensors that learned differently."""
        learned = self.rules.centre, self.trained.sampled, self.trained.y, self.effects.steps
        return hashlib.sha256(b"".join(array.tobytes() for array in learned)).hexdigest()
