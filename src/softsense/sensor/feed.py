"""Readings as a program hands them over: by name, in any spelling, and perhaps only when they change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import Ticks
from softsense.engine.inputs import InputSpec, Readings
from softsense.errors import DataError
from softsense.names import fold

TagValues = dict[str, float | str | None]

_ALWAYS = 3
"""A tag that has been in every one of at least this many readings is expected in the next."""
_SOMETIMES = -1


@dataclass(frozen=True)
class FeedState:
    """The last value of each tag, and how the feed has carried it."""

    values: TagValues
    times_carried: dict[str, int] = field(default_factory=dict)
    """The readings that have had each tag, up to `_ALWAYS`. It is `_SOMETIMES` once one has not."""
    dropped: tuple[str, ...] = ()
    """The tags that the feed always carried, and now lacks."""
    history_columns: tuple[str, ...] | None = None
    """Until the first reading, the columns of any history that the sensor was started from."""


class Feed:
    """Holds each tag's last value until the next one comes, and notices a tag that drops out of the feed."""

    def __init__(self, spec: InputSpec, state: FeedState) -> None:
        self._spec = spec
        self._numeric = set(spec.all_tags) - set(spec.text_tags)
        self._spellings = {fold(tag): tag for tag in spec.all_tags}
        self.values: TagValues = {tag: self._read(tag, state.values.get(tag)) for tag in spec.all_tags}
        self._carried = {tag: state.times_carried.get(tag, 0) for tag in spec.tags}
        self._dropped, self._history_columns = set(state.dropped), state.history_columns
        self._is_steady = False
        """Whether a reading of all tags would change nothing of the above."""

    def state(self) -> FeedState:
        return FeedState(self.values, self._carried, tuple(sorted(self._dropped)), self._history_columns)

    def take(self, t: Ticks, rows: Sequence[Mapping[str, Any]]) -> Readings:
        """The value of every tag after each row. If any value is refused, none is taken."""
        spec, reported, states, dropped = self._spec, [self._used_values(row) for row in rows], [], []
        if rows and self._history_columns is not None:
            # A name that the history did not have, in place of one that it had, is a tag that was renamed.
            if set(map(fold, rows[0].keys())) - set(map(fold, self._history_columns)):
                self._carried = dict.fromkeys(spec.tags, _ALWAYS)
            self._history_columns = None
        for row in reported:
            self.values = self.values | row
            states.append(self.values)
            if len(row) < len(self.values) or not self._is_steady:
                self._note_carried(row)
            dropped.append(self._dropped)
        values = np.array([[state[tag] for tag in spec.tags] for state in states], float)
        named_columns = {
            tag: np.array([state[tag] for state in states], object if tag in spec.text_tags else float)
            for tag in spec.named_tags
        }
        if min(map(len, reported), default=0) == len(self.values):
            return Readings(t, values, named_columns)
        unreported = np.array([[tag not in row for tag in spec.tags] for row in reported], bool)
        is_dropped = np.array([[tag in tags for tag in spec.tags] for tags in dropped], bool)
        return Readings(t, values, named_columns, unreported, is_dropped)

    def _note_carried(self, row: TagValues) -> None:
        for tag, count in self._carried.items():
            if tag not in row:
                self._carried[tag] = _ALWAYS if count == _ALWAYS else _SOMETIMES
            elif tag in self._dropped or count == _SOMETIMES:
                # It is back, so this feed does leave it out at times.
                self._carried[tag] = _SOMETIMES
            else:
                self._carried[tag] = min(count + 1, _ALWAYS)
        self._dropped = {tag for tag, count in self._carried.items() if count == _ALWAYS and tag not in row}
        self._is_steady = not self._dropped and set(self._carried.values()) <= {_ALWAYS, _SOMETIMES}

    def _used_values(self, row: Mapping[str, Any]) -> TagValues:
        """The readings in `row` of the tags that the sensor uses, under the sensor's own spelling."""
        if not hasattr(row, "items"):
            raise DataError(
                f"Give readings by name, as in {{'TI101': 81.2}}, and not as {type(row).__name__}."
            )
        used = {
            tag: value if type(value) is float and tag in self._numeric else self._read(tag, value)
            for tag, value in row.items()
            if tag in self.values
        }
        if len(used) < len(self.values):
            for name, value in row.items():
                if (tag := self._spellings.get(fold(name))) and tag not in used:
                    used[tag] = self._read(tag, value)
        return used

    def _read(self, tag: str, value: Any) -> float | str | None:
        if tag in self._spec.constants and tag not in self._spec.formula_tags:
            # The estimate does not depend on it, so text in it must not stop a reading.
            return float(value) if isinstance(value, Real) else math.nan
        if tag in self._numeric:
            return as_number(value, f"The reading of {tag!r}")
        return None if pd.isna(value) else str(value).strip()


def as_number(value: Any, what: str) -> float:
    """The value as a float, which is NaN where there is none. An error calls it `what`."""
    try:
        return math.nan if value is None or value is pd.NA else float(value)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{what} must be a number, or None where there is none, but got {value!r}.") from None
