"""The web application: the routes, the page, health and metrics, behind the guard."""

import logging
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.types import Lifespan

from softsense.errors import SoftSenseError
from softsense.service import schemas, views
from softsense.service.faults import ConflictError, JournalError, UnknownSensorError
from softsense.service.guards import Guard
from softsense.service.metrics import StationCollector
from softsense.service.routes import acting_routes, feeding_routes, looking_routes, reply
from softsense.service.station import Station

# Named here, because Windows looks media types up in its registry, where they are often wrong.
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/trend.js": ("trend.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_CODES = {UnknownSensorError: 404, ConflictError: 409, JournalError: 503}

log = logging.getLogger(__name__)


def create_app(station: Station, token: str | None, lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """The application that serves `station`."""
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="softsense", version=version("softsense"), docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.add_middleware(Guard, token=token, public=frozenset(_PAGE))
    app.exception_handler(SoftSenseError)(_refuse)
    app.exception_handler(RequestValidationError)(_name_the_field)
    for routes in (feeding_routes, looking_routes, acting_routes):
        app.include_router(routes(station))

    registry = CollectorRegistry()
    registry.register(StationCollector(station))
    ProcessCollector(registry=registry)

    @app.get("/health", response_model=schemas.Health, tags=["state"])
    def health() -> Response:
        """200 while the journal and the OPC UA link work, and otherwise 503 with the faults."""
        state = views.health(station)
        return reply(state, 503 if state["faults"] else 200)

    @app.get("/metrics", response_class=Response, tags=["state"])
    def metrics() -> Response:
        """The sensors and the process, in Prometheus's format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    def page(request: Request) -> Response:
        file, kind = _PAGE[request.scope["path"]]
        return Response((Path(__file__).with_name("page") / file).read_bytes(), media_type=kind)

    for path in _PAGE:
        app.add_route(path, page, include_in_schema=False)
    return app


async def _refuse(request: Request, error: SoftSenseError) -> Response:
    if isinstance(error, JournalError):
        log.error("%s", error)
    return reply({"detail": str(error)}, _CODES.get(type(error), 422))


async def _name_the_field(request: Request, error: RequestValidationError) -> Response:
    """One sentence about one field. FastAPI's own answer repeats the input, and fails on a NaN in it."""
    # A body may be one item or a list. The complaint that it is not the other is no help.
    fault: dict[str, Any] = max(error.errors(), key=lambda fault: len(fault["loc"]))
    if fault["type"] == "json_invalid":
        detail = f"The body is not valid JSON, at character {fault['loc'][-1]}."
    else:
        field = ".".join(str(part) for part in fault["loc"][1:] if not _is_type_name(part)) or "body"
        cure = {"missing": "this field is needed", "extra_forbidden": "there is no such field"}
        detail = f"{field[:200]}: {cure.get(fault['type'], fault['msg'].removeprefix('Value error, '))}."
    return reply({"detail": detail.encode(errors="replace").decode()}, 422)


def _is_type_name(part: object) -> bool:
    return part in ("Reading", "Lab", "list[Reading]", "list[Lab]")
