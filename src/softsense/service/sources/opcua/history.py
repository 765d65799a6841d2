"""Readings for a time when nothing was read, rebuilt from the server's history."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from asyncua import ua

from softsense.service.journal import Reading
from softsense.service.sources.opcua.nodes import TagNodes
from softsense.service.sources.opcua.session import Session, tag_value
from softsense.service.times import from_unix, to_unix

_UNKNOWN = ua.DataValue()


class NodeHistory(NamedTuple):
    """When one node changed, in Unix nanoseconds, and to what."""

    times: list[int]
    values: list[ua.DataValue]

    def value_at(self, time: int) -> ua.DataValue:
        """What the node held at a time, or an empty value if that is not known."""
        changes_so_far = bisect_right(self.times, time)
        return self.values[changes_so_far - 1] if changes_so_far else _UNKNOWN


async def read_history(
    session: Session, nodes: Iterable[str], start: int, end: int
) -> dict[str, NodeHistory]:
    """Each node's changes between two times. Empty if the server has kept none."""
    current = await session.read(nodes)
    kept: dict[str, list[ua.DataValue]] = {}
    for node in current:
        try:
            variable = session.client.get_node(session.node_id(node))
            kept[node] = await variable.read_raw_history(from_unix(start), from_unix(end), return_bounds=True)
        except ua.UaStatusCodeError:
            kept[node] = []
    if not any(kept.values()):
        return {}
    # The present value has stood since its own timestamp, which covers a tag that did not change at all.
    return {node: _in_time_order([*values, current[node]]) for node, values in kept.items()}


def readings_from_history(
    history: Mapping[str, NodeHistory], tags: TagNodes, times: Sequence[int]
) -> list[Reading]:
    """A reading at each of `times`, from the first at which a tag is known that is not only watched."""
    readings: list[Reading] = []
    for time in times:
        values = {
            tag: tag_value(history[node].value_at(time), tag in tags.text_tags)
            for tag, node in tags.by_tag.items()
        }
        if readings or any(values[tag] is not None for tag in values.keys() - tags.watched_tags):
            readings.append((time, values))
    return readings


def _in_time_order(values: Iterable[ua.DataValue]) -> NodeHistory:
    stamped = {
        to_unix(stamp): data for data in values if (stamp := data.SourceTimestamp or data.ServerTimestamp)
    }
    times = sorted(stamped)
    return NodeHistory(times, [stamped[time] for time in times])
