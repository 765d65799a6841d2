"""Trying every node that the service would use, without writing to any."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from asyncua import ua

from softsense.atomic import replacing
from softsense.clock import SECOND
from softsense.errors import DataError
from softsense.sensor import SoftSensor
from softsense.service.opcua import wiring
from softsense.service.opcua.history import read_history
from softsense.service.opcua.identity import load_identity, own_files, thumbprint
from softsense.service.opcua.labs import sampling_tick
from softsense.service.opcua.outputs import misfit
from softsense.service.opcua.session import LINK_ERRORS, Session, connect, explain, new_client, plain, reading
from softsense.service.times import Timebase, Wall, unix
from softsense.settings.serving import OpcUaSettings, ServeSettings

_SERVER_TIME = f"i={ua.ObjectIds.Server_ServerStatus_CurrentTime}"
_MOST_SKEW = 60


class Finding(NamedTuple):
    """What was found about one node, or about the server."""

    ok: bool
    what: str
    node: str
    remark: str


def check(sensors: Mapping[str, SoftSensor], state: Path, settings: ServeSettings) -> list[Finding]:
    """Connect as the service would, and report on the server and on each node."""
    wiring.check_wiring(sensors, settings)
    if settings.opcua is None:
        return []
    return asyncio.run(_check(sensors, state, settings, settings.opcua))


async def _check(
    sensors: Mapping[str, SoftSensor], state: Path, settings: ServeSettings, opcua: OpcUaSettings
) -> list[Finding]:
    found = []
    try:
        if opcua.security != "None":
            own = own_files(opcua, state)[0]
            found.append(Finding(True, "client certificate", str(own), f"thumbprint {thumbprint(own)}"))
            if opcua.server_certificate is None:
                return [*found, await _fetch_certificate(opcua, state)]
        async with connect(opcua, load_identity(opcua, state)) as session:
            found.append(await _server(session, opcua))
            for name in filter(settings.on_opcua, sensors):
                found += await _inputs(session, name, sensors[name], settings, opcua)
                found += await _outputs(session, name, settings)
    except LINK_ERRORS as error:
        found.append(Finding(False, "server", opcua.url, explain(error) + await _mismatch(opcua, state)))
    return found


async def _offered(opcua: OpcUaSettings) -> dict[str, bytes]:
    """The server's certificate under each value of `policy` that it offers, and under 'None' if it does."""
    wanted = ua.MessageSecurityMode.SignAndEncrypt, ua.MessageSecurityMode.None_
    endpoints = await new_client(opcua).connect_and_get_server_endpoints()
    return {
        endpoint.SecurityPolicyUri.rpartition("#")[2].replace("_", ""): endpoint.ServerCertificate or b""
        for endpoint in endpoints
        if endpoint.SecurityMode in wanted
    }


async def _fetch_certificate(opcua: OpcUaSettings, state: Path) -> Finding:
    if not (chain := (await _offered(opcua)).get(opcua.policy)):
        raise ua.UaError("no secure endpoint fits")
    path = state / "opcua" / "server-unverified.der"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    first = chain[: 4 + int.from_bytes(chain[2:4])]  # by its DER length
    with replacing(path) as temporary:
        temporary.write_bytes(first)
    remark = (
        f"not trusted yet. If the server shows the thumbprint {thumbprint(path)}, "
        "copy this file beside the config and name it as serve.opcua.server_certificate"
    )
    return Finding(False, "server certificate", str(path), remark)


async def _mismatch(opcua: OpcUaSettings, state: Path) -> str:
    """A server that dislikes the security settings often just hangs up, so compare them with its list."""
    try:
        offered = await _offered(opcua)
    except LINK_ERRORS:
        return ""
    if (wanted := "None" if opcua.security == "None" else opcua.policy) not in offered:
        return f". It does not offer the security {wanted}, only: {', '.join(offered) or 'older ones'}"
    identity = load_identity(opcua, state)
    if identity and not offered[wanted].startswith(identity.server_certificate):
        return f". Its certificate is not the one in {opcua.server_certificate}"
    return ""


async def _server(session: Session, opcua: OpcUaSettings) -> Finding:
    theirs = plain((await session.read([_SERVER_TIME]))[_SERVER_TIME])
    skew = abs(unix(theirs) - Wall().now()) / SECOND if theirs else 0
    if skew > _MOST_SKEW:
        remark = (
            f"its clock is {skew:.0f} s from this computer's, which would misplace history and lab results"
        )
        return Finding(False, "server", opcua.url, remark)
    return Finding(True, "server", opcua.url, f"connected, security {opcua.security}")


async def _inputs(
    session: Session, name: str, sensor: SoftSensor, settings: ServeSettings, opcua: OpcUaSettings
) -> list[Finding]:
    (tags, text), lab = wiring.inputs(name, sensor, opcua), wiring.lab_nodes(settings.sensor(name).lab)
    data = await session.read([*tags.values(), *lab.values()])
    found = [_value(f"{name}: {tag}", node, data[node], tag in text) for tag, node in tags.items()]
    for part, node in lab.items():
        found.append(_value(f"{name}: lab {part}", node, data[node], part != "value"))
        if part == "sampled_at" and found[-1].ok:
            try:
                sampling_tick(plain(data[node]), Timebase(sensor.clock, by_wall=True))
            except DataError as error:
                found[-1] = found[-1]._replace(ok=False, remark=str(error))
    now = Wall().now()
    kept = await read_history(session, tags.values(), now - 600 * SECOND, now)
    remark = (
        "kept"
        if kept
        else "none for the last 10 minutes: after a stop, the filters must refill by themselves"
    )
    return [*found, Finding(True, f"{name}: history", "", remark)]


def _value(what: str, node: str, data: ua.DataValue, text: bool) -> Finding:
    if data.StatusCode and not data.StatusCode.is_good():
        return Finding(False, what, node, f"the server says {data.StatusCode.name}")
    if (value := reading(data, text)) is None:
        return Finding(False, what, node, f"holds {plain(data)!r:.60}, not {'text' if text else 'a number'}")
    return Finding(True, what, node, f"reads {value:.60}" if text else f"reads {value:g}")


async def _outputs(session: Session, name: str, settings: ServeSettings) -> list[Finding]:
    nodes = wiring.output_nodes(name, settings)
    types = await session.types(nodes.values())
    access = await session.read(nodes.values(), ua.AttributeIds.UserAccessLevel)
    found = []
    for field, node in nodes.items():
        fault = misfit(field, types.get(node))
        if not fault and not (plain(access[node]) or 0) & ua.AccessLevel.CurrentWrite.mask:
            fault = "this user may not write to it"
        found.append(
            Finding(not fault, f"{name}: write {field}", node, fault or f"writable, {types[node].name}")
        )
    return found
