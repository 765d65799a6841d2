"""Readings as a program hands them over: by name, in any spelling, and perhaps only when they change."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import Ticks
from softsense.engine.recipe import Readings, Recipe
from softsense.errors import DataError
from softsense.names import fold

Values = dict[str, float | str | None]


class Feed:
    """Holds each tag's last value until the next."""

    def __init__(self, recipe: Recipe, values: Mapping[str, Any]) -> None:
        self._recipe = recipe
        self._numeric = set(recipe.all_tags) - set(recipe.text_tags)
        self._spellings = {fold(tag): tag for tag in recipe.all_tags}
        self.values: Values = {tag: self._read(tag, values.get(tag)) for tag in recipe.all_tags}

    def take(self, t: Ticks, rows: Iterable[Mapping[str, Any]]) -> Readings:
        """The state of every tag after each row. If any value is refused, none is taken."""
        recipe, heard, states = self._recipe, [self._known(row) for row in rows], []
        for row in heard:
            self.values = self.values | row
            states.append(self.values)
        values = np.array([[state[tag] for tag in recipe.tags] for state in states], float)
        named = {
            tag: np.array([state[tag] for state in states], object if tag in recipe.text_tags else float)
            for tag in recipe.named
        }
        if min(map(len, heard), default=0) == len(self.values):
            return Readings(t, values, named)
        return Readings(
            t, values, named, np.array([[tag not in row for tag in recipe.tags] for row in heard], bool)
        )

    def _known(self, row: Mapping[str, Any]) -> Values:
        """The readings in `row` of the tags that the sensor uses, under the sensor's own spelling."""
        if not hasattr(row, "items"):
            raise DataError(
                f"Give readings by name, as in {{'TI101': 81.2}}, and not as {type(row).__name__}."
            )
        known = {
            tag: value if type(value) is float and tag in self._numeric else self._read(tag, value)
            for tag, value in row.items()
            if tag in self.values
        }
        if len(known) < len(self.values):
            for name, value in row.items():
                if (tag := self._spellings.get(fold(name))) and tag not in known:
                    known[tag] = self._read(tag, value)
        return known

    def _read(self, tag: str, value: Any) -> float | str | None:
        if tag in self._numeric:
            return number(value, f"The reading of {tag!r}")
        return None if pd.isna(value) else str(value).strip()


def number(value: Any, what: str) -> float:
    """NaN where there is no value."""
    try:
        return math.nan if value is None or value is pd.NA else float(value)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{what} must be a number, or None where there is none, but got {value!r}.") from None
