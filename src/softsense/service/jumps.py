"""Telling wild timestamps from a shutdown.

On the data's clock the two look alike when they arrive, so both are taken. The reading that follows tells
which it was. All times are in ticks.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median_low

from softsense.engine import Fitted

RECENT = 12
LONGEST_RUN = 1000
"""The most readings to set aside at once without an operator's word."""
JUMP = 3
"""A gap of more than this many usual steps is a jump."""
_FAR = 100


def count_wild(arrivals: Mapping[int, int], following: int, fitted: Fitted) -> int:
    """How many of the last readings the time `following` shows to be out of place.

    `arrivals` has the times of the last readings in order, each with when it was received.
    """
    times = list(arrivals)
    if len(times) == 1:
        return int(_first_was_wild(times[0], following, fitted))
    place = bisect_left(times, following)
    before, run = times[:place], times[place:]
    if not before or not 0 < len(run) <= LONGEST_RUN:
        return 0
    gap, step = run[0] - before[-1], _usual_step(before, fitted)
    if len(run) == 1:
        return int(gap > JUMP * step)
    # Several readings outweigh one, unless it carries on from before a leap that took no real time.
    carries_on = following - before[-1] <= (JUMP + len(run)) * step
    leapt = gap > max(_FAR * step, 2 * (arrivals[run[0]] - arrivals[before[-1]]))
    return len(run) if carries_on and leapt else 0


def was_right_after_all(set_aside: int, recent: Sequence[int], following: int, fitted: Fitted) -> bool:
    """Whether `following` carries on from the last reading set aside, and not from the one that ousted it.

    That is a shutdown, and then a wild time that happened to fall within it.
    """
    reach = JUMP * _usual_step(recent[:-1], fitted)
    return 0 < following - set_aside <= reach < following - recent[-1]


def _first_was_wild(first: int, following: int, fitted: Fitted) -> bool:
    """A first reading has only the training period to be measured against."""
    end = fitted.trained.until
    return (
        not fitted.first_row <= first <= end
        and abs(first - following) > _FAR * fitted.timing.period
        and abs(following - end) < abs(first - end)
    )


def _usual_step(times: Sequence[int], fitted: Fitted) -> int:
    steps = [later - earlier for earlier, later in pairwise(times[-RECENT:])]
    return median_low(steps) if len(steps) > 1 else fitted.timing.period
