"""From a plant's records to all that a model file holds."""

from typing import Any

import numpy as np

from softsense.engine.training import TrainingData, train
from softsense.progress import Progress
from softsense.sensor import explain
from softsense.sensor.readings import unit_of
from softsense.sensor.records import Records
from softsense.sensor.reporting import standing
from softsense.sensor.saved import Saved
from softsense.settings.reading import ReadSettings

_PLANT_WIDE = {"timezone", "lab_timezone", "sample_point", "sample_time", "sentinels", "good_quality", "grid"}
"""The reading settings that describe the plant and not one file, so that later files need them too."""


def trained_on(records: Records, progress: Progress) -> Saved:
    (recipe, notes), reports, target = records.choice, records.results, records.settings.target
    readings = records.readings(recipe, slice(records.times.searchsorted(records.until)))
    t = readings.t
    # Training ends no later than the next row was due: the estimates from then on must owe it nothing new.
    end = min(records.until, int(t[-1] + np.median(np.diff(t))))
    known = standing(reports[(reports["reported_at"] <= end) & (reports["sampled_at"] <= t[-1])])
    data = TrainingData(readings, records.process.sentinels, *known)
    fitted = train(records.settings, records.clock, recipe, data, progress)

    units = {tag: unit for tag, unit in records.process.units.items() if tag in recipe.all_tags}
    stated: dict[str, Any] = {}
    for export in filter(None, [records.process, records.lab]):
        stated |= export.settings.model_dump(include=_PLANT_WIDE, exclude_defaults=True)
        if unit := unit_of(export, target):
            units[target] = unit
    notes = [records.assumption, *records.notes, *notes, *explain.model_notes(fitted)]
    return Saved(fitted, records.filling, ReadSettings.parse(stated), units, tuple(notes))
