"""From when each lab report counts as known."""

import numpy as np
import pandas as pd

from softsense.clock import NEVER, Clock, Ticks
from softsense.errors import DataError

_MOST_EARLY = 0.2
"""The share of reporting times that may precede their sampling times through typing mistakes."""


def reporting_times(
    reports: pd.DataFrame, shown: Ticks, delay: int | str | None, clock: Clock, where: str
) -> tuple[Ticks, str, list[str]]:
    """When each report is known, that rule in a sentence, and notes.

    A report with no time of its own is not known before its column has `shown` it to be a real sample.
    """
    sampled, stamped = clock.ticks(reports["sampled_at"]), reports["reported_at"].notna().to_numpy()
    stamps, notes = sampled.copy(), []
    stamps[stamped] = clock.ticks(reports["reported_at"][stamped])
    if (early := stamps < sampled).any():
        first = f"the sample of {clock.time(sampled[early][0])} is reported at {clock.time(stamps[early][0])}"
        if early.sum() > _MOST_EARLY * stamped.sum():
            raise DataError(
                f"{early.sum()} results in {where} are reported before they were sampled: {first}. "
                "Check that the two columns are not swapped."
            )
        notes.append(
            f"A reporting time before the sampling time is not used ({early.sum()} in all): {first}."
        )
    said = reports.dropna(subset="value").drop_duplicates()
    if again := int(said.duplicated(["sampled_at", "reported_at", "sample_id"]).sum()):
        notes.append(
            f"{again:,} result(s) come again with another value, and no later reporting time. "
            "The value listed last counts, so list the newest export last."
        )
    stamped = stamped & ~early
    assumed, rule = _assumed(sampled, delay, clock)
    if stamped.any():
        others = "" if stamped.all() else f", and those without one {rule}"
        rule = f"from their reporting times{others}"
    return np.where(stamped, stamps, np.maximum(assumed, shown)), f"Lab results count as known {rule}.", notes


def _assumed(sampled: Ticks, delay: int | str | None, clock: Clock) -> tuple[Ticks, str]:
    if delay is None:
        later = np.unique(sampled)
        rule = "when the next sample is taken, since no `lab_delay` was given"
        return np.r_[later, NEVER][later.searchsorted(sampled, "right")], rule
    wait = clock.span(delay, "The lab delay")
    return sampled + wait, f"{clock.spell(wait)} after sampling" if wait else "as soon as they are sampled"
