"""Telling wrong timestamps from a shutdown, and from readings that are merely late.

On the data's clock a leap and a shutdown look alike when they arrive, so both are taken. What follows tells
which it was, with the wall clock as a second witness. Times are in ticks.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from softsense.clock import SECOND
from softsense.service.journal import EARLIEST, Journal
from softsense.service.replica import Replica
from softsense.service.times import Wall

JUMP = 3
"""A gap of more than this many usual steps is a jump."""
LONGEST_RUN = 1000
"""The most readings that one reading can oust on its own word."""
_RECENT, _FAR, _PERSISTENT = 12, 100, 3
_ANY_ZONE = 26 * 3600 * SECOND  # no two time zones are further apart


class Referee:
    """Says which of one sensor's journalled readings a new one shows to be out of place."""

    def __init__(self, journal: Journal, wall: Wall) -> None:
        self._journal, self._wall = journal, wall
        self._behind: deque[tuple[int, int]] = deque(maxlen=_PERSISTENT)
        """The time and arrival of each of the last requests, while none has brought anything newer."""

    def hear(self, time: int, replica: Replica) -> None:
        """Note the time at which a request ends, whether or not it will be taken."""
        if time > replica.time:
            self._behind.clear()
        elif not self._behind or time != self._behind[-1][0]:
            self._behind.append((time, self._wall.now()))

    def last_sound(self, following: int, replica: Replica) -> int:
        """The time of the last reading that still stands, now that one has come for `following`."""
        before = self._journal.arrivals(_RECENT, following - 1)
        run = self._journal.arrivals_from(following, LONGEST_RUN + 1)
        if len(before) + len(run) == 1 and _began_wrong(replica.time, following, replica):
            return EARLIEST
        if run and (self._set_back(following, replica) or self._leapt(before, run, following, replica)):
            return max(before, default=EARLIEST)
        return replica.time

    def was_right_after_all(self, set_aside: int, following: int, replica: Replica) -> bool:
        """Whether `following` carries on from the last reading set aside, not from the one that ousted it.

        That is a shutdown, and then a wild time that happened to fall within it.
        """
        reach = JUMP * _usual_step(list(self._journal.arrivals(_RECENT, replica.time - 1)), replica)
        return 0 < following - set_aside <= reach < following - replica.time

    def _set_back(self, following: int, replica: Replica) -> bool:
        """Whether the sender's clock has gone back for good. Late readings come alone, or in a rush."""
        return (
            len(self._behind) == _PERSISTENT
            and replica.time - following <= max(_ANY_ZONE, _FAR * replica.live.period)
            and all(
                0 < (b - a) / 2 <= then - at <= 2 * (b - a) for (a, at), (b, then) in pairwise(self._behind)
            )
        )

    def _leapt(self, before: dict[int, int], run: dict[int, int], following: int, replica: Replica) -> bool:
        """Whether `run` began with a leap that `following` falls back from. Both map times to arrivals."""
        first, now = min(run), self._wall.now()
        in_the_future = first > now and following <= now + _ANY_ZONE < replica.time
        if not before:
            return in_the_future and _began_wrong(first, following, replica)
        last, step = max(before), _usual_step(list(before), replica)
        if first == following or first - last <= JUMP * step:
            return False
        if len(run) == 1 or in_the_future:
            return True
        # Several readings outweigh one, unless it carries on from before a leap that took no real time.
        return (
            len(run) <= LONGEST_RUN
            and following - last <= (JUMP + len(run)) * step
            and first - last > max(_FAR * step, 2 * (run[first] - before[last]))
        )


def _began_wrong(first: int, following: int, replica: Replica) -> bool:
    """A first reading has only the training period to be measured against."""
    sensor = replica.model.sensor
    start, end = map(sensor.clock.tick, (sensor.trained_from, sensor.trained_until))
    return (
        not start <= first <= end
        and abs(first - following) > _FAR * replica.live.period
        and abs(following - end) < abs(first - end)
    )


def _usual_step(times: Sequence[int], replica: Replica) -> int:
    steps = [later - earlier for earlier, later in pairwise(times)]
    return median_low(steps) if len(steps) > 1 else replica.live.period
