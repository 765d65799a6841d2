"""What the HTTP routes take and give."""

import math
from typing import Annotated, Any, Literal, cast

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    model_validator,
)

from softsense.engine.labs import Outcome

Text = Annotated[str, StringConstraints(strict=True, max_length=1000)]
Status = Literal["good", "uncertain", "bad"]


MAX_NAMES = 10_000

# Each check stops at its first complaint. Pydantic would gather one for every key of a huge request.


def _few(names: object) -> object:
    if isinstance(names, dict) and len(names) > MAX_NAMES:
        raise ValueError(f"expected at most {MAX_NAMES:,} names")
    return names


def _values(values: object) -> object:
    if not isinstance(_few(values), dict):
        return values
    checked: dict[str, float | str | None] = {}
    for tag, value in cast(dict[str, Any], values).items():
        try:
            checked[tag] = value if value is None or isinstance(value, str) else float(value)
        except (TypeError, OverflowError):
            raise ValueError(f"{tag!r:.100} must be a number, text, or null for a bad reading") from None
        if isinstance(value, float) and not math.isfinite(value):
            checked[tag] = None
    return checked


def _text_or_whole(value: object) -> object:
    if type(value) not in (str, int):
        raise ValueError("expected text or a whole number")
    return value


Time = Annotated[Text | int, BeforeValidator(_text_or_whole)]
SampleId = Time


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, body: object) -> object:
        if isinstance(body, dict) and (unknown := body.keys() - cls.model_fields):
            raise ValueError(f"there is no field {min(unknown)!r:.100}, only {', '.join(cls.model_fields)}")
        return body


class Reading(_Request):
    """The tags at one time."""

    time: Time
    values: Annotated[dict[Text, float | Text | None], BeforeValidator(_values)]
    """A tag left out is unchanged, and null is a bad reading. Tags that the model lacks are only kept."""


class Lab(_Request):
    """A lab result. Another value for the same sample corrects it, and null withdraws it."""

    sampled_at: Time
    value: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None
    reported_at: Time | None = None
    """When it became known. By default, at the last reading."""
    sample_id: SampleId | None = None


ONE, MANY = "<one>", "<many>"
SHAPES = ONE, MANY, "constrained-str", "int", "float"
"""What pydantic calls the members of a union, when it says where a fault lies."""
_BY_SHAPE = Discriminator(lambda body: MANY if isinstance(body, list) else ONE)
Readings = Annotated[
    Annotated[Reading, Tag(ONE)] | Annotated[list[Reading], Field(fail_fast=True), Tag(MANY)], _BY_SHAPE
]
Labs = Annotated[Annotated[Lab, Tag(ONE)] | Annotated[list[Lab], Field(fail_fast=True), Tag(MANY)], _BY_SHAPE]


ReadingsByName = Annotated[dict[Text, Readings], BeforeValidator(_few)]


class Rewind(_Request):
    """Where to go back to."""

    time: Time
    """Readings later than this are set aside."""


class Estimate(BaseModel):
    """A published value. Its numbers are null when, and only when, its status is bad."""

    time: str | int | None
    estimate: float | None
    std: float | None
    lower: float | None
    upper: float | None
    status: Status
    reason: str
    correction: float | None
    heartbeat: int


class Decision(BaseModel):
    """What became of a lab report."""

    sampled_at: str | int
    reported_at: str | int | None
    value: float | None
    sample_id: str | None
    outcome: Outcome
    reason: str


class Sensor(Estimate):
    """A sensor as it stands. `period` and `lab_interval` are as in training, in seconds or rows."""

    name: str
    target: str
    unit: str | None
    tags: list[str]
    clock: Literal["rows", "naive", "zoned"]
    source: Literal["http", "opcua"]
    frozen: bool
    model: str
    previous_model: str | None
    trained_until: str | int
    period: float
    lab_interval: float


class Action(BaseModel):
    """Something that an operator or the service did."""

    at: str
    action: str
    by: str
    details: dict[str, Any]


class Trend(BaseModel):
    """Enough of the recent past to draw, with the decision that stands on each lab sample."""

    estimates: list[Estimate]
    labs: list[Decision]


class Health(BaseModel):
    """Whether the service can do its work. A sensor that is bad because its unit is down is no fault."""

    status: Literal["ok", "degraded"]
    faults: list[str]
    sensors: dict[str, Status]
