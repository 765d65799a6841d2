"""Which node stands for what, as far as the config and the models can tell without a server."""

from collections.abc import Mapping
from typing import NamedTuple

from softsense.errors import SettingsError
from softsense.names import fold
from softsense.sensor import SoftSensor
from softsense.settings.serving import LabNodes, OpcUaSettings, ServeSettings

_NO_NODE = "i=0"  # reads as bad on every server


class Inputs(NamedTuple):
    """What is read for one sensor."""

    nodes: dict[str, str]
    """By tag."""
    text: set[str]
    """The tags that are not numbers."""


def inputs(
    name: str, sensor: SoftSensor, opcua: OpcUaSettings, last: Mapping[str, object] | None = None
) -> Inputs:
    """A sensor's tags, and any others that were sound in its `last` reading.

    Those are an earlier model's. Left out, they would count as unchanged when that model is put back.
    """
    listed, own = {fold(tag): node for tag, node in opcua.tags.items()}, set(map(fold, sensor.tags))
    if opcua.node is None and (missing := [tag for tag in sensor.tags if fold(tag) not in listed]):
        raise SettingsError(
            f"{name} needs a node for {', '.join(map(repr, missing))}. "
            "List them under [serve.opcua.tags], or set serve.opcua.node, as in 'ns=2;s={tag}'."
        )
    others = {tag: value for tag, value in (last or {}).items() if value is not None and fold(tag) not in own}
    pattern = opcua.node or _NO_NODE
    return Inputs(
        {tag: listed.get(fold(tag)) or pattern.replace("{tag}", tag) for tag in [*sensor.tags, *others]},
        {*sensor.text_tags, *(tag for tag, value in others.items() if isinstance(value, str))},
    )


def lab_nodes(lab: LabNodes | None) -> dict[str, str]:
    """The node of each part of a lab result."""
    return lab.model_dump(exclude={"delay"}, exclude_none=True) if lab else {}


def output_nodes(name: str, settings: ServeSettings) -> dict[str, str]:
    """The node of each value that a sensor writes."""
    return settings.sensor(name).write.model_dump(exclude_none=True)


def lab_delay(name: str, sensor: SoftSensor, lab: LabNodes) -> int:
    """The ticks from sampling to the timestamp of a result that does not say when it was sampled."""
    delay = lab.delay or sensor.settings.lab_delay
    if delay is None:
        raise SettingsError(
            f"The lab results of {name} need a sampling time. Under [serve.sensors.{name}.lab], "
            "name the node `sampled_at`, or give the `delay` from sampling to posting."
        )
    return sensor.clock.span(delay)


def check_wiring(sensors: Mapping[str, SoftSensor], settings: ServeSettings) -> None:
    """Refuse sensors that the link could not feed, and writes that would land on a node already in use."""
    if settings.opcua is None:
        return
    uses: dict[str, str] = {}
    for name in filter(settings.on_opcua, sensors):
        sensor, lab = sensors[name], settings.sensor(name).lab
        if sensor.clock.kind == "rows":
            raise SettingsError(f"{name} was trained on rows with no times. Fit it with --period for OPC UA.")
        if lab and not lab.sampled_at:
            lab_delay(name, sensor, lab)
        uses |= {node: f"the tag {tag!r}" for tag, node in inputs(name, sensor, settings.opcua).nodes.items()}
        uses |= dict.fromkeys(lab_nodes(lab).values(), f"the lab result of {name}")
    for name in sensors:
        for field, node in output_nodes(name, settings).items():
            if node in uses:
                raise SettingsError(f"The {field} of {name} would overwrite {uses[node]}, on {node}.")
            uses[node] = f"the {field} of {name}"
