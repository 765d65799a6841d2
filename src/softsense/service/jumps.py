"""Telling a wild timestamp from a shutdown.

On the data's clock the two look alike when they arrive, so both are taken. The reading that follows tells
which it was. All times are in ticks.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from softsense.engine import Fitted

RECENT = 12
JUMP = 3
"""A gap of more than this many usual steps is a jump."""
_FAR = 100


def last_was_wild(recent: Sequence[int], following: int, fitted: Fitted) -> bool:
    """Whether the time `following` shows that the last of the `recent` times was out of place."""
    *before, last = recent
    if before:
        return before[-1] < following < last and last - before[-1] > JUMP * _usual_step(before, fitted)
    # A first reading has only the training period to be measured against.
    end = fitted.trained.until
    return (
        not fitted.first_row <= last <= end
        and abs(last - following) > _FAR * fitted.timing.period
        and abs(following - end) < abs(last - end)
    )


def was_right_after_all(set_aside: int, recent: Sequence[int], following: int, fitted: Fitted) -> bool:
    """Whether `following` carries on from a reading that was set aside, and not from the one that ousted it.

    That is a shutdown, and then a wild time that happened to fall within it.
    """
    reach = JUMP * _usual_step(recent[:-1], fitted)
    return 0 < following - set_aside <= reach < following - recent[-1]


def _usual_step(times: Sequence[int], fitted: Fitted) -> int:
    steps = [later - earlier for earlier, later in pairwise(times)]
    return median_low(steps) if len(steps) > 1 else fitted.timing.period
