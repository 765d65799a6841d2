"""Reading files or pandas tables into one checked table. Every other module here is a stage of this."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from softsense.errors import DataError
from softsense.plantdata.export import Export, ReadLog, Role
from softsense.plantdata.lab.lims import is_lab, read_lab
from softsense.plantdata.process.history import read_clockless, read_process
from softsense.plantdata.sheets.frames import cell_text, from_pandas
from softsense.plantdata.sheets.opening import open_file
from softsense.plantdata.sheets.sheet import Sheet
from softsense.plantdata.times import dayorder
from softsense.plantdata.times.column import SheetTimes
from softsense.plantdata.times.finding import find_times
from softsense.plantdata.times.zones import shown_in
from softsense.settings.reading import ReadSettings

FileOrTable: TypeAlias = str | PathLike[str] | pd.DataFrame | Export
Sources: TypeAlias = FileOrTable | Sequence[FileOrTable]


def read_table(source: Sources, *more: FileOrTable, **settings: Any) -> pd.DataFrame:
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
    """Like `read_table`, but with the units and with notes on what was assumed and dropped.

    `role` says whether the sources are process history or lab results. By default their headings decide.
    """
    given, log = _listed(sources), ReadLog()
    earlier = [source for source in given if isinstance(source, Export)]
    if len(given) == len(earlier) == 1:
        return earlier[0]
    if role is None and any(export.layout.startswith("lab") for export in earlier):
        role = "lab"
    recorded = settings or (earlier[0].settings if earlier else ReadSettings())
    settings = settings or ReadSettings()
    if not given:
        raise DataError("No file was named. Give at least one export to read.")
    sheets = [sheet for source in given for sheet in _open(source, settings, role, log)]
    found = {sheet: find_times(sheet, settings.time_column) for sheet in sheets}
    found = _sheets_to_join(found, role, log)
    log.formats += sorted(dayorder.settle_order(list(found.values()), settings.dayfirst))
    lab = role == "lab" or (role is None and any(is_lab(*pair, not settings.grid) for pair in found.items()))
    if lab:
        table = read_lab(found, settings, log)
    elif any(found.values()):
        # A plain table read with no role may be the lab's, so only the history ignores the sampling time.
        own = settings.model_copy(update={"sample_time": None}) if role else settings
        table = read_process(found, own, log)
    else:
        table = read_clockless(list(found), settings, log)
    epochs = [time.parsed.epoch for times in found.values() for time in times]
    if epochs and all(epochs) and not (settings.timezone or (lab and settings.lab_timezone)):
        table, log.epoch = shown_in(table, None), True
    log.notes[:0] = [f"{sheet.name}: {note}" for sheet in found for note in sheet.notes]
    if len(earlier) == len(given):
        log.layouts = [layout for export in earlier for layout in export.layout.split(" + ")]
    files = tuple(file for source in given for file in _files(source))
    return log.export(_with_text_tags(table), files, recorded)


def _files(source: FileOrTable) -> tuple[str, ...]:
    if isinstance(source, Export):
        return source.files
    return (str(source),) if isinstance(source, str | PathLike) else ()


def _listed(sources: Sources) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _open(source: object, settings: ReadSettings, role: Role | None, log: ReadLog) -> list[Sheet]:
    if isinstance(source, str | PathLike):
        return open_file(Path(source), settings.lab_sheet if role == "lab" else settings.sheet, settings, log)
    if not isinstance(source, pd.DataFrame | pd.Series | Export):
        raise DataError(f"Expected a file's path or a pandas table, and got {type(source).__name__}.")
    name = f"The {role or 'pandas'} table"
    if isinstance(source, Export):
        log.take_over(source)
        name, source = source.named(name), source.table
    table: pd.DataFrame = source.to_frame() if isinstance(source, pd.Series) else source
    if table.empty and (role != "lab" or table.columns.empty):
        raise DataError(f"{name} is empty.")
    log.mixed_units |= table.attrs.get("mixed_units", {})
    log.unread_reports |= "unread_reports" in table.attrs
    return [from_pandas(table, name)]


def _sheets_to_join(found: SheetTimes, role: Role | None, log: ReadLog) -> SheetTimes:
    """The sheets to join. A workbook may hold the history, the lab's results, and notes with no clock."""
    kept = dict(found)
    for book in dict.fromkeys(sheet.book for sheet in found if sheet.book):
        own = [sheet for sheet in found if sheet.book == book]
        timed = [sheet for sheet in own if found[sheet]] or own
        wanted = [sheet for sheet in timed if is_lab(sheet, found[sheet]) == (role == "lab")] or timed
        for sheet in (sheet for sheet in own if sheet not in wanted):
            log.notes.append(f"{sheet.name} is not like the other sheets, and was left out.")
            del kept[sheet]
    if any(kept.values()) and (untimed := [sheet for sheet, times in kept.items() if not times]):
        raise DataError(
            f"No times were found in {untimed[0].name}, so it cannot be joined with files that have them."
        )
    if role == "process" and len(kept) > 1:
        labs = [sheet for sheet, times in kept.items() if is_lab(sheet, times, by_spacing=False)]
        if 0 < len(labs) < len(kept):
            raise DataError(
                f"{labs[0].name} holds lab results, and was given as process history. Give it as `lab`."
            )
    return kept


def _with_text_tags(table: pd.DataFrame) -> pd.DataFrame:
    """Give text columns one type. A tag that is text in one file and numbers in another is text."""
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]:
        codes, states = pd.factorize(table[name])
        texts = np.array([*(cell_text(state) for state in states), None], object)
        table[name] = pd.Series(texts[codes], table.index)
    return table
