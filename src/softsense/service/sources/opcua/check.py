"""Trying every node that the service would use, without writing to any."""

from collections.abc import Mapping
from pathlib import Path

from asyncua import ua

from softsense.atomic import replacing
from softsense.clock import SECOND
from softsense.errors import DataError
from softsense.sensor import SoftSensor
from softsense.service.core.source import CheckResult
from softsense.service.sources.opcua.history import read_history
from softsense.service.sources.opcua.identity import load_identity, own_files, thumbprint
from softsense.service.sources.opcua.labs import sampling_tick
from softsense.service.sources.opcua.nodes import lab_nodes, output_nodes, tag_nodes
from softsense.service.sources.opcua.outputs import type_mismatch
from softsense.service.sources.opcua.session import (
    CONNECTION_ERRORS,
    Session,
    connect,
    explain,
    good_value,
    new_client,
    tag_value,
)
from softsense.service.times import TimeConverter, WallClock, to_unix
from softsense.settings.serving import OpcUaSettings, ServeSettings

_SERVER_TIME = f"i={ua.ObjectIds.Server_ServerStatus_CurrentTime}"
_MAX_SKEW_SECONDS = 60
"""Clocks further apart than this would put history and lab results in the wrong rows."""
_HISTORY_TRIED = 600 * SECOND


async def check_server(
    sensors: Mapping[str, SoftSensor], state: Path, settings: ServeSettings, opcua: OpcUaSettings
) -> list[CheckResult]:
    """Connect as the service would, and report on the server and on each node."""
    found = []
    try:
        if opcua.security != "None":
            own, _ = own_files(opcua, state)
            found.append(CheckResult(True, "client certificate", str(own), f"thumbprint {thumbprint(own)}"))
            if opcua.server_certificate is None:
                return [*found, await _fetch_certificate(opcua, state)]
        async with connect(opcua, load_identity(opcua, state)) as session:
            found.append(await _check_clock(session, opcua))
            for name, sensor in sensors.items():
                found += await _check_inputs(session, name, sensor, settings, opcua)
                found += await _check_outputs(session, name, settings)
    except CONNECTION_ERRORS as error:
        found.append(
            CheckResult(False, "server", opcua.url, explain(error) + await _security_mismatch(opcua, state))
        )
    return found


async def _offered_policies(opcua: OpcUaSettings) -> dict[str, bytes]:
    """The server's certificate under each value of `policy` that it offers, and under 'None' if it does."""
    wanted = ua.MessageSecurityMode.SignAndEncrypt, ua.MessageSecurityMode.None_
    endpoints = await new_client(opcua).connect_and_get_server_endpoints()
    return {
        endpoint.SecurityPolicyUri.rpartition("#")[2].replace("_", ""): endpoint.ServerCertificate or b""
        for endpoint in endpoints
        if endpoint.SecurityMode in wanted
    }


async def _fetch_certificate(opcua: OpcUaSettings, state: Path) -> CheckResult:
    if not (chain := (await _offered_policies(opcua)).get(opcua.policy)):
        raise ua.UaError("no secure endpoint fits")
    path = state / "opcua" / "server-unverified.der"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The first certificate of the chain has a DER header of four bytes, whose last two give its length.
    first = chain[: 4 + int.from_bytes(chain[2:4])]
    with replacing(path) as temporary:
        temporary.write_bytes(first)
    remark = (
        f"not trusted yet. If the server shows the thumbprint {thumbprint(path)}, "
        "copy this file beside the config and name it as `server_certificate`"
    )
    return CheckResult(False, "server certificate", str(path), remark)


async def _security_mismatch(opcua: OpcUaSettings, state: Path) -> str:
    """How the security settings differ from the server's, which often disconnects without saying."""
    try:
        offered = await _offered_policies(opcua)
    except CONNECTION_ERRORS:
        return ""
    if (wanted := "None" if opcua.security == "None" else opcua.policy) not in offered:
        return f". It does not offer the security {wanted}, only: {', '.join(offered) or 'older ones'}"
    identity = load_identity(opcua, state)
    if identity and not offered[wanted].startswith(identity.server_certificate):
        return f". Its certificate is not the one in {opcua.server_certificate}"
    return ""


async def _check_clock(session: Session, opcua: OpcUaSettings) -> CheckResult:
    server_time = good_value((await session.read([_SERVER_TIME]))[_SERVER_TIME])
    skew = abs(to_unix(server_time) - WallClock().now()) / SECOND if server_time else 0
    if skew > _MAX_SKEW_SECONDS:
        remark = (
            f"its clock is {skew:.0f} s from this computer's, which would misplace history and lab results"
        )
        return CheckResult(False, "server", opcua.url, remark)
    return CheckResult(True, "server", opcua.url, f"connected, security {opcua.security}")


async def _check_inputs(
    session: Session, name: str, sensor: SoftSensor, settings: ServeSettings, opcua: OpcUaSettings
) -> list[CheckResult]:
    tags, text_tags, watched_tags = tag_nodes(name, sensor, opcua)
    lab = lab_nodes(settings.sensor(name).lab)
    data = await session.read([*tags.values(), *lab.values()])
    found = []
    for tag in sensor.tags:
        what, node = f"{name}: {tag}", tags.get(tag)
        if node:
            result = _check_value(what, node, data[node], tag in text_tags)
        else:
            result = CheckResult(False, what, "", "it has no node")
        if tag in watched_tags and not result.ok:
            remark = f"not watched: {result.remark}. It never changed in training, so it is not needed"
            result = result._replace(ok=True, remark=remark)
        found.append(result)
    for part, node in lab.items():
        found.append(_check_value(f"{name}: lab {part}", node, data[node], part != "value"))
        if part == "sampled_at" and found[-1].ok:
            try:
                sampling_tick(good_value(data[node]), TimeConverter(sensor.clock, by_wall_clock=True))
            except DataError as error:
                found[-1] = found[-1]._replace(ok=False, remark=str(error))
    now = WallClock().now()
    kept = await read_history(session, tags.values(), now - _HISTORY_TRIED, now)
    remark = (
        "kept"
        if kept
        else "none for the last 10 minutes: after a stop, the filters must refill by themselves"
    )
    return [*found, CheckResult(True, f"{name}: history", "", remark)]


def _check_value(what: str, node: str, data: ua.DataValue, text: bool) -> CheckResult:
    if data.StatusCode and not data.StatusCode.is_good():
        return CheckResult(False, what, node, f"the server says {data.StatusCode.name}")
    if (value := tag_value(data, text)) is None:
        return CheckResult(
            False, what, node, f"holds {good_value(data)!r:.60}, not {'text' if text else 'a number'}"
        )
    return CheckResult(True, what, node, f"reads {value:.60}" if text else f"reads {value:g}")


async def _check_outputs(session: Session, name: str, settings: ServeSettings) -> list[CheckResult]:
    nodes = output_nodes(name, settings)
    types = await session.types(nodes.values())
    access = await session.read(nodes.values(), ua.AttributeIds.UserAccessLevel)
    found = []
    for field, node in nodes.items():
        fault = type_mismatch(field, types.get(node))
        if not fault and not (good_value(access[node]) or 0) & ua.AccessLevel.CurrentWrite.mask:
            fault = "this user may not write to it"
        found.append(
            CheckResult(not fault, f"{name}: write {field}", node, fault or f"writable, {types[node].name}")
        )
    return found
