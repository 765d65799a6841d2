"""The wall clock, and how times from outside map to a sensor's own ticks."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from softsense.clock import SECOND, Clock
from softsense.errors import DataError
from softsense.settings.base import seconds

MINUTE = 60 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UTC = Clock("zoned", 0)


def nanoseconds(duration: str) -> int:
    """The length of a duration such as '10s'."""
    return round(seconds(duration) * SECOND)


def from_unix(unix: int) -> datetime:
    """A time in Unix nanoseconds, as a datetime in UTC."""
    return _EPOCH + timedelta(microseconds=unix // 1000)


def to_unix(when: datetime) -> int:
    """A datetime that has a zone, in Unix nanoseconds."""
    return (when - _EPOCH) // timedelta(microseconds=1) * 1000


@dataclass(frozen=True)
class WallClock:
    """This computer's time, in Unix nanoseconds. A simulated plant offsets it, and makes it run faster."""

    speed: int = 1
    offset: int = 0

    @classmethod
    def starting(cls, at: int, speed: int) -> Self:
        """A clock that reads `at` now."""
        return cls(speed, at - speed * time.time_ns())

    def now(self) -> int:
        return self.offset + self.speed * time.time_ns()


@dataclass(frozen=True)
class TimeConverter:
    """Converts between one sensor's ticks and the times in requests and answers.

    A sensor trained on times without a zone, and now run by the wall clock, counts in this computer's
    standard time, which has no repeated hour in autumn. People still read and write local time.
    """

    clock: Clock
    by_wall_clock: bool
    """Whether the readings get their times from this computer, and not from their sender."""

    @property
    def shift(self) -> int:
        """Ticks less Unix nanoseconds, for a sensor that runs by the wall clock."""
        return -time.timezone * SECOND if self.clock.kind == "naive" else 0

    @property
    def minute(self) -> int:
        """The ticks in a minute. Where the data has no clock, one row counts as a minute."""
        return SECOND if self.clock.kind == "rows" else MINUTE

    def length(self, duration: str) -> int:
        """A duration such as '10min', in ticks."""
        return nanoseconds(duration) * self.minute // MINUTE

    def tick(self, given: str | int, field: str) -> int:
        """A time from a request, in ticks. An error names the `field` that held it."""
        try:
            if not self._shows_local_time:
                return self.clock.tick(given)
            if not isinstance(given, str) or ":" not in given:
                raise DataError(f"Expected a date and time such as 2024-03-15 06:00, but got {given!r}.")
            return _UTC.tick(datetime.fromisoformat(given).astimezone()) + self.shift
        except (ValueError, OverflowError, OSError) as error:
            raise DataError(f"{field}: {error}") from None

    def text(self, tick: int) -> str | int:
        """A tick as ISO 8601 text, or as a row number."""
        if self._shows_local_time:
            return from_unix(tick - self.shift).astimezone().isoformat()
        when = self.clock.time(tick)
        return when if isinstance(when, int) else str(when.isoformat())

    @property
    def _shows_local_time(self) -> bool:
        return self.by_wall_clock and self.clock.kind == "naive"
