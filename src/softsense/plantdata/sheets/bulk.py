"""The rows below a text file's header, to columns. Arrow parses them, mended first if they are ragged."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.numbers import read_numbers
from softsense.plantdata.sheets.header import TextRow
from softsense.plantdata.sheets.sheet import kind
from softsense.plantdata.sheets.splitting import NumberedRows, Splitter

CHUNK_BYTES = 1 << 20


def parse_columns(source: Any, reading: Any, parsing: Any, converting: Any) -> list[Any]:
    """The columns of a file or buffer, by Arrow's options. After a word among numbers, all are text."""
    width = len(reading.column_names)
    # The quickest way first. A word among numbers, or a footer, each give up a little speed.
    while True:
        try:
            with pa.input_stream(source, compression=None) as stream:
                return list(arrow.read_csv(stream, reading, parsing, converting).columns)
        except pa.ArrowInvalid as error:
            if "conversion error to double" in str(error):
                converting.column_types = dict.fromkeys(reading.column_names, pa.string())
            elif reading.use_threads and f"Expected {width} columns, got 1:" in str(error):
                reading.use_threads, parsing.invalid_row_handler = False, _skip_remark
            else:
                raise


def _skip_remark(row: Any) -> str:
    return "skip" if row.actual_columns == 1 and is_remark([row.text], row.expected_columns) else "error"


def is_remark(row: TextRow, width: int) -> bool:
    """Whether a line is a comment or a footer, such as `(525600 rows affected)`. It may hold commas."""
    if "".join(row[width:]).strip():
        return row[0].startswith("#") or not {"n", "d"} & set(map(kind, row))
    return len(row) == 1 < width and not row[0].lstrip('" ')[:1].isdecimal()


def equalise_rows(path: Path, rows: NumberedRows, width: int, notes: list[str]) -> Any:
    """The slow way, for rows of unequal length: write them out again, all alike."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
    writer = csv.writer(stream)
    short: list[int] = []
    recent: deque[TextRow] = deque(maxlen=30)
    for count, (line, row) in enumerate(rows, 1):
        if "".join(row[width:]).strip():
            raise DataError(
                f"{path}, line {line}: expected {width} fields and found {len(row)}. "
                "A value may hold the separator, as a decimal comma without quotes does. If the header is "
                "not the right row, or only lacks its first name, name its row with `header_rows`."
            )
        if len(row) < width:
            limits.check_shape(str(path), count, width)
            if len(row) > 1 and "".join(row).strip():
                short.append(line)
                if len(short) <= 20 and _lacks_an_earlier_field(row, recent):  # more are the file's style
                    raise DataError(
                        f"{path}, line {line}: expected {width} fields and found {len(row)}. The last "
                        "looks like the last column's. If a field is missing before it, add its separator."
                    )
        elif row[width - 1]:
            recent.append(row[:width])
        writer.writerow(row if len(row) == width else [*row, *[""] * width][:width])
    if short:
        notes.append(f"{len(short):,} line(s), from line {short[0]}, end early. The rest was taken as empty.")
    return pa.py_buffer(stream.detach().getvalue())


def _lacks_an_earlier_field(short: TextRow, full: Iterable[TextRow]) -> bool:
    """Whether a short row ends in a number that is like the last column's, and unlike its own column's."""

    def numbers(cells: list[str]) -> list[float]:
        return [n for n in read_numbers(pa.array(cells, pa.string()), ".").numbers if n == n]

    value, last = numbers([short[-1]]), numbers([row[-1] for row in full])
    own = numbers([row[len(short) - 1] for row in full])
    if not (value and own and last):
        return False
    from_own, from_last = (min(abs(value[0] - n) for n in column) for column in (own, last))
    return from_own > 10 * max(from_last, max(own) - min(own))


def is_cut_off(path: Path, encoding: str, split: Splitter, width: int) -> bool:
    """Whether the file stops in mid-line: short of fields, or at a number much shorter than those above."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - CHUNK_BYTES // 4))
        text = file.read().decode(encoding, "ignore")
    rows = [row for _, row in split(text.splitlines()[1:][-30:]) if row]
    if text.endswith(("\n", "\r")) or len(rows) < 2 or is_remark(rows[-1], width):
        return False
    *above, last = [row[width - 1].strip() if len(row) >= width else None for row in rows]
    if last is None:
        return bool(above[-1]) and all(len(row) in (1, width) for row in rows[:-1])
    lengths = sorted(len(cell) for cell in above if cell and cell[-1].isdecimal())
    return bool(re.fullmatch(r"-?[\d.,]+", last)) and len(lengths) >= 10 and len(last) <= lengths[2] - 3
