"""Text files to sheets: find the separator and the header, and leave the bulk to Arrow."""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.aligned import split_aligned
from softsense.plantdata.cells import decimal_marks, read_numbers
from softsense.plantdata.export import Account
from softsense.plantdata.header import HEAD_ROWS, Header, Row, find_header, kind
from softsense.plantdata.sheet import Sheet, headed
from softsense.plantdata.vocabulary import meaning
from softsense.settings.reading import ReadSettings

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030"]
_BLOCK = 1 << 20

Rows = Iterator[tuple[int, Row]]
"""Rows of cells, each with the number of the line that it ends on."""


def read_text(path: Path, settings: ReadSettings, account: Account) -> Sheet:
    telling, quoted = _survey(path)
    encoding = settings.encoding or chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError(
            f"{path} is not text, an Excel workbook or a Parquet file. If it is text, pass --encoding."
        )
    try:
        return _read(path, codecs.lookup(encoding).name, quoted, settings, account)
    except UnicodeError:
        raise DataError(f"{path} is not all {encoding} text. Name its encoding with --encoding.") from None
    except csv.Error as error:
        raise DataError(f"{path} is not a table, or has a quote that is never closed ({error}).") from None


def _survey(path: Path) -> tuple[bytes, bool]:
    """The first bytes that say anything of the encoding, and whether the file has quotes."""
    telling, quoted = b"", False
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            quoted = quoted or b'"' in block
            if not telling and (b"\0" in block[:4] or not block.isascii()):
                lines = [line for line in block.splitlines() if not line.isascii()]
                telling = (block if b"\0" in block[:400] else b"\n".join(lines))[:400]
    return telling or codecs.BOM_UTF8, quoted


def _read(path: Path, encoding: str, quoted: bool, settings: ReadSettings, account: Account) -> Sheet:
    def lines() -> Iterator[str]:
        with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
            for line in iter(partial(file.readline, _BLOCK), ""):
                limits.check(str(path), "characters in a line", len(line), _BLOCK - 1, "Is it a table?")
                yield line

    name = str(path)
    first = list(islice(lines(), HEAD_ROWS))
    separator = _separator([line for line in first if line.strip()][-20:])
    split: Callable[[Iterable[str]], Rows] = partial(_split, separator=separator)
    if separator == " ":
        split = split_aligned(name, lines)
    head = list(split(first))
    limits.check_shape(name, 1, max((len(row) for _, row in head), default=0))
    header = find_header([row for _, row in head])
    if header.start == len(head):
        raise DataError(f"{name} has no rows of data. Expected a header, and below it times and numbers.")
    skip = head[header.start - 1][0] if header.start else 0
    top = [row for _, row in head[header.start :][:30] if row]
    width = max(len(header.names), len(header.units)) or max(map(len, top))
    if width % 2 and width > 1 and header.names and not any(header.names[1::2]):
        width += 1  # the values of the last pair have no heading

    if len(first) == HEAD_ROWS:  # judged by its first lines, before any of it is loaded
        letters = path.stat().st_size // (2 if "16" in encoding else 1)
        limits.check_shape(name, letters * HEAD_ROWS // sum(map(len, first)), width)

    def body() -> Rows:
        return (
            (line, row) for line, row in split(lines()) if line > skip and row and not _is_remark(row, width)
        )

    marked = (cell.strip() for row in top for cell in row if "." in cell or "," in cell)
    marks = {settings.decimal} if settings.decimal else decimal_marks(islice(marked, 100))
    shown = next(iter(marks)) if len(marks) == 1 else None
    mark = shown or (None if marks or separator == ";" else ".")
    parse = partial(_parse, width=width, plain=_plain(header, top, mark), mark=mark, quoted=quoted)
    notes: list[str] = []
    columns = None
    if separator != " ":
        with suppress(pa.ArrowInvalid):
            columns = parse(_utf8(path, encoding), separator=separator, skip=skip)
    if columns is None:
        columns = parse(_squared(path, body(), width, notes), separator=",", skip=0)
    sheet = headed(name, header, columns, partial(_locate, body))
    sheet.mark, sheet.semicolons = shown, separator == ";"
    sheet.notes += notes
    if quoted:
        _check_quotes(sheet, separator)
    account.formats.append(f"{encoding.removesuffix('-sig')} text separated by {_SEPARATORS[separator]}")
    return sheet


def _is_remark(row: Row, width: int) -> bool:
    """Whether a line is a comment or a footer, such as `(525600 rows affected)`."""
    return len(row) == 1 < width and not row[0].lstrip('" ')[:1].isdecimal()


def _locate(body: Callable[[], Rows], row: int) -> str:
    end, cells = next(islice(body(), row, None), (0, ()))
    breaks = "".join(cells).rstrip().count("\n")
    return f"line {end - breaks}"


def _split(lines: Iterable[str], separator: str) -> Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _separator(lines: list[str]) -> str:
    """The separator that leaves the least text that is neither a number nor a time."""

    def leftover(separator: str) -> float:
        rows = [row[:200] for _, row in _split((line[:4000].strip(" \r\n") for line in lines), separator)]
        if 3 * sum(len(row) > 1 for row in rows) <= len(rows):
            return float("inf")
        # The later rows count for more, since the first may be a title.
        return sum(
            i * len(c.replace(" ", "")) for i, row in enumerate(rows, 1) for c in row if kind(c) in "ts"
        )

    # Spaces are in many a name, date and status, so they must do far better than the rest.
    return min(_SEPARATORS, key=lambda separator: leftover(separator) * (3 if separator == " " else 1))


def _plain(header: Header, top: list[Row], mark: str | None) -> list[int]:
    """The columns that begin as plain numbers, and are worth trying to read as such at once."""
    number = re.compile(rf" *(?:-?\d{{1,15}}(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?)? *")
    columns = zip(*(row for row in top if len(row) == len(top[0])), strict=True)
    named = {place for place, name in enumerate(header.names) if meaning(name)}
    plain = [i for i, cells in enumerate(columns) if i not in named and all(map(number.fullmatch, cells))]
    return plain if mark else []


def _utf8(path: Path, encoding: str) -> Callable[[], Any]:
    if encoding.startswith("utf-8"):
        return partial(pa.OSFile, str(path))
    recoded = pa.BufferOutputStream()
    with path.open(encoding=encoding, newline="") as file:
        while text := file.read(_BLOCK):
            recoded.write(text.encode())
    return partial(pa.BufferReader, recoded.getvalue())


def _parse(
    source: Callable[[], Any],
    separator: str,
    skip: int,
    width: int,
    plain: list[int],
    mark: str | None,
    quoted: bool,
) -> list[Any]:
    names = [str(place) for place in range(width)]

    def skip_remarks(row: Any) -> str:
        return "skip" if _is_remark([row.text] * row.actual_columns, width) else "error"

    # The quickest way first. A word among numbers, or an odd line, each give up a little speed.
    handler, block = None, max(_BLOCK, 4096 * width)
    while True:
        types = dict.fromkeys(names, pa.string()) | {str(place): pa.float64() for place in plain}
        reading = arrow.ReadOptions(
            column_names=names, skip_rows=skip, block_size=block, use_threads=not handler
        )
        parsing = arrow.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, invalid_row_handler=handler
        )
        converting = arrow.ConvertOptions(column_types=types, null_values=[""], decimal_point=mark or ".")
        try:
            with source() as stream:
                return list(arrow.read_csv(stream, reading, parsing, converting).columns)
        except pa.ArrowInvalid as error:
            if plain and "conversion error" in str(error):
                plain = []
            elif not handler and f"Expected {width} columns, got 1:" in str(error):
                handler = skip_remarks
            else:
                raise


