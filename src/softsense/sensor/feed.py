"""Readings as a program hands them over: by name, in any spelling, and perhaps only when they change."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import Ticks
from softsense.engine.inputs import InputSpec, Readings
from softsense.errors import DataError
from softsense.names import fold

TagValues = dict[str, float | str | None]


class Feed:
    """Holds each tag's last value until the next one comes."""

    def __init__(self, spec: InputSpec, values: Mapping[str, Any]) -> None:
        self._spec = spec
        self._numeric = set(spec.all_tags) - set(spec.text_tags)
        self._spellings = {fold(tag): tag for tag in spec.all_tags}
        self.values: TagValues = {tag: self._read(tag, values.get(tag)) for tag in spec.all_tags}

    def take(self, t: Ticks, rows: Iterable[Mapping[str, Any]]) -> Readings:
        """The value of every tag after each row. If any value is refused, none is taken."""
        spec, reported, states = self._spec, [self._used_values(row) for row in rows], []
        for row in reported:
            self.values = self.values | row
            states.append(self.values)
        values = np.array([[state[tag] for tag in spec.tags] for state in states], float)
        formula_columns = {
            tag: np.array([state[tag] for state in states], object if tag in spec.text_tags else float)
            for tag in spec.formula_tags
        }
        if min(map(len, reported), default=0) == len(self.values):
            return Readings(t, values, formula_columns)
        unreported = np.array([[tag not in row for tag in spec.tags] for row in reported], bool)
        return Readings(t, values, formula_columns, unreported)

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
        if tag in self._numeric:
            return as_number(value, f"The reading of {tag!r}")
        return None if pd.isna(value) else str(value).strip()


def as_number(value: Any, what: str) -> float:
    """The value as a float, which is NaN where there is none. An error calls it `what`."""
    try:
        return math.nan if value is None or value is pd.NA else float(value)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{what} must be a number, or None where there is none, but got {value!r}.") from None
