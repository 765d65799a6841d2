"""Pairs of columns: each tag, or group of tags, beside a column of times of its own."""

from softsense.names import fold
from softsense.plantdata.cells.text import some_cells
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.times.column import TimeColumn
from softsense.plantdata.vocabulary import split_heading


def paired(sheet: Sheet, times: list[TimeColumn]) -> list[tuple[TimeColumn, list[SheetColumn]]]:
    """Each column of times with its own columns, named after their tag. Empty for any other layout."""
    if len(times) < 2 or any(time.column.meaning == "reported" for time in times):
        return []
    places = [time.column.position for time in times]
    filled = [
        c
        for c in sheet.columns
        if some_cells(c.cells) or split_heading(c.heading)[1] or c.position - 1 in places
    ]
    for way in (1, -1):  # values stand right of their times, or else left
        owners = [
            max((p for p in places if way * p < way * c.position), key=lambda p: way * p, default=None)
            for c in filled
        ]
        groups = [[c for c, owner in zip(filled, owners, strict=True) if owner == place] for place in places]
        if set(owners) == set(places):
            pairs = list(zip(times, groups, strict=True)) if all(map(_belong_together, times, groups)) else []
            for time, columns in pairs:
                name_pair(time, columns)
            return pairs
    return []


def _belong_together(time: TimeColumn, columns: list[SheetColumn]) -> bool:
    """Whether headings allow that these times are the columns' own, unlike `End time` amid a wide table."""
    stem, holds = split_heading(time.column.heading)
    stems = {fold(split_heading(column.heading)[0]) for column in columns}
    return bool(stems & {"", fold(stem)}) or (not stem and holds in ("", "time", "sampled"))


def is_lone_pair(time: TimeColumn, columns: list[SheetColumn]) -> bool:
    """Whether a sheet is one tag's pair, headed like `TI101,` or `TI101 Time, TI101 Value`."""
    if len(columns) != 1:
        return False
    stem = split_heading(time.column.heading)[0]
    return not columns[0].heading or (bool(stem) and split_heading(columns[0].heading) == (stem, "value"))


def name_pair(time: TimeColumn, columns: list[SheetColumn]) -> None:
    """Name a pair's values after its tag, whichever of the two headings carries it."""
    beside = min(columns, key=lambda column: abs(column.position - time.column.position))
    stem, holds = split_heading(beside.heading)
    if holds == "value" or not stem:
        beside.heading = stem or split_heading(time.column.heading)[0] or beside.heading
    beside.unit = beside.unit or time.column.unit
    beside.description = beside.description or time.column.description
