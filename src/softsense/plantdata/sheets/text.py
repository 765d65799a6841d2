"""Text files to sheets: the first lines show the separator, the header and the decimal mark."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.numbers import decimal_marks
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets import bulk
from softsense.plantdata.sheets.bulk import CHUNK_BYTES
from softsense.plantdata.sheets.header import HEAD_ROWS, Header, TextRow, find_header, sheet_from
from softsense.plantdata.sheets.sheet import Sheet, kind, no_rows
from softsense.plantdata.sheets.splitting import SEPARATORS, NumberedRows, find_split
from softsense.plantdata.vocabulary import is_timing, meaning

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251", "gb18030"]


def read_text(path: Path, log: ReadLog) -> Sheet:
    with path.open("rb") as file:  # lines of plain ASCII fit every encoding, and only weaken the evidence
        lines = io.BytesIO(file.read(CHUNK_BYTES))
    excerpt = b"".join(line for line in lines if not line.isascii() or 0 in line[:2])[:400]
    encoding = log.use("encoding") or chardet.detect(excerpt, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError(f"{path} is not text, a workbook or a Parquet file. If it is text, give `encoding`.")
    try:
        return _read(path, codecs.lookup(encoding).name.removesuffix("-sig"), log)
    except UnicodeError:
        raise DataError(f'{path} is not all {encoding}. Give, for example, `encoding = "cp1252"`.') from None
    except csv.Error as error:
        raise DataError(f"{path} is not a table, or has a quote that is never closed ({error}).") from None


def _read(path: Path, encoding: str, log: ReadLog) -> Sheet:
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
    header = find_header([row for _, row in head], given := log.use("header_rows"))
    if header.start >= len(head):
        raise no_rows(name)
    skip = head[header.start - 1][0] if header.start else 0
    top = [row for _, row in head[header.start :][:30] if row]
    notes: list[str] = []
    if _lacks_first_name(header.names, top, separator, bool(given) or first[0].startswith('"')):
        shifted = (["", *row] for row in (header.names, header.units, header.descriptions))
        header.names, header.units, header.descriptions = shifted
        notes.append("The header is one name short, so the first column was taken to have none.")
    width = max(len(header.names), len(header.units)) or max(map(len, top))
    if width % 2 and width > 1 and header.names and not any(header.names[1::2]):
        width += 1  # the values of the last pair have no heading

    if len(first) == HEAD_ROWS:  # judged by its first lines, before any of it is loaded
        letters = path.stat().st_size // (2 if "16" in encoding else 1)
        limits.check_shape(name, letters * HEAD_ROWS // sum(map(len, first)), width)

    def body() -> NumberedRows:
        return ((n, row) for n, row in split(lines()) if n > skip and row and not bulk.is_remark(row, width))

    marked = (cell.strip() for row in top for cell in row if "." in cell or "," in cell)
    marks = decimal_marks(islice(marked, 100))
    # The mark with which plain numbers can be read at once, if there is no doubt about it.
    likely = {*marks, *(log.settings.decimal or "")} or {".", "," if separator == ";" else "."}
    mark = min(likely) if len(likely) == 1 else None
    with path.open("rb") as file:
        quoted = any(b'"' in chunk for chunk in iter(partial(file.read, CHUNK_BYTES), b""))
    types = _column_types(header, top, width, mark)
    converting = ConvertOptions(column_types=types, null_values=[""], decimal_point=mark or ".")
    reading = partial(ReadOptions, column_names=list(types), block_size=max(CHUNK_BYTES, 4096 * width))
    rows, columns = body(), None
    if bulk.is_cut_off(path, encoding, split, width):
        rows = (row for row, _ in pairwise(rows))
        notes.append("The last line was cut short, and was left out.")
    elif separator != " ":
        parsing = ParseOptions(delimiter=separator, newlines_in_values=quoted)
        with suppress(pa.ArrowInvalid):
            columns = bulk.parse_columns(
                name, reading(skip_rows=skip, encoding=encoding), parsing, converting
            )
    if columns is None:
        even = bulk.equalise_rows(path, rows, width, notes)
        columns = bulk.parse_columns(even, reading(), ParseOptions(newlines_in_values=quoted), converting)
    sheet = sheet_from(name, header, columns, partial(_locate, body), log)
    sheet.marks, sheet.separator = marks, separator
    sheet.notes += notes
    if quoted:
        _check_quotes(sheet)
    log.formats.append(f"{encoding} text separated by {SEPARATORS[separator]}")
    return sheet


def _lacks_first_name(names: TextRow, top: list[TextRow], separator: str, sure: bool) -> bool:
    """Whether the header leaves out the name of the first column, as R writes it. R also uses quotes."""
    rows, last = [row for row in top if len(row) > 1], sum(map(bool, names))
    if not last or not all(names[:last]) or set(map(len, rows)) != {len(names) + 1}:
        return False
    # The extra field could also be a remark at the end of each row, or come from a decimal comma.
    heads_times = is_timing(names[0]) and kind(rows[0][0]) == "d"
    remarks = separator != " " and any(kind(row[last]) == "t" for row in rows)
    split_numbers = separator == "," and not any("." in cell for row in rows for cell in row[1:])
    doubtful = heads_times or (not sure and (remarks or split_numbers))
    return not doubtful and any(row[last].strip() for row in rows)


def _locate(body: Callable[[], NumberedRows], row: int) -> str:
    end, cells = next(islice(body(), row, None), (0, ()))
    breaks = "".join(cells).rstrip().count("\n")
    return f"line {end - breaks}"


def _column_types(header: Header, top: list[TextRow], width: int, mark: str | None) -> dict[str, object]:
    """Arrow's type for each column: a number if it begins with plain ones, or else text."""
    number = re.compile(rf" *(?:-?\d{{1,15}}(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?)? *")
    columns = zip(*(row for row in top if len(row) == len(top[0])), strict=True)
    plain = {i for i, cells in enumerate(columns) if mark and all(map(number.fullmatch, cells))}
    plain -= {i for i, name in enumerate(header.names) if meaning(name)}
    return {str(i): pa.float64() if i in plain else pa.string() for i in range(width)}


def _check_quotes(sheet: Sheet) -> None:
    """A quote that is never closed would swallow the lines after it."""
    fields = min(max(len(sheet.columns) - 2, 0), 2)
    swallowed = rf"[\r\n][^\r\n]*\d[^\r\n]*(?:[{sheet.separator}][^\r\n]*){{{fields + 1}}}"
    for column in sheet.columns:
        if column.is_text and (pc.max(pc.binary_length(column.cells)).as_py() or 0) > 20:
            row = pc.index(pc.match_substring_regex(column.cells, swallowed), True).as_py()
            if row >= 0:
                raise sheet.error(row, f"a quote in {column.name!r} is not closed on the line that opens it.")
