"""Readings for a time when nothing was read, rebuilt from the server's history."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence

from asyncua import ua

from softsense.service.opcua.session import Session, reading
from softsense.service.replica import Reading
from softsense.service.times import moment, unix

Changes = tuple[list[int], list[ua.DataValue]]
"""When a node changed, in Unix nanoseconds, and to what."""

_UNKNOWN = ua.DataValue()


async def read_history(session: Session, nodes: Iterable[str], start: int, end: int) -> dict[str, Changes]:
    """Each node's changes between two times. Empty if the server has kept none."""
    current = await session.read(nodes)
    kept: dict[str, list[ua.DataValue]] = {}
    for node in current:
        try:
            source = session.client.get_node(session.node_id(node))
            kept[node] = await source.read_raw_history(moment(start), moment(end), return_bounds=True)
        except ua.UaStatusCodeError:
            kept[node] = []
    if not any(kept.values()):
        return {}
    # The present value has stood since its own timestamp, which covers a tag that did not change at all.
    return {node: _changes([*values, current[node]]) for node, values in kept.items()}


def value_at(changes: Changes, time: int) -> ua.DataValue:
    """What a node held at a time: an empty value if that is not known."""
    times, values = changes
    passed = bisect_right(times, time)
    return values[passed - 1] if passed else _UNKNOWN


def rebuild(
    history: Mapping[str, Changes], nodes: Mapping[str, str], text: Collection[str], times: Sequence[int]
) -> list[Reading]:
    """A reading at each time from the first of which anything is known. Tags keep their last value."""
    rows: list[Reading] = []
    for time in times:
        values = {tag: reading(value_at(history[node], time), tag in text) for tag, node in nodes.items()}
        if rows or any(value is not None for value in values.values()):
            rows.append((time, values))
    return rows


def _changes(values: Iterable[ua.DataValue]) -> Changes:
    stamped = {
        unix(stamp): data for data in values if (stamp := data.SourceTimestamp or data.ServerTimestamp)
    }
    times = sorted(stamped)
    return times, [stamped[time] for time in times]
