"""The wall clock, and how times from outside map to a sensor's own ticks."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from softsense.clock import SECOND, Clock
from softsense.errors import DataError
from softsense.settings.base import seconds

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UTC = Clock("zoned", 0)


def nanoseconds(duration: str) -> int:
    """The length of a duration such as '10s'."""
    return round(seconds(duration) * SECOND)


def moment(unix: int) -> datetime:
    """A time in Unix nanoseconds, in UTC."""
    return _EPOCH + timedelta(microseconds=unix // 1000)


def unix(when: datetime) -> int:
    """A time that has a zone, in Unix nanoseconds."""
    return (when - _EPOCH) // timedelta(microseconds=1) * 1000


@dataclass(frozen=True)
class Wall:
    """The real time in Unix nanoseconds. A simulated plant sets it elsewhere, and makes it run faster."""

    speed: int = 1
    offset: int = 0

    @classmethod
    def starting(cls, at: int, speed: int) -> "Wall":
        """A clock that reads `at` now."""
        return cls(speed, at - speed * time.time_ns())

    def now(self) -> int:
        return self.offset + self.speed * time.time_ns()


@dataclass(frozen=True)
class Timebase:
    """A sensor's clock as the service shows it.

    A sensor trained on times without a zone, and now run by the wall clock, counts in this computer's
    standard time, which has no repeated hour in autumn. People still read and write local time.
    """

    clock: Clock
    by_wall: bool

    @property
    def shift(self) -> int:
        """Ticks less Unix nanoseconds, for a sensor that runs by the wall clock."""
        return -time.timezone * SECOND if self.clock.kind == "naive" else 0

    def tick(self, given: str | int, field: str) -> int:
        """A time from a request, in ticks."""
        try:
            if not self.by_wall or self.clock.kind != "naive":
                return self.clock.tick(given)
            if not isinstance(given, str) or ":" not in given:
                raise DataError(f"Expected a date and time such as 2024-03-15 06:00, but got {given!r}.")
            return _UTC.tick(datetime.fromisoformat(given).astimezone()) + self.shift
        except (ValueError, OverflowError, OSError) as error:
            raise DataError(f"{field}: {error}") from None

    def text(self, tick: int) -> str | int:
        """A tick as ISO 8601 text, or as a row number."""
        if self.by_wall and self.clock.kind == "naive":
            return moment(tick - self.shift).astimezone().isoformat()
        when = self.clock.time(tick)
        return when if isinstance(when, int) else str(when.isoformat())
