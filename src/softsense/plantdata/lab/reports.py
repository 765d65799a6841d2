"""Lab results as a table with a row per report. Nothing is ever filled in or put on a grid."""

from collections.abc import Sequence

import pandas as pd

from softsense.errors import DataError
from softsense.names import fold
from softsense.plantdata import limits
from softsense.plantdata.cells.stamps import NEVER
from softsense.plantdata.export import Account
from softsense.plantdata.layouts.sentinels import cleared
from softsense.plantdata.layouts.values import Block
from softsense.plantdata.vocabulary import VOID, key
from softsense.settings.reading import ReadSettings

DETAILS = ("reported_at", "sample_id", "sample_point", "withdrawn")
"""The columns of a lab table that are not components."""
JOINT = " | "


def of_sheet(details: pd.DataFrame, blocks: Sequence[Block], long: bool, account: Account) -> pd.DataFrame:
    """A sheet's reports. `withdrawn` names the components that a row may be taking back."""
    tables = []
    limits.check_shape("The lab table", sum(len(b.rows) for b in blocks), sum(len(b.values) for b in blocks))
    for block in blocks:
        table = details.iloc[block.rows].copy()
        values = pd.DataFrame(block.values, index=table.index)
        numeric = list(values.select_dtypes(float))
        status = table.pop("status") if "status" in table else pd.Series("", table.index)
        void = status.map({text: bool(VOID.fullmatch(key(text))) for text in status.unique()}).astype(bool)
        silent = values[numeric].isna().all(axis=1)
        takes_back = void | (silent & (table.get("reported_at", NEVER) != NEVER))
        for tag in numeric if void.any() else []:
            for text, count in status[void & values[tag].notna()].value_counts().items():
                account.drop(tag, f"status {text}", count)
            takes_back &= ~(void & _cancels_another(table, values[tag], void))
            values[tag] = values[tag].mask(void)
        given = table.get("withdrawn", pd.Series("", table.index, object))
        table["withdrawn"] = given.mask(takes_back & (given == ""), JOINT.join(numeric))
        if long:
            table["repeat"] = table.groupby(_report(table)).cumcount()
        tables.append(pd.concat([table, values.drop(columns=table.columns, errors="ignore")], axis=1))
    table = pd.concat(tables).sort_index(kind="stable")
    if not long:
        return table
    groups = table.groupby([*_report(table), "repeat"], sort=False)
    merged = groups.first()
    merged["withdrawn"] = (
        table[table["withdrawn"] != ""].groupby([*_report(table), "repeat"])["withdrawn"].agg(JOINT.join)
    )
    return merged.reset_index().drop(columns="repeat")


def _report(table: pd.DataFrame) -> list[str]:
    return [name for name in ("sampled_at", *DETAILS[:3]) if name in table]


def _sample(table: pd.DataFrame) -> pd.Series:
    """What tells one sample from another: its id or, without one, its time and place."""
    ids = table["sample_id"].map(fold) if "sample_id" in table else pd.Series("", table.index)
    return ids.where(ids != "", _when(table))


def _when(table: pd.DataFrame) -> pd.Series:
    return table["sampled_at"].astype(str) + "@" + table.get("sample_point", "")


def _cancels_another(table: pd.DataFrame, values: pd.Series, void: pd.Series) -> pd.Series:
    """Rows whose value is not their sample's standing one: a cancelled replicate leaves the good one be."""
    standing = values.mask(void).groupby(_sample(table)).transform("last")
    return values.notna() & standing.notna() & (values != standing)


def join(tables: list[pd.DataFrame], settings: ReadSettings, account: Account) -> pd.DataFrame:
    """Every sheet's reports in order of sampling and then of reporting, still with ticks for times."""
    if any("reported_at" in table for table in tables):
        tables = [table.assign(reported_at=table.get("reported_at", NEVER)) for table in tables]
    table = pd.concat(tables, ignore_index=True)
    table = table.assign(**{name: table[name].fillna("") for name in DETAILS[1:] if name in table})
    table = _at_point(table, settings.sample_point)
    table = table.drop_duplicates(keep="last").sort_values(
        _report(table)[: 1 + ("reported_at" in table)], kind="stable"
    )
    components = [name for name in table if name not in ("sampled_at", *DETAILS)]
    table = pd.concat(
        [table.drop(columns=components), cleared(table[components], settings.sentinels, account)], axis=1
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
    candidates = table["withdrawn"][table["withdrawn"] != ""].str.split(JOINT, regex=False).explode()
    if not len(candidates):
        return withdrawn
    samples, when = _sample(table), _when(table)
    nameless = samples == when
    for tag, rows in candidates.groupby(candidates).groups.items():
        if tag in table:
            known = table[tag].notna()
            # Where either report has no id, their sampling time joins them.
            had = known.groupby(samples).cummax() | (known & nameless).groupby(when).cummax()
            had |= nameless & known.groupby(when).cummax()
            rows = rows[(had & ~known)[rows]]
            withdrawn[rows] = withdrawn[rows].map(lambda names, tag=tag: names + JOINT * bool(names) + tag)
    return withdrawn
