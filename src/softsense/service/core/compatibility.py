"""Whether a new model may take over a sensor's journal, whose times and numbers must mean the same to it."""

from collections.abc import Mapping
from contextlib import suppress

from softsense.errors import SoftSenseError
from softsense.names import fold, same_unit
from softsense.sensor import SoftSensor
from softsense.service.core.model_store import ModelStore
from softsense.service.errors import ConflictError
from softsense.service.journal import Fact, Journal

_CLOCK_WORDS = {"rows": "row numbers", "naive": "times without a zone", "zoned": "times with a zone"}


def journal_units(journal: Journal, store: ModelStore, running: SoftSensor) -> dict[str, str]:
    """The units of the journal's tags and lab results, by folded name.

    Readings carry no units, so these come from the models that have run. An earlier model counts too, since
    the journal keeps the readings of tags that the running one does not use.
    """
    units: dict[str, str] | None = journal.fact(Fact.UNITS)
    if units is None:
        # The fact is written at each change of model, but not by the first release.
        units = {}
        for digest in journal.replaced_models():
            with suppress(SoftSenseError):  # The copy of an old model may have been deleted.
                units |= _units_of(store.get(digest).sensor)
    return units | _units_of(running)


def require_compatible(name: str, running: SoftSensor, new: SoftSensor, units: Mapping[str, str]) -> None:
    """Refuse a new model whose target or clock is not the running one's, or whose units are not `units`."""
    if difference := _difference(running, new, units):
        raise ConflictError(
            f"The new model of {name} {difference}, so it cannot take over the journal. "
            "Give its file another name, or start it with another state folder."
        )


def _difference(running: SoftSensor, new: SoftSensor, units: Mapping[str, str]) -> str | None:
    if fold(new.settings.target) != fold(running.settings.target):
        return f"estimates {new.settings.target!r}, not {running.settings.target!r}"
    if new.clock.kind != running.clock.kind:
        return f"counts in {_CLOCK_WORDS[new.clock.kind]}, not {_CLOCK_WORDS[running.clock.kind]}"
    for tag, unit in new.units.items():
        recorded = units.get(fold(tag))
        if unit and recorded and not same_unit(unit, recorded):
            return f"has {tag} in {unit!r}, not {recorded!r}"
    return None


def _units_of(sensor: SoftSensor) -> dict[str, str]:
    return {fold(tag): unit for tag, unit in sensor.units.items() if unit}
