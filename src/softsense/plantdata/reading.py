"""The one way in: files or pandas tables, through sheets and blocks, to one checked table."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from softsense.errors import DataError
from softsense.plantdata.export import Account, Export, Role
from softsense.plantdata.lab.lims import is_lab, read_lab
from softsense.plantdata.process.history import read_clockless, read_process
from softsense.plantdata.sheets.frames import from_pandas, spell
from softsense.plantdata.sheets.opening import open_file
from softsense.plantdata.sheets.sheet import Sheet
from softsense.plantdata.times import dayorder
from softsense.plantdata.times.column import Timed
from softsense.plantdata.times.finding import find_times
from softsense.plantdata.times.zones import shown_in
from softsense.settings.reading import ReadSettings

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | Export
Sources: TypeAlias = Source | Sequence[Source]


def read_table(source: Sources, *more: Source, **settings: Any) -> pd.DataFrame:
    """Read historian or lab exports as they are, and join them into one table.

    Parameters
    ----------
    source, *more : path, list of paths or DataFrame
        Delimited or space-aligned text, Excel workbooks or Parquet, in a wide, long, paired or lab layout.
    **settings
        Any of `ReadSettings`, such as `dayfirst=True` or `timezone="Europe/Berlin"`. Most files need none.

    Returns
    -------
    DataFrame
        Indexed by time, or by row number where there is no clock, with a column per tag and NaN for each
        bad cell. A lab export has a row per report, with `reported_at` and `sample_id` if the file has them.
    """
    return read_export([*_listed(source), *more], ReadSettings.parse(settings)).table


def read_export(
    sources: Sources, settings: ReadSettings | None = None, *, role: Role | None = None
) -> Export:
    """Like `read_table`, but with the units and the account of what was assumed and dropped.

    `role` says whether the sources are process history or lab results. By default their headings decide.
    """
    given, settings, account = _listed(sources), settings or ReadSettings(), Account()
    if len(given) == 1 and isinstance(given[0], Export):
        return given[0]
    if not given:
        raise DataError("No file was named. Give at least one export to read.")
    sheets = [sheet for source in given for sheet in _open(source, settings, role, account)]
    found = {sheet: find_times(sheet, settings.time_column) for sheet in sheets}
    found = _alike(found, role, account)
    account.formats += sorted(dayorder.settle(list(found.values()), settings.dayfirst))
    lab = role == "lab" or (role is None and any(is_lab(*pair, not settings.grid) for pair in found.items()))
    if lab:
        table = read_lab(found, settings, account)
    elif any(found.values()):
        # A plain table read with no role may be the lab's, so only the history ignores the sampling time.
        own = settings.model_copy(update={"sample_time": None}) if role else settings
        table = read_process(found, own, account)
    else:
        table = read_clockless(list(found), settings, account)
    epochs = [time.stamps.epoch for times in found.values() for time in times]
    if epochs and all(epochs) and not (settings.timezone or (lab and settings.lab_timezone)):
        table, account.epoch = shown_in(table, None), True
    account.notes[:0] = [f"{sheet.name}: {note}" for sheet in found for note in sheet.notes]
    files = tuple(str(source) for source in given if isinstance(source, str | PathLike))
    return account.close(_with_text_tags(table), files, settings)


def _listed(sources: Sources) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _open(source: object, settings: ReadSettings, role: Role | None, account: Account) -> list[Sheet]:
    if isinstance(source, str | PathLike):
        return open_file(
            Path(source), settings.lab_sheet if role == "lab" else settings.sheet, settings, account
        )
    if not isinstance(source, pd.DataFrame | pd.Series | Export):
        raise DataError(f"Expected a file's path or a pandas table, and got {type(source).__name__}.")
    table = source.table if isinstance(source, Export) else source
    table = table.to_frame() if isinstance(table, pd.Series) else table
    name = f"The {role or 'pandas'} table"
    if table.empty and (role != "lab" or table.columns.empty):
        raise DataError(f"{name} is empty.")
    account.mixed_units |= table.attrs.get("mixed_units", {})
    return [from_pandas(table, name)]


def _alike(found: Timed, role: Role | None, account: Account) -> Timed:
    """The sheets to join. A workbook may hold the history, the lab's results, and notes with no clock."""
    kept = dict(found)
    for book in dict.fromkeys(sheet.book for sheet in found if sheet.book):
        own = [sheet for sheet in found if sheet.book == book]
        timed = [sheet for sheet in own if found[sheet]] or own
        wanted = [sheet for sheet in timed if is_lab(sheet, found[sheet]) == (role == "lab")] or timed
        for sheet in (sheet for sheet in own if sheet not in wanted):
            account.notes.append(f"{sheet.name} is not like the other sheets, and was left out.")
            del kept[sheet]
    if any(kept.values()) and (bare := [sheet for sheet, times in kept.items() if not times]):
        raise DataError(
            f"No times were found in {bare[0].name}, so it cannot be joined with files that have them."
        )
    if role == "process" and len(kept) > 1:
        labs = [sheet for sheet, times in kept.items() if is_lab(sheet, times, by_spacing=False)]
        if 0 < len(labs) < len(kept):
            raise DataError(
                f"{labs[0].name} holds lab results, and was given as process history. Put --lab before it."
            )
    return kept


def _with_text_tags(table: pd.DataFrame) -> pd.DataFrame:
    """Give text columns one type. A tag that is text in one file and numbers in another is text."""
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]:
        codes, states = pd.factorize(table[name])
        texts = np.array([*(spell(state) for state in states), None], object)
        table[name] = pd.Series(texts[codes], table.index)
    return table
