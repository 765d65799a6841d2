"""Running the service: its socket, its web server and its OPC UA link, until it is told to stop."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from softsense.errors import SettingsError
from softsense.service.app import create_app
from softsense.service.guards import check_certificate, find_token, is_loopback
from softsense.service.station import Station
from softsense.service.times import Wall
from softsense.settings.serving import ServeSettings

log = logging.getLogger(__name__)


def run(
    files: Iterable[Path],
    state: Path,
    settings: ServeSettings,
    ready: Callable[[str], None],
    wall: Wall | None = None,
    plant: AbstractAsyncContextManager[object] | None = None,
) -> None:
    """Serve until Ctrl-C or SIGTERM. `ready` is given the address, and a simulated `plant` runs alongside."""
    token = find_token(settings)
    check_certificate(settings)
    if not settings.tls_certificate and not is_loopback(settings.host):
        log.warning("The token crosses the network unencrypted. Set serve.tls_certificate to use HTTPS.")
    # A step is far too small to share between threads, which would only spin.
    with (
        threadpool_limits(1),
        closing(Station(files, state, settings, wall)) as station,
        _listen(settings) as listener,
    ):
        jobs = [plant] if plant else []
        if any(map(settings.on_opcua, station.runners)):
            from softsense.service.opcua.link import Link  # a second of start-up that HTTP alone is spared

            jobs.append(Link(station).running())

        @asynccontextmanager
        async def lifespan(app: FastAPI) -> AsyncIterator[None]:
            async with AsyncExitStack() as stack:
                for job in jobs:
                    await stack.enter_async_context(job)
                host = f"[{settings.host}]" if ":" in settings.host else settings.host
                ready(f"http{'s' * bool(settings.tls_certificate)}://{host}:{listener.getsockname()[1]}/")
                yield
            station.close()  # uvicorn raises SIGTERM again once it has stopped, and nothing runs after that

        config = uvicorn.Config(
            create_app(station, token, lifespan),
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="on",
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        with suppress(KeyboardInterrupt):
            asyncio.run(uvicorn.Server(config).serve([listener]))


def _listen(settings: ServeSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another with --port or --host."
        ) from None
    # asyncio sets this only on sockets of its own making. Without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
