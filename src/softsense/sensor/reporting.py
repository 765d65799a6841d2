"""From when each lab report counts as known, and which version of a result stood at a given time."""

from typing import Any

import numpy as np
import pandas as pd

from softsense.clock import NEVER, Clock, Ticks
from softsense.engine.labs import Report, first_reports
from softsense.engine.model import Known
from softsense.errors import DataError

_MOST_EARLY = 0.2
"""The share of reporting times that may precede their sampling times by mere slips of the pen."""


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
        rule = "from their reporting times" + ("" if stamped.all() else f", and those without one {rule}")
    return np.where(stamped, stamps, np.maximum(assumed, shown)), f"Lab results count as known {rule}.", notes


def _assumed(sampled: Ticks, delay: int | str | None, clock: Clock) -> tuple[Ticks, str]:
    if delay is None:
        later = np.unique(sampled)
        rule = "when the next sample is taken, since no lab delay was given (--lab-delay)"
        return np.r_[later, NEVER][later.searchsorted(sampled, "right")], rule
    wait = clock.span(delay, "The lab delay")
    return sampled + wait, f"{clock.spell(wait)} after sampling" if wait else "as soon as they are sampled"


def identities(reports: pd.DataFrame) -> Ticks:
    """A number for each report, shared by the reports of one result, as the engine tells them apart."""
    if reports["sample_id"].isna().all():
        return np.asarray(pd.factorize(reports["sampled_at"])[0], np.int64)
    first = first_reports(
        sorted(Report.of(serial, *entry) for serial, entry in enumerate(as_tuples(reports)))
    )
    return np.array([first[serial] for serial in range(len(reports))], np.int64)


def as_tuples(reports: pd.DataFrame) -> list[tuple[int, int, float, Any]]:
    names = "sampled_at", "reported_at", "value", "sample_id"
    return list(zip(*(reports[name].tolist() for name in names), strict=True))


def versions(reports: pd.DataFrame) -> pd.DataFrame:
    """The reports that are no retries, in the order in which they take effect, each with its `result`."""
    reports = reports.assign(result=identities(reports)).sort_values(
        ["reported_at", "sampled_at"], kind="stable"
    )
    results, said = reports.groupby("result"), ["sampled_at", "value"]
    before = results[said].shift(fill_value=NEVER)
    return reports.assign(sample_id=results["sample_id"].transform("first"))[
        (reports[said] != before).any(axis=1)
    ]


def standing(reports: pd.DataFrame) -> tuple[Known, dict[str, int]]:
    """The last version of each result, in order of sampling, and the position of each sample id."""
    reports = versions(reports).drop_duplicates("result", keep="last").dropna(subset="value")
    reports = reports.sort_values("sampled_at", kind="stable")
    sampled, reported = (reports[name].to_numpy(np.int64) for name in ("sampled_at", "reported_at"))
    ids = {name: serial for serial, name in enumerate(reports["sample_id"]) if isinstance(name, str)}
    return Known(np.arange(len(reports)), sampled, reported, reports["value"].to_numpy(float)), ids
