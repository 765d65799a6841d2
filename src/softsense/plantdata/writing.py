"""Tables to CSV files that are safe to open in a spreadsheet."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from softsense.atomic import replacing
from softsense.clock import SECOND
from softsense.plantdata.cells.stamps import NO_TIME

_ROWS = 100_000  # written at a time


def write_csv(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a table, whole or not at all. Its index comes first, unless it is pandas' unnamed row count."""
    counted = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    first = "time" if table.index.name is None else table.index.name
    columns = [*([] if counted else [(first, table.index)]), *table.items()]
    cells = [_cells(values) for _, values in columns]
    with replacing(Path(path), like=".csv") as temporary, temporary.open("wb") as file:
        heading = ",".join(_field(name) for name, _ in columns)
        # Without the mark, Excel takes other alphabets for the PC's own code page.
        file.write(heading.encode("utf-8" if heading.isascii() else "utf-8-sig") + b"\n")
        for start in range(0, len(table), _ROWS):
            fields = [pc.fill_null(column.slice(start, _ROWS).cast(pa.string()), "") for column in cells]
            lines = pc.binary_join_element_wise(*fields, ",")
            file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")


def _field(value: object) -> str:
    """Text as a field. An apostrophe keeps a spreadsheet from running text that begins like a formula."""
    text = str(value)
    if isinstance(value, str) and re.match(r"\s*[-=+@]|[\t\r]", text):
        text = "'" + text
    # Where the list separator is a semicolon, Excel begins a new cell after one, quotes or no quotes.
    text = re.sub(r"(?<=[;\t])(?=\s*[-=+@])", "'", text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _cells(values: Any) -> Any:
    if values.dtype.kind == "M":
        return _times(pd.DatetimeIndex(values).as_unit("ns"))
    if values.dtype.kind in "fiu":
        return pa.array(np.asarray(values), from_pandas=True)
    codes, texts = pd.factorize(values)
    return pa.array([*map(_field, texts), ""], pa.string()).take(codes % (len(texts) + 1))


def _times(index: pd.DatetimeIndex) -> Any:
    """ISO times, as fine as they need to be, with an offset only if they have a zone."""
    wall = index.tz_localize(None)
    known = wall.asi8[wall.asi8 != NO_TIME]
    sizes = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
    unit = next(unit for unit, size in sizes.items() if not (known % size).any())
    text = pa.array(wall.as_unit(unit)).cast(pa.string())
    if index.tz is None:
        return text
    minutes, codes = np.unique((wall.asi8 - index.asi8) // (60 * SECOND), return_inverse=True)
    offsets = pa.array(
        [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes], pa.string()
    )
    return pc.binary_join_element_wise(text, offsets.take(codes), "")
