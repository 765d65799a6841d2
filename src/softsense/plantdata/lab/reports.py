"""Lab results as a table with a row per report. Nothing is ever filled in or put on a grid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from softsense.errors import DataError
from softsense.lab import reports_in, sample_numbers
from softsense.names import fold
from softsense.plantdata import limits
from softsense.plantdata.cells.stamps import NO_TIME
from softsense.plantdata.export import ReadLog
from softsense.plantdata.layouts.sentinels import cleared
from softsense.plantdata.layouts.values import TagGroup
from softsense.plantdata.vocabulary import VOID, key
from softsense.settings.reading import ReadSettings

DETAILS = ("reported_at", "sample_id", "sample_point", "withdrawn")
"""The columns of a lab table that are not components."""
NAME_SEPARATOR = " | "


def of_sheet(details: pd.DataFrame, groups: Sequence[TagGroup], long: bool, log: ReadLog) -> pd.DataFrame:
    """A sheet's reports. `withdrawn` names the components that a row may be taking back."""
    tables = []
    limits.check_shape("The lab table", sum(len(b.rows) for b in groups), sum(len(b.values) for b in groups))
    for group in groups:
        table = details.iloc[group.rows].copy()
        values = pd.DataFrame(group.values, index=table.index)
        numeric = list(values.select_dtypes(float))
        status = table.pop("status") if "status" in table else pd.Series("", table.index)
        void = status.map({text: bool(VOID.fullmatch(key(text))) for text in status.unique()}).astype(bool)
        no_value = values[numeric].isna().all(axis=1)
        takes_back = void | (no_value & (table.get("reported_at", NO_TIME) != NO_TIME))
        if void.any():
            takes_back &= ~_cancelled_replicates(table, values[numeric], void)
            for tag in numeric:
                for text, count in status[void & values[tag].notna()].value_counts().items():
                    log.drop(tag, f"status {text}", count)
                values[tag] = values[tag].mask(void)
        given = table.get("withdrawn", pd.Series("", table.index, object))
        table["withdrawn"] = given.mask(takes_back & (given == ""), NAME_SEPARATOR.join(numeric))
        if long:
            table["repeat"] = table.groupby(_report_key(table)).cumcount()
        tables.append(pd.concat([table, values.drop(columns=table.columns, errors="ignore")], axis=1))
    table = pd.concat(tables).sort_index(kind="stable")
    if not long:
        return table
    merged = table.groupby([*_report_key(table), "repeat"], sort=False).first()
    merged["withdrawn"] = (
        table[table["withdrawn"] != ""]
        .groupby([*_report_key(table), "repeat"])["withdrawn"]
        .agg(NAME_SEPARATOR.join)
    )
    return merged.reset_index().drop(columns="repeat")


def _report_key(table: pd.DataFrame) -> list[str]:
    return [name for name in ("sampled_at", *DETAILS[:3]) if name in table]


def _sample_numbers(table: pd.DataFrame, wanted: pd.Series) -> pd.Series:
    """The sample number of each `wanted` row, and of the other rows that may be about the same samples."""
    details = table.reindex(columns=["sampled_at", "sample_id", "sample_point"], fill_value="")
    # Matching goes report by report, so those that share no time and no id with a wanted row are left out.
    times, ids = details["sampled_at"], details["sample_id"].astype("string[pyarrow]").str.lower()
    near = np.flatnonzero(times.isin(times[wanted]) | (ids.isin(ids[wanted]) & (ids != "")))
    numbers = np.full(len(table), np.nan)
    for at_point in details.iloc[near].groupby("sample_point").indices.values():
        rows = near[at_point]
        numbers[rows] = rows[sample_numbers(reports_in(details.iloc[rows].assign(reported_at=0, value=0.0)))]
    return pd.Series(numbers, table.index)


def _cancelled_replicates(table: pd.DataFrame, values: pd.DataFrame, void: pd.Series) -> pd.Series:
    """The void rows whose sample has a valid result with another value, which they leave standing."""
    standing = values.mask(void, axis=0).groupby(_sample_numbers(table, void)).transform("last")
    return void & (values.notna() & standing.notna() & (values != standing)).any(axis=1)


def join(tables: list[pd.DataFrame], settings: ReadSettings, log: ReadLog) -> pd.DataFrame:
    """Every sheet's reports in order of sampling and then of reporting, still with ticks for times."""
    if any("reported_at" in table for table in tables):
        tables = [table.assign(reported_at=table.get("reported_at", NO_TIME)) for table in tables]
    table = pd.concat(tables, ignore_index=True)
    table = table.assign(**{name: table[name].fillna("") for name in DETAILS[1:] if name in table})
    table = _at_point(table, settings.sample_point)
    times = [name for name in ("sampled_at", "reported_at") if name in table]
    table = table.drop_duplicates(keep="last").sort_values(times, kind="stable")
    components = [name for name in table if name not in ("sampled_at", *DETAILS)]
    table = pd.concat(
        [table.drop(columns=components), cleared(table[components], settings.sentinels, log)], axis=1
    )
    table["withdrawn"] = _withdrawals(table)
    measured = [name for name in components if table[name].dtype == float]
    table = table[table[measured or components].notna().any(axis=1) | (table["withdrawn"] != "")]
    details = [name for name in DETAILS if name in table and (name != "withdrawn" or table[name].any())]
    table = table.assign(
        **{name: table[name].mask(table[name] == "") for name in details if name != "reported_at"}
    )
    return table[["sampled_at", *components, *details]]


def _at_point(table: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    if "sample_point" not in table:
        return table
    points = {point: fold(point) for point in table["sample_point"].unique() if point}
    if wanted is not None:
        if fold(wanted) not in points.values():
            raise DataError(
                f"The lab file has no sample point {wanted!r}. It has {', '.join(map(repr, points))}."
            )
        table = table[table["sample_point"].map(points) == fold(wanted)]
    return table if wanted is None and len(set(points.values())) > 1 else table.drop(columns="sample_point")


def _withdrawals(table: pd.DataFrame) -> pd.Series:
    """Of the components that each row may be taking back, those that its sample has had a result for."""
    withdrawn = pd.Series("", table.index, object)
    if not (candidates := table["withdrawn"] != "").any():
        return withdrawn
    samples = _sample_numbers(table, candidates)
    names = table["withdrawn"][candidates].str.split(NAME_SEPARATOR, regex=False).explode()
    for tag, rows in names.groupby(names).groups.items():
        if tag in table:
            known = table[tag].notna()
            had_result = known[samples.notna()].groupby(samples).cummax()
            withdrawn[rows[had_result[rows] & ~known[rows]]] += NAME_SEPARATOR + tag
    return withdrawn.str.removeprefix(NAME_SEPARATOR)
