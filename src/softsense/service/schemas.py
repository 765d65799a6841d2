"""What the HTTP routes take and give."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from softsense.engine.labs import Outcome

Text = Annotated[str, StringConstraints(strict=True, max_length=1000)]
Status = Literal["good", "uncertain", "bad"]


def _expecting(what: str) -> WrapValidator:
    """One plain complaint in place of one for each member of a union."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            checked = handler(value)
        except ValueError:
            raise ValueError(f"expected {what}") from None
        return None if isinstance(checked, float) and not math.isfinite(checked) else checked

    return WrapValidator(check)


Time = Annotated[
    Text | Annotated[int, Field(strict=True)], _expecting("a time like 2024-03-15 06:00, or a row number")
]
Value = Annotated[float | Text | None, _expecting("a number, text for a text tag, or null for a bad reading")]
SampleId = Annotated[Text | Annotated[int, Field(strict=True)] | None, _expecting("text or a whole number")]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Reading(_Request):
    """The tags at one time."""

    time: Time
    values: dict[Text, Value]
    """A tag left out is unchanged, and null is a bad reading. Tags that the model lacks are only kept."""


class Lab(_Request):
    """A lab result. Another value for the same sample corrects it, and null withdraws it."""

    sampled_at: Time
    value: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None
    reported_at: Time | None = None
    """When it became known. By default, at the last reading."""
    sample_id: SampleId = None


class Rewind(_Request):
    """Where to go back to."""

    time: Time
    """Readings later than this are taken back."""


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
    """A sensor as it stands."""

    name: str
    target: str
    unit: str | None
    tags: list[str]
    clock: Literal["rows", "naive", "zoned"]
    source: Literal["http", "opcua"]
    frozen: bool
    model: str
    previous_model: str | None


class Action(BaseModel):
    """Something that an operator or the service did."""

    at: str
    action: str
    by: str
    details: dict[str, Any]


class Trend(BaseModel):
    """Enough of the recent past to draw."""

    estimates: list[Estimate]
    labs: list[Decision]


class Health(BaseModel):
    """Whether the service can do its work. A sensor that is bad because its unit is down is no fault."""

    status: Literal["ok", "degraded"]
    faults: list[str]
    sensors: dict[str, Status]