def _squared(path: Path, rows: Rows, width: int, notes: list[str]) -> Callable[[], Any]:
    """The slow way, for rows of unequal length: write them out again, all alike."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="")
    writer = csv.writer(stream)
    short: list[int] = []
    recent: deque[Row] = deque(maxlen=30)
    filled = False
    for count, ((line, row), after) in enumerate(pairwise(chain(rows, [(0, ())])), 1):
        if len(row) > width and "".join(row[width:]).strip() and not row[0].startswith("#"):
            raise DataError(
                f"{path}, line {line}: expected {width} fields and found {len(row)}. "
                "Is there a separator inside a value, such as a decimal comma without quotes?"
            )
        if len(row) < width:
            limits.check_shape(str(path), count, width)
            if len(row) > 1 and not after[0] and filled and not short and not _ends_a_line(path):
                notes.append(f"The last line, {line}, was cut short, and was left out.")
                break
            if len(row) > 1 and "".join(row).strip():
                short.append(line)
                if len(short) <= 20 and _has_slid(row, recent):  # with more, it is the writer's habit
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
    return partial(pa.BufferReader, pa.py_buffer(stream.detach().getvalue()))


def _has_slid(short: Row, full: Iterable[Row]) -> bool:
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


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-2, io.SEEK_END)
        return file.read().strip(b"\0").endswith((b"\n", b"\r"))


def _check_quotes(sheet: Sheet, separator: str) -> None:
    """A quote that is never closed would swallow the lines after it."""
    fields = min(max(len(sheet.columns) - 2, 0), 2)
    swallowed = rf"[\r\n][^\r\n]*\d[^\r\n]*(?:[{separator}][^\r\n]*){{{fields + 1}}}"
    for column in sheet.columns:
        if (
            pa.types.is_string(column.cells.type)
            and (pc.max(pc.binary_length(column.cells)).as_py() or 0) > 20
        ):
            row = pc.index(pc.match_substring_regex(column.cells, swallowed), True).as_py()
            if row >= 0:
                raise sheet.error(row, f"a quote in {column.name!r} is not closed on the line that opens it.")
