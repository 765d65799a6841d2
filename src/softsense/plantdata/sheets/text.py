"""Text files to sheets: the first lines show the separator, the header and the decimal mark."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.numbers import decimal_marks
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.bulk import (
    CHUNK_BYTES,
    ends_mid_number,
    equalise_rows,
    is_remark,
    parse_columns,
)
from softsense.plantdata.sheets.header import HEAD_ROWS, Header, TextRow, find_header, sheet_from
from softsense.plantdata.sheets.sheet import Sheet, no_rows
from softsense.plantdata.sheets.splitting import SEPARATORS, NumberedRows, find_split
from softsense.plantdata.vocabulary import meaning
from softsense.settings.reading import ReadSettings

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030"]


def read_text(path: Path, settings: ReadSettings, log: ReadLog) -> Sheet:
    with path.open("rb") as file:  # lines of plain ASCII fit every encoding, and only weaken the evidence
        not_ascii = [
            line for line in io.BytesIO(file.read(CHUNK_BYTES)) if not line.isascii() or 0 in line[:2]
        ]
    excerpt = b"".join(not_ascii)[:400]
    encoding = settings.encoding or chardet.detect(excerpt, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError(
            f"{path} is not text, an Excel workbook or a Parquet file. If it is text, give `encoding`."
        )
    try:
        return _read(path, codecs.lookup(encoding).name.removesuffix("-sig"), settings, log)
    except UnicodeError:
        raise DataError(
            f'{path} is not all {encoding} text. Name its encoding, such as `encoding = "cp1252"`.'
        ) from None
    except csv.Error as error:
        raise DataError(f"{path} is not a table, or has a quote that is never closed ({error}).") from None


def _read(path: Path, encoding: str, settings: ReadSettings, log: ReadLog) -> Sheet:
    def lines() -> Iterator[str]:
        with path.open(encoding=encoding, newline="") as file:
            for line in iter(partial(file.readline, CHUNK_BYTES), ""):
                limits.check(str(path), "characters in a line", len(line), CHUNK_BYTES - 1, "Is it a table?")
                yield line.removeprefix("\ufeff")

    name = str(path)
    first = list(islice(lines(), HEAD_ROWS))
    separator, split = find_split(name, first, lines)
    head = list(split(first))
    limits.check_shape(name, 1, max((len(row) for _, row in head), default=0))
    header = find_header([row for _, row in head])
    if header.start == len(head):
        raise no_rows(name)
    skip = head[header.start - 1][0] if header.start else 0
    top = [row for _, row in head[header.start :][:30] if row]
    width = max(len(header.names), len(header.units)) or max(map(len, top))
    if width % 2 and width > 1 and header.names and not any(header.names[1::2]):
        width += 1  # the values of the last pair have no heading

    if len(first) == HEAD_ROWS:  # judged by its first lines, before any of it is loaded
        letters = path.stat().st_size // (2 if "16" in encoding else 1)
        limits.check_shape(name, letters * HEAD_ROWS // sum(map(len, first)), width)

    def body() -> NumberedRows:
        return (
            (line, row) for line, row in split(lines()) if line > skip and row and not is_remark(row, width)
        )

    marked = (cell.strip() for row in top for cell in row if "." in cell or "," in cell)
    marks = {settings.decimal} if settings.decimal else decimal_marks(islice(marked, 100))
    shown = next(iter(marks)) if len(marks) == 1 else None
    mark = shown or (None if marks or separator == ";" else ".")
    quoted = _has_quotes(path)
    parse = partial(parse_columns, width=width, plain=_plain(header, top, mark), mark=mark, quoted=quoted)
    notes: list[str] = []
    columns = None
    if separator != " ":
        with suppress(pa.ArrowInvalid):
            columns = parse(str(path), encoding=encoding, separator=separator, skip=skip)
    if columns is None:
        columns = parse(equalise_rows(path, body(), width, notes))
    if ends_mid_number(path, encoding, split, width):
        columns = [column[:-1] for column in columns]
        notes.append("The last line was cut short in its last number, and was left out.")
    sheet = sheet_from(name, header, columns, partial(_locate, body))
    sheet.mark, sheet.semicolons = shown, separator == ";"
    sheet.notes += notes
    if quoted:
        _check_quotes(sheet, separator)
    log.formats.append(f"{encoding} text separated by {SEPARATORS[separator]}")
    return sheet


def _locate(body: Callable[[], NumberedRows], row: int) -> str:
    end, cells = next(islice(body(), row, None), (0, ()))
    breaks = "".join(cells).rstrip().count("\n")
    return f"line {end - breaks}"


def _plain(header: Header, top: list[TextRow], mark: str | None) -> list[int]:
    """The columns that begin as plain numbers, and are worth trying to read as such at once."""
    number = re.compile(rf" *(?:-?\d{{1,15}}(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?)? *")
    columns = zip(*(row for row in top if len(row) == len(top[0])), strict=True)
    named = {place for place, name in enumerate(header.names) if meaning(name)}
    plain = [i for i, cells in enumerate(columns) if i not in named and all(map(number.fullmatch, cells))]
    return plain if mark else []


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in chunk for chunk in iter(partial(file.read, CHUNK_BYTES), b""))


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
