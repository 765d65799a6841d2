"""The one way in: files or a pandas table to a checked table."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from softsense.plantdata.export import Export
from softsense.settings.reading import ReadSettings

Source: TypeAlias = "str | PathLike[str] | pd.DataFrame | Export"
Sources: TypeAlias = "Source | Sequence[Source]"


def read_table(source: Sources, *more: Source, **settings: Any) -> pd.DataFrame:
    """Read exports into a plain table, with a column per tag."""
    sources = [*source, *more] if isinstance(source, list | tuple) else [source, *more]
    return read_export(sources, ReadSettings.parse(settings)).table


def read_export(
    sources: Sources, settings: ReadSettings | None = None, *, role: Literal["process", "lab"] | None = None
) -> Export:
    """Read exports, and keep the account of what was understood and dropped."""
    given = list(sources) if isinstance(sources, list | tuple) else [sources]
    if isinstance(given[0], Export):
        return given[0]
    tables = [one if isinstance(one, pd.DataFrame) else _plain(Path(one)) for one in given]
    tables = [_timed(table) for table in tables]
    timed = isinstance(tables[0].index, pd.DatetimeIndex)
    table = pd.concat(tables, ignore_index=not timed and len(tables) > 1).sort_index(kind="stable")
    if role != "lab" and not {"reported_at", "sample_id"} & set(table):
        table = table[~table.index.duplicated(keep="last")]
    files = tuple(str(one) for one in given if not isinstance(one, pd.DataFrame))
    return Export(table.rename_axis("time"), files=files)


def _plain(path: Path) -> pd.DataFrame:
    header = None if path.suffix == ".dat" else 0
    table = pd.read_csv(path, sep="," if path.suffix == ".csv" else r"\s+", header=header)
    return table.add_prefix("c") if header is None else table


def _timed(table: pd.DataFrame) -> pd.DataFrame:
    first = table.columns[0]
    if any(word in str(first).lower() for word in ("time", "date", "sampled")):
        times, table = table[first], table.drop(columns=first)
        if not pd.api.types.is_numeric_dtype(times):
            table = table.set_axis(pd.DatetimeIndex(pd.to_datetime(times)).as_unit("ns"))
    if "reported_at" in table and isinstance(table.index, pd.DatetimeIndex):
        table = table.assign(reported_at=pd.to_datetime(table["reported_at"]))
    return table.astype({name: float for name in table.select_dtypes("number") if name != "sample_id"})
