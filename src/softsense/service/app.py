"""The web application: the routes, the page, health and metrics, behind the guard."""

import logging
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.requests import ClientDisconnect

from softsense.errors import SoftSenseError
from softsense.service import schemas, views
from softsense.service.faults import ConflictError, JournalError, UnknownSensorError
from softsense.service.guards import Guard
from softsense.service.metrics import StationCollector
from softsense.service.routes import add_acting_routes, add_feeding_routes, add_looking_routes, reply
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


def create_app(station: Station, token: str | None) -> FastAPI:
    """The application that serves `station`."""
    app = FastAPI(
        title="softsense",
        version=version("softsense"),
        docs_url=None,  # these two pages load their scripts from the internet
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # else sought on every request
    )
    app.add_middleware(Guard, token=token, public=frozenset(_PAGE))
    app.exception_handler(SoftSenseError)(_refuse)
    app.exception_handler(RequestValidationError)(_name_the_field)
    app.exception_handler(ClientDisconnect)(lambda request, error: Response(status_code=400))
    for add_routes in (add_feeding_routes, add_looking_routes, add_acting_routes):
        add_routes(app.router, station)

    registry = CollectorRegistry()
    registry.register(StationCollector(station))
    ProcessCollector(registry=registry)

    @app.get("/health", response_model=schemas.Health)
    def health() -> Response:
        """200 while the journal and the OPC UA link work, and otherwise 503 with the faults."""
        state = views.health(station)
        return reply(state, 503 if state["faults"] else 200)

    @app.get("/metrics", response_class=Response)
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
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        detail = f"The body is not valid JSON: {fault['ctx']['error']}."
    else:
        field = ".".join(str(part) for part in fault["loc"][1:] if part not in schemas.SHAPES) or "body"
        cure = "this field is needed" if fault["type"] == "missing" else fault["msg"]
        detail = f"{field[:200]}: {cure.removeprefix('Value error, ')}."
    return reply({"detail": detail.encode(errors="replace").decode()}, 422)
