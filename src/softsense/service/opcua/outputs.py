"""Writing what is published to the nodes that the config lists, each in the node's own type."""

from collections.abc import Mapping
from typing import Any

from asyncua import ua

from softsense.service.opcua.session import Session
from softsense.service.opcua.wiring import output_nodes
from softsense.service.publishing import STATUS_CODES, Published
from softsense.settings.serving import ServeSettings

Type = ua.VariantType

_REAL = {Type.Float, Type.Double}
_TINY = {Type.SByte, Type.Byte}
_WHOLE = _TINY | {Type.Int16, Type.UInt16, Type.Int32, Type.UInt32, Type.Int64, Type.UInt64}
# For each field: the type to use where a node takes any, and the types that can hold it.
_TYPES = {
    **dict.fromkeys(["estimate", "lower", "upper", "correction"], (Type.Double, _REAL)),
    "status": (Type.Int32, _REAL | _WHOLE | {Type.Boolean, Type.String}),
    "reason": (Type.String, {Type.String}),
    "heartbeat": (Type.Int32, _REAL | _WHOLE | {Type.Boolean}),
}


def misfit(field: str, kind: ua.VariantType | None) -> str | None:
    """Why a node of this type cannot hold `field`, if it cannot."""
    if kind is None:
        return "the server has no such variable"
    if kind is not Type.Variant and kind not in _TYPES[field][1]:
        return f"its type is {kind.name}, which cannot hold the {field}. Use {_TYPES[field][0].name}"
    return None


def encode(field: str, value: Any, kind: ua.VariantType) -> ua.Variant:
    """One field of a published value, as a node of type `kind` takes it."""
    kind = _TYPES[field][0] if kind is Type.Variant else kind
    if field == "status" and kind is not Type.String:
        value = value == "good" if kind is Type.Boolean else STATUS_CODES[value]
    elif field == "heartbeat":
        value = bool(value % 2) if kind is Type.Boolean else value % (2**7 if kind in _TINY else 2**15)
    return ua.Variant(float(value) if kind in _REAL else value, kind)


class Outputs:
    """The writes of one session."""

    def __init__(self, session: Session, settings: ServeSettings) -> None:
        self.session = session
        self.nodes = {name: output_nodes(name, settings) for name in settings.sensors}
        self._types: dict[str, ua.VariantType] = {}

    async def publish(self, rows: Mapping[str, Published]) -> dict[str, str]:
        """Write each sensor's values, and give what went wrong by sensor.

        The heartbeat goes last, and only if all else arrived: it vouches for the rest.
        """
        faults = await self.write({name: row._asdict() | {"heartbeat": None} for name, row in rows.items()})
        beats = {name: {"heartbeat": row.heartbeat} for name, row in rows.items() if name not in faults}
        failed = {name: {"status": "bad", "reason": fault} for name, fault in faults.items()}
        return await self.write({**beats, **failed}) | faults

    async def write(self, fields: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
        """Write some fields of some sensors. None is never written: the node keeps what it has."""
        wanted = {
            node: (name, field)
            for name, values in fields.items()
            for field, node in self.nodes.get(name, {}).items()
            if values.get(field) is not None
        }
        self._types |= await self.session.types(wanted.keys() - self._types.keys())
        refused, values = {}, {}
        for node, (name, field) in wanted.items():
            if why := misfit(field, self._types.get(node)):
                refused[node] = why
            else:
                values[node] = encode(field, fields[name][field], self._types[node])
        refused |= await self.session.write(values)
        faults = {}
        for node, why in refused.items():
            self._types.pop(node, None)  # someone may mend the node while we run
            name, field = wanted[node]
            faults[name] = f"cannot write the {field} of {name} to {node}: {why}"
        return faults
