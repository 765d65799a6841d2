"""A sensor's tags, out of a process table, in the units that the sensor knows."""

import numpy as np
import pandas as pd

from softsense.clock import Ticks
from softsense.engine.inputs import InputSpec, Readings
from softsense.errors import DataError
from softsense.names import find_name, fold, same_unit
from softsense.plantdata import Export


def readings_of(process: Export, times: Ticks, spec: InputSpec, rows: slice) -> Readings:
    table, where = process.table.iloc[rows], process.named("the process table")
    numeric = set(map(fold, table.select_dtypes(["number", bool]))) if spec.constants else set()

    def column(tag: str, text: bool = False) -> np.typing.NDArray[np.generic]:
        if tag in spec.constants and tag not in spec.formula_tags and fold(tag) not in numeric:
            return np.full(len(table), np.nan)  # The estimate does not depend on it, so a file may lack it.
        values = table[tag if tag in table else find_name(tag, table.columns, where, taken=spec.all_tags)]
        if text:
            return np.asarray(values.astype("string").to_numpy(object, na_value=None))
        if not pd.api.types.is_numeric_dtype(values) and values.notna().any():
            example = values.dropna().iloc[0]
            raise DataError(
                f"{tag!r} in {where} holds text, such as {example!r}, where numbers are needed. "
                f"To use a text tag, compare it in a formula: `{tag}` == {example!r}."
            )
        return np.asarray(values.to_numpy(float, na_value=np.nan))

    values = np.empty((len(table), len(spec.tags)))
    for j, tag in enumerate(spec.tags):
        values[:, j] = column(tag)
    return Readings(times[rows], values, {tag: column(tag, tag in spec.text_tags) for tag in spec.named_tags})


def unit_of(export: Export, tag: str) -> str:
    return next((unit for name, unit in export.units.items() if fold(name) == fold(tag)), "")


def require_unit(export: Export, tag: str, trained: str) -> None:
    if (unit := unit_of(export, tag)) and not same_unit(unit, trained):
        raise DataError(
            f"{export.named('The table')} gives {tag} in {unit!r}, but the sensor was trained on it in "
            f"{trained!r}. Export it in that unit, spelled that way, or train again."
        )


def require_one_unit(process: Export, spec: InputSpec) -> None:
    for tag, sentence in process.mixed_units.items():
        if fold(tag) in map(fold, spec.all_tags):
            raise DataError(f"{sentence}. Export it in one unit, or list it under `exclude`.")
