"""The HTTP routes of the sensors. They run on the data's clock."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from softsense.clock import SECOND
from softsense.errors import DataError
from softsense.service import schemas, views
from softsense.service.faults import ConflictError
from softsense.service.journal import EARLIEST, LATEST
from softsense.service.replica import Reading
from softsense.service.schemas import Readings
from softsense.service.station import Station
from softsense.service.times import Timebase, Wall

_READINGS: TypeAdapter[Readings] = TypeAdapter(Readings)
_ONE = {"$ref": "#/components/schemas/Reading"}
_SCHEMA = {"oneOf": [_ONE, {"type": "array", "items": _ONE}]}
_INLINE_BYTES = 4096
_CLOCKS_DIFFER = 600 * SECOND
_MOST_ROWS = 100_000
Limit = Annotated[int, Query(ge=1, le=_MOST_ROWS, description="The most rows to give. The last are kept.")]


def reply(content: object, status: int = 200) -> Response:
    """JSON that skips FastAPI's checking of responses, which costs more than an estimate does."""
    return Response(to_json(content), status, media_type="application/json")


def add_feeding_routes(router: APIRouter, station: Station) -> None:
    """The routes that bring readings and lab results."""

    def ticked(name: str, body: Readings) -> list[Reading]:
        times = station[name].times
        if times.by_wall:
            raise ConflictError(
                f"{name} takes its readings from OPC UA. Set its `source` to 'http' to post them."
            )
        return [(times.tick(one.time, f"{at}time"), one.values) for at, one in _each(body)]

    def feed(bodies: dict[str, Readings]) -> dict[str, Any]:
        rows = station.feed({name: ticked(name, body) for name, body in bodies.items()})
        return {
            name: _like(body, [views.estimate(row, station.runners[name].times) for row in rows[name]])
            for name, body in bodies.items()
        }

    def feed_one(name: str, text: bytes) -> Response:
        try:
            body = _READINGS.validate_json(text)
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            raise RequestValidationError([{**fault, "loc": ("body", *fault["loc"])}]) from None
        return reply(feed({name: body})[name])

    # The busiest route checks its own body and name: FastAPI would add a tenth of a millisecond.
    @router.post(
        "/sensors/{name}/readings",
        response_model=schemas.Estimate | list[schemas.Estimate],
        openapi_extra={
            "parameters": [{"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}],
            "requestBody": {"required": True, "content": {"application/json": {"schema": _SCHEMA}}},
        },
    )
    async def readings(request: Request) -> Response:
        """Estimate from one reading, or from a list of them in time order."""
        name, text = request.path_params["name"], await request.body()
        # A hop to another thread costs as much as a small request, unless that would have to wait.
        if len(text) <= _INLINE_BYTES and station.database.lock.acquire(blocking=False):
            try:
                return feed_one(name, text)
            finally:
                station.database.lock.release()
        return await run_in_threadpool(feed_one, name, text)

    @router.post("/readings", response_model=dict[str, schemas.Estimate | list[schemas.Estimate]])
    def readings_of_many(body: Annotated[schemas.ReadingsByName, Body()]) -> Response:
        """Readings for many sensors, by name. All are taken, or none."""
        return reply(feed(body))

    @router.post("/sensors/{name}/labs", response_model=schemas.Decision | list[schemas.Decision])
    def labs(name: str, body: schemas.Labs, request: Request) -> Response:
        """Report, correct or withdraw one lab result, or a list of them."""
        times = station[name].times
        verdicts = station.report(
            name, [_report(lab, at, times, station.wall) for at, lab in _each(body)], _caller(request)
        )
        return reply(_like(body, [views.decision(verdict, times) for verdict in verdicts]))


def add_looking_routes(router: APIRouter, station: Station) -> None:
    """The routes that change nothing."""

    def pick(
        name: str, since: str | None = None, until: str | None = None, limit: Limit = _MOST_ROWS
    ) -> tuple[int, int, int]:
        tick = station[name].times.tick
        return limit, tick(since, "since") if since else EARLIEST, tick(until, "until") if until else LATEST

    @router.get("/sensors", response_model=list[schemas.Sensor])
    def sensors() -> Response:
        """Every sensor as it stands."""
        return reply([views.sensor(station, name) for name in station.runners])

    @router.get("/sensors/{name}", response_model=schemas.Sensor)
    def sensor(name: str) -> Response:
        """One sensor as it stands."""
        return reply(views.sensor(station, name))

    @router.get("/sensors/{name}/history", response_model=list[schemas.Estimate])
    def history(name: str, picked: Annotated[tuple[int, int, int], Depends(pick)]) -> Response:
        """What was published, oldest first."""
        journal, times = station[name].journal, station[name].times
        return reply([views.estimate(row, times) for row in journal.published(*picked)])

    @router.get("/sensors/{name}/labs", response_model=list[schemas.Decision])
    def decisions(name: str, picked: Annotated[tuple[int, int, int], Depends(pick)]) -> Response:
        """Every decision on a lab report, by sampling time."""
        journal, times = station[name].journal, station[name].times
        return reply([views.decision(verdict, times) for verdict in journal.verdicts(*picked)])

    @router.get("/sensors/{name}/actions", response_model=list[schemas.Action])
    def actions(name: str, limit: Limit = _MOST_ROWS) -> Response:
        """What operators and the service did, oldest first."""
        return reply([views.action(event) for event in station[name].journal.actions(limit)])

    @router.get("/sensors/{name}/trend", response_model=schemas.Trend)
    def trend(name: str, hours: Annotated[float, Query(gt=0, le=100_000)] = 24) -> Response:
        """The last hours, thinned for drawing. Where the data has no clock, a row counts as a minute."""
        runner = station[name]
        hour = 60 * SECOND if runner.times.clock.kind == "rows" else 3600 * SECOND
        return reply(views.trend(runner, round(hours * hour)))


def add_acting_routes(router: APIRouter, station: Station) -> None:
    """The routes of operators and engineers. Each answers with the sensor as it then stands."""

    @router.post("/sensors/{name}/rewind", response_model=schemas.Sensor)
    def rewind(name: str, body: schemas.Rewind, request: Request) -> Response:
        """Set aside the readings after a time, when their times were wrong. Lab results are kept."""
        station.rewind(name, station[name].times.tick(body.time, "time"), _caller(request))
        return reply(views.sensor(station, name))

    @router.post("/sensors/{name}/{action}", response_model=schemas.Sensor)
    def act(
        name: str, action: Literal["freeze", "unfreeze", "reset", "reload", "rollback"], request: Request
    ) -> Response:
        """Freeze, unfreeze or reset lab updates; run the model now in the file; or put the old model back."""
        if action == "reload":
            station.reload(name, _caller(request))
        elif action == "rollback":
            station.rollback(name, _caller(request))
        else:
            station.act(name, action, _caller(request))
        return reply(views.sensor(station, name))


def _each(body: Any) -> list[tuple[str, Any]]:
    """The items of a body that is one or a list, each with its place for messages."""
    return [(f"{at}.", one) for at, one in enumerate(body)] if isinstance(body, list) else [("", body)]


def _like(body: object, answers: Sequence[object]) -> object:
    return answers if isinstance(body, list) else answers[0]


def _report(lab: schemas.Lab, at: str, times: Timebase, wall: Wall) -> dict[str, Any]:
    sampled = times.tick(lab.sampled_at, f"{at}sampled_at")
    reported = None if lab.reported_at is None else times.tick(lab.reported_at, f"{at}reported_at")
    if reported is not None and reported < sampled:
        raise DataError(f"{at}reported_at: {lab.reported_at} is before sampled_at, {lab.sampled_at}.")
    # On the data's clock a result may wait for its readings. By the wall clock it would wait in vain.
    if times.by_wall and sampled > wall.now() + times.shift + _CLOCKS_DIFFER:
        raise DataError(f"{at}sampled_at: {lab.sampled_at} is in the future. Check its day, month and zone.")
    return {"sampled_at": sampled, "reported_at": reported, "value": lab.value, "sample_id": lab.sample_id}


def _caller(request: Request) -> str:
    return request.client.host if request.client else "http"
