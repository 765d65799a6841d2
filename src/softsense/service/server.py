"""The running service: its socket, its web server and its OPC UA link, on a thread of their own."""

import asyncio
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, closing
from pathlib import Path
from typing import Any, Self

import uvicorn
from threadpoolctl import threadpool_limits

from softsense.errors import SettingsError
from softsense.service.app import create_app
from softsense.service.credentials import find_certificate, find_token
from softsense.service.station import Station
from softsense.service.times import Wall
from softsense.settings.config import load_config
from softsense.settings.serving import ServeSettings

_Job = AbstractAsyncContextManager[object]


class Service:
    """Runs sensors live in the background, as `softsense serve` does, until it is closed.

    Parameters
    ----------
    *models : path
        Model files. Each sensor is named after its file.
    state : path
        The folder for the journal.
    config : path
        A TOML file of settings.
    wall, plant
        For a simulation: its clock, and its OPC UA server to run alongside.
    **settings
        Any setting of the config's ``[serve]``, such as ``port=8001``. These override it.
    """

    def __init__(
        self,
        *models: str | Path,
        state: str | Path,
        config: str | Path | None = None,
        wall: Wall | None = None,
        plant: _Job | None = None,
        **settings: Any,
    ) -> None:
        serve = load_config(config, serve=settings).serve
        token = find_token(serve)
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))  # a step is too small to share: threads would only spin
            station = Station(
                [Path(model).absolute() for model in models], Path(state).absolute(), serve, wall
            )
            self.station = stack.enter_context(closing(station))
            certificate, key = find_certificate(serve, station.state)
            listener = stack.enter_context(_listen(serve))
            host = socket.gethostname() if serve.host in ("", "0.0.0.0", "::") else serve.host
            place = f"[{host}]" if ":" in host else host
            self.url = f"{'https' if certificate else 'http'}://{place}:{listener.getsockname()[1]}/"
            """The address of the operators' page, and of the routes."""

            jobs = [plant] if plant else []
            if any(map(serve.on_opcua, station.runners)):
                from softsense.service.opcua.link import Link  # a second of start-up that HTTP is spared

                jobs.append(Link(station).running())
            self._web = _web_server(create_app(station, token), certificate, key)
            self._ended: Future[None] = Future()
            thread = threading.Thread(target=self._run, args=(jobs, listener), name="softsense", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, self._web, "should_exit", True)
            while not (self._web.started or self._ended.done()):
                time.sleep(0.005)
            if self._ended.done():
                self._ended.result()
            self._stack = stack.pop_all()

    def reload(self, name: str) -> None:
        """Warm up the model that a sensor's file now holds, and switch to it."""
        self.station.reload(name, "python")

    def rollback(self, name: str) -> None:
        """Put back the model that the last reload replaced."""
        self.station.rollback(name, "python")

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread closes the service."""
        while not self._ended.done():
            time.sleep(0.2)  # on Windows, Ctrl-C does not interrupt a wait for a lock
        self._ended.result()

    def close(self) -> None:
        """Finish the requests under way, mark the OPC UA outputs bad, and let go of the state folder."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _run(self, jobs: Sequence[_Job], listener: socket.socket) -> None:
        async def serve() -> None:
            async with AsyncExitStack() as stack:
                for job in jobs:
                    await stack.enter_async_context(job)
                await self._web.serve([listener])

        try:
            # Windows's default loop stops listening for good when a client hangs up while being accepted.
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                runner.run(serve())
        except BaseException as error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)


def _web_server(app: Any, certificate: Path | None, key: Path | None) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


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
