"""Lab tables: the reports about one component, on the process table's clock."""

import pandas as pd

from softsense.errors import DataError
from softsense.names import find_name
from softsense.plantdata.export import Export


def lab_reports(lab: Export, target: str) -> pd.DataFrame:
    """The reports about `target`: sampled_at, reported_at, value (NaN withdraws) and sample_id."""
    table = lab.table
    name = find_name(target, table.columns, "the lab table")
    table = table[table[name].notna()]
    ids = [None if pd.isna(one) else str(one) for one in table.get("sample_id", [None] * len(table))]
    return pd.DataFrame(
        {
            "sampled_at": table.index,
            "reported_at": table["reported_at"].array if "reported_at" in table else pd.NaT,
            "value": table[name].to_numpy(float),
            "sample_id": pd.Series(ids, dtype=object),
        }
    )


def align_lab(process: Export, lab: Export, must_overlap: bool = True) -> Export:
    """The lab table on the process table's clock."""
    ours, theirs = process.table.index, lab.table.index
    if must_overlap and (theirs.max() < ours.min() or theirs.min() > ours.max()):
        raise DataError(
            f"The lab's times ({theirs.min()} to {theirs.max()}) do not overlap "
            f"the process times ({ours.min()} to {ours.max()})."
        )
    return lab
