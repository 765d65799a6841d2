"""One connection to the server. Nodes are named by the text that the config gives them."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from asyncua import Client, ua
from asyncua.common.ua_utils import data_type_to_variant_type
from asyncua.crypto import security_policies
from asyncua.crypto.uacrypto import CertProperties

from softsense.errors import SettingsError
from softsense.service.sources.opcua.identity import ClientIdentity
from softsense.settings.base import seconds
from softsense.settings.serving import OpcUaSettings

CONNECTION_ERRORS = (OSError, ua.UaError)
"""What a lost or refused connection raises. A timeout is an OSError."""

_MAX_NODES = 1000
"""The most nodes in one request, unless the server states a lower limit."""
_ADVICE = {
    "BadUserAccessDenied": "Check the user name and password.",
    "BadIdentityTokenRejected": "Check the user name and password.",
    "BadCertificateUntrusted": "Trust this client's certificate on the server.",
    "BadSecurityChecksFailed": "Trust this client on the server, and check `server_certificate`.",
}

# asyncua logs a traceback for every lost connection. The poller says what happened, once.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def explain(error: BaseException) -> str:
    """Why a connection failed, in a few words."""
    if isinstance(error, TimeoutError):
        return "the server does not answer"
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    if isinstance(error, ua.UaStatusCodeError):
        name = ua.StatusCode(error.code).name
        return f"the server said {name}. {_ADVICE.get(name, '')}".rstrip(". ")
    return str(error) or type(error).__name__


def parse_node(text: str) -> ua.NodeId:
    """A node id such as `ns=2;s=TI101`, or `nsu=urn:plant;s=TI101`."""
    try:
        return ua.NodeId.from_string(text)
    except ua.UaError:
        raise SettingsError(f"{text!r} is not an OPC UA node id. Write it like 'ns=2;s=TI101'.") from None


def good_value(data: ua.DataValue) -> Any:
    """The value, or None unless its status is good."""
    good = data.StatusCode is None or data.StatusCode.is_good()
    return data.Value.Value if good and data.Value else None


def tag_value(data: ua.DataValue, text: bool = False) -> float | str | None:
    """A tag's value as a sensor takes it. Anything doubtful is a bad reading."""
    value = good_value(data)
    if text:
        return None if value is None else str(getattr(value, "Text", value))
    with suppress(TypeError, ValueError):
        return float(value) if math.isfinite(float(value)) else None
    return None


def new_client(settings: OpcUaSettings) -> Client:
    """A client that does not reconnect: its attempts block requests, and would deliver stale writes."""
    timeout = seconds(settings.timeout)
    client = Client(settings.url, timeout, watchdog_intervall=timeout, auto_reconnect=False)
    client.name = client.description = "softsense"
    client.secure_channel_timeout = round(1000 * seconds(settings.channel_lifetime))
    # A short timeout lets the server close lost sessions, of which it allows only a few.
    client.session_timeout = round(1000 * max(60, 4 * timeout))
    return client


@asynccontextmanager
async def connect(settings: OpcUaSettings, identity: ClientIdentity | None) -> AsyncIterator["Session"]:
    """An open session."""
    client = new_client(settings)
    if identity:
        client.application_uri = identity.uri
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{settings.policy}"),
            CertProperties(identity.certificate, "der"),
            CertProperties(identity.key, "der"),
            server_certificate=CertProperties(identity.server_certificate, "der"),
            mode=ua.MessageSecurityMode.SignAndEncrypt,
        )
        if settings.user and identity.password:
            client.set_user(settings.user)
            client.set_password(identity.password)
    try:
        await client.connect()
        limits = (
            ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
            ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite,
        )
        stated = [
            good_value(data) or _MAX_NODES
            for data in await client.read_attributes(map(client.get_node, limits))
        ]
        yield Session(client, await client.get_namespace_array(), min(_MAX_NODES, *stated))
    finally:
        with suppress(*CONNECTION_ERRORS):
            await asyncio.wait_for(client.disconnect(), 1)
        client.disconnect_socket()


class Session:
    """An open connection, with reads and writes that keep each node's status code."""

    def __init__(self, client: Client, namespaces: list[str], batch: int) -> None:
        self.client, self._namespaces, self._batch = client, namespaces, batch
        self._ids: dict[str, ua.NodeId] = {}
        self._types: dict[ua.NodeId, ua.VariantType] = {}

    def node_id(self, text: str) -> ua.NodeId:
        """A node's id on this connection. A server may number its namespaces anew when it restarts."""
        if text not in self._ids:
            node = parse_node(text)
            if uri := getattr(node, "NamespaceUri", None):
                known = uri in self._namespaces
                node = ua.NodeId(node.Identifier, self._namespaces.index(uri)) if known else ua.NodeId()
            self._ids[text] = node
        return self._ids[text]

    async def read(
        self, nodes: Iterable[str], attribute: ua.AttributeIds = ua.AttributeIds.Value
    ) -> dict[str, ua.DataValue]:
        """One attribute of each node."""
        found: dict[str, ua.DataValue] = {}
        for part in self._batches(nodes):
            wanted = [ua.ReadValueId(NodeId=self.node_id(node), AttributeId=attribute) for node in part]
            request = ua.ReadParameters(NodesToRead=wanted, TimestampsToReturn=ua.TimestampsToReturn.Both)
            found.update(zip(part, await self.client.uaclient.read(request), strict=True))
        return found

    async def types(self, nodes: Iterable[str]) -> dict[str, ua.VariantType]:
        """The built-in type of each node that has one."""
        kinds = {
            node: good_value(data)
            for node, data in (await self.read(nodes, ua.AttributeIds.DataType)).items()
        }
        for kind in set(kinds.values()) - {None} - self._types.keys():
            self._types[kind] = await data_type_to_variant_type(self.client.get_node(kind))
        return {node: self._types[kind] for node, kind in kinds.items() if kind is not None}

    async def write(self, values: Mapping[str, ua.Variant]) -> dict[str, str]:
        """Write bare values, as many servers refuse a timestamp or a status. Gives the refusals by node."""
        refused: dict[str, str] = {}
        for part in self._batches(values):
            bare = [ua.DataValue(values[node], StatusCode=None) for node in part]
            codes = await self.client.uaclient.write_attributes(list(map(self.node_id, part)), bare)
            refused |= {node: code.name for node, code in zip(part, codes, strict=True) if not code.is_good()}
        return refused

    def _batches(self, nodes: Iterable[str]) -> list[list[str]]:
        distinct = list(dict.fromkeys(nodes))
        return [distinct[start : start + self._batch] for start in range(0, len(distinct), self._batch)]
