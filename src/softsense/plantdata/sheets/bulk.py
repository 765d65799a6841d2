"""The rows below a text file's header, to columns. Arrow parses them, mended first if they are ragged."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.numbers import read_numbers
from softsense.plantdata.sheets.header import TextRow
from softsense.plantdata.sheets.splitting import NumberedRows, Splitter

CHUNK_BYTES = 1 << 20


def parse_columns(
    source: Any,
    *,
    width: int,
    plain: list[int],
    mark: str | None,
    quoted: bool,
    encoding: str = "utf-8",
    separator: str = ",",
    skip: int = 0,
) -> list[Any]:
    """The columns of a file or buffer, as text. The `plain` ones are numbers, if all their cells are."""
    names = [str(place) for place in range(width)]

    def skip_remarks(row: Any) -> str:
        return "skip" if is_remark([row.text] * row.actual_columns, width) else "error"

    # The quickest way first. A word among numbers, or an odd line, each give up a little speed.
    handler, chunk = None, max(CHUNK_BYTES, 4096 * width)
    while True:
        types = dict.fromkeys(names, pa.string()) | {str(place): pa.float64() for place in plain}
        reading = arrow.ReadOptions(
            column_names=names, skip_rows=skip, block_size=chunk, use_threads=not handler, encoding=encoding
        )
        parsing = arrow.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, invalid_row_handler=handler
        )
        converting = arrow.ConvertOptions(column_types=types, null_values=[""], decimal_point=mark or ".")
        try:
            with pa.input_stream(source, compression=None) as stream:
                return list(arrow.read_csv(stream, reading, parsing, converting).columns)
        except pa.ArrowInvalid as error:
            if plain and "conversion error" in str(error):
                plain = []
            elif not handler and f"Expected {width} columns, got 1:" in str(error):
                handler = skip_remarks
            else:
                raise


def is_remark(row: TextRow, width: int) -> bool:
    """Whether a line is a comment or a footer, such as `(525600 rows affected)`."""
    return len(row) == 1 < width and not row[0].lstrip('" ')[:1].isdecimal()


def equalise_rows(path: Path, rows: NumberedRows, width: int, notes: list[str]) -> Any:
    """The slow way, for rows of unequal length: write them out again, all alike."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
    writer = csv.writer(stream)
    short: list[int] = []
    recent: deque[TextRow] = deque(maxlen=30)
    filled = False
    for count, ((line, row), after) in enumerate(pairwise(chain(rows, [(0, ())])), 1):
        if len(row) > width and "".join(row[width:]).strip() and not row[0].startswith("#"):
            raise DataError(
                f"{path}, line {line}: expected {width} fields and found {len(row)}. "
                "Is there a separator inside a value, such as a decimal comma without quotes?"
            )
        if len(row) < width:
            limits.check_shape(str(path), count, width)
            if not after[0] and filled and not short and not _ends_a_line(path):
                notes.append(f"The last line, {line}, was cut short, and was left out.")
                break
            if len(row) > 1 and "".join(row).strip():
                short.append(line)
                if len(short) <= 20 and _lacks_an_earlier_field(row, recent):  # more are the file's style
                    raise DataError(
                        f"{path}, line {line}: expected {width} fields and found {len(row)}. The last "
                        "looks like the last column's. If a field is missing before it, add its separator."
                    )
        elif row[width - 1]:
            recent.append(row[:width])
        filled = len(row) >= width and bool(row[width - 1])
        writer.writerow(row if len(row) == width else [*row, *[""] * width][:width])
    if short:
        notes.append(f"{len(short):,} line(s), from line {short[0]}, end early. The rest was taken as empty.")
    return pa.py_buffer(stream.detach().getvalue())


def _lacks_an_earlier_field(short: TextRow, full: Iterable[TextRow]) -> bool:
    """Whether a short row ends in a number that is like the last column's, and unlike its own column's."""

    def numbers(cells: list[str]) -> list[float]:
        return [n for n in read_numbers(pa.array(cells, pa.string()), ".").numbers if n == n]

    value, own, last = map(
        numbers, ([short[-1]], [row[len(short) - 1] for row in full], [row[-1] for row in full])
    )
    if not (value and own and last):
        return False
    from_own, from_last = (min(abs(value[0] - n) for n in column) for column in (own, last))
    return from_own > 10 * max(from_last, max(own) - min(own))


def ends_mid_number(path: Path, encoding: str, split: Splitter, width: int) -> bool:
    """Whether the file stops, with no line end, at a number much shorter than nearly all just above it."""
    if _ends_a_line(path):
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - CHUNK_BYTES))
        lines = file.read().decode(encoding, "ignore").splitlines()[1:][-30:]
    *above, last = [row[-1].strip() if len(row) == width else "" for _, row in split(lines)] or [""]
    lengths = sorted(len(cell) for cell in above if cell[-1:].isdecimal())
    return bool(re.fullmatch(r"-?[\d.,]+", last)) and len(lengths) >= 10 and len(last) <= lengths[2] - 3


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-2, io.SEEK_END)
        return file.read().strip(b"\0").endswith((b"\n", b"\r"))
