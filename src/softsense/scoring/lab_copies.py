"""Inputs that are copies of the lab results. They make a backtest look better than the sensor could be."""

import numpy as np
import pandas as pd

from softsense.arrays import Floats

_MOST_MISFIT = 0.03
"""As a share of the usual change between results, this is less than any lab's own noise."""
_LEAST_CHANGES = 10
"""Over fewer changes of the result, a real measurement could follow it that closely by chance."""


def find_lab_copies(inputs: pd.DataFrame, values: Floats) -> tuple[str, ...]:
    """The inputs that change in exact proportion to the results, in any unit. Each result has a row."""
    result_changes = np.diff(values)
    changed = result_changes != 0
    if changed.sum() < _LEAST_CHANGES:
        return ()
    result_changes, input_changes = result_changes[changed], inputs.diff().iloc[1:][changed]
    proportion = input_changes.div(result_changes, axis=0).median()
    misfit = (input_changes / proportion).sub(result_changes, axis=0).abs().median()
    return tuple(misfit.index[misfit < _MOST_MISFIT * np.median(np.abs(result_changes))])
