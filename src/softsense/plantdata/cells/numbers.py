"""Cells to numbers, with a reason for each cell that gives none."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from softsense.plantdata.cells.text import as_text, factorize
from softsense.plantdata.vocabulary import TRUTH, key, means_no_value

_POINT = r"(?:\d+|[1-9]\d{0,2}(?:[, '’]\d{3})+)(?:\.\d*)?|\.\d+"
_COMMA = r"(?:\d+|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d*)?|,\d+"
_AMBIGUOUS = r"[1-9]\d{0,2}[.,]\d{3}"
_NUMBER = (
    rf"^(?P<limit>[<>≤≥]?)=? ?(?P<sign>[-+−(]?)(?P<digits>{_POINT}|{_COMMA})(?P<power>(?:[eE][-+]?\d+)?)"
    r"(?P<after>[-)]?)(?P<unit>(?: ?[%°]\S{0,6}| [^\d\s.,:-]\S{0,9})?)$"
)
NUMBER = re.compile(_NUMBER)


class AmbiguousNumberError(Exception):
    """Raised for a cell such as 1,234 when nothing shows which mark is the decimal mark."""

    def __init__(self, row: int) -> None:
        self.row = row


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with, but for a rare slip."""
    marks: Counter[str] = Counter()
    for cell in cells:
        if (found := NUMBER.match(cell)) and not re.fullmatch(_AMBIGUOUS, found["digits"]):
            point, comma = (re.fullmatch(form, found["digits"]) for form in (_POINT, _COMMA))
            if not (point and comma):
                marks["." if point else ","] += 1
    return {mark for mark, count in marks.items() if 10 * count >= marks.total()}


@dataclass
class ParsedNumbers:
    """A column read as numbers. `texts[codes[i]]` is what row `odd[i]` holds in place of a plain number."""

    numbers: NDArray[np.float64]
    odd: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    codes: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    texts: list[str] = field(default_factory=list)
    unit: str = ""

    def reasons(self) -> Counter[str]:
        """How often each text stands in place of a number. An empty cell is ""."""
        return Counter(dict(zip(self.texts, np.bincount(self.codes, minlength=len(self.texts)), strict=True)))

    def holds_states(self) -> bool:
        """Whether this is a text tag, rather than numbers with some status text among them."""
        if not (states := [n for text, n in self.reasons().items() if n and not _is_reading(text)]):
            return False
        numbers = self.numbers[~np.isnan(self.numbers)]
        return bool(sum(states) > len(numbers) and len(states) >= len(np.unique(numbers)))

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """The rows that hold, in place of a number, a text that passes the test."""
        rows = np.zeros(len(self.numbers), bool)
        rows[self.odd] = np.array([bool(test(text)) for text in self.texts], bool)[self.codes]
        return rows

    def empty(self) -> NDArray[np.bool_]:
        return self.where(lambda text: not text)

    def take(self, rows: NDArray[np.intp]) -> "ParsedNumbers":
        """The cells of some rows, given in rising order."""
        places = np.minimum(np.searchsorted(self.odd, rows), len(self.odd) - 1)
        hit = np.flatnonzero(self.odd[places] == rows) if len(self.odd) else places[:0]
        used, codes = np.unique(self.codes[places[hit]], return_inverse=True)
        return ParsedNumbers(self.numbers[rows], hit, codes, [self.texts[code] for code in used], self.unit)


def _is_reading(text: str) -> bool:
    found = NUMBER.match(text)
    return means_no_value(text) or bool(found and (found["limit"] or not found["unit"]))


def read_numbers(column: Any, mark: str | None) -> ParsedNumbers:
    """Read every cell that is a number. `mark` settles those that could be read two ways, like 1,234."""
    if not pa.types.is_string(column.type):
        numbers = np.require(column.cast(pa.float64(), safe=False).to_numpy(), requirements="W")
        odd = np.flatnonzero(~np.isfinite(numbers))
        codes = np.isinf(numbers[odd]).astype(np.intp)
        numbers[odd] = np.nan
        return ParsedNumbers(numbers, odd, codes, ["", "infinite"])
    text = as_text(column)
    numbers = _plain_numbers(text, mark)
    odd = np.flatnonzero(~np.isfinite(numbers))
    coded = text.take(odd).dictionary_encode()
    codes = coded.indices.to_numpy()
    try:
        values, ordinary, unit = _spelled_numbers(coded.dictionary, mark)
    except AmbiguousNumberError as ambiguous:
        raise AmbiguousNumberError(odd[np.argmax(codes == ambiguous.row)]) from None
    numbers[odd] = values[codes]
    keep = ~ordinary[codes]
    codes, texts = factorize(coded.dictionary.take(codes[keep]))
    truths = np.array([TRUTH.get(key(text), np.nan) for text in texts])[codes]
    odd, known = odd[keep], ~np.isnan(truths)
    numbers[odd[known]] = truths[known]
    return ParsedNumbers(numbers, odd[~known], codes[~known], texts, unit)


def _plain_numbers(text: Any, mark: str | None) -> NDArray[np.float64]:
    """The quick way, for cells made only of digits, signs and the decimal mark. Others are left as NaN."""
    _, bounds, data = text.buffers()
    offsets = np.frombuffer(bounds, np.int32)[text.offset : text.offset + len(text) + 1]
    allowed = {byte: byte for byte in b"0123456789+-eE"} | ({ord(mark): ord(".")} if mark else {})
    spelled = (data.to_pybytes() if data else b"").translate(bytes(allowed.get(b, 0) for b in range(256)))
    if offsets[0] == offsets[-1]:
        return np.full(len(text), np.nan)
    letters = np.frombuffer(spelled, np.uint8)
    plain = (np.diff(offsets) > 0) & (letters[offsets[1:] - 1] - np.uint8(ord("0")) < 10)
    foreign = offsets[0] + np.flatnonzero(letters[offsets[0] : offsets[-1]] == 0)
    plain[np.searchsorted(offsets, foreign.astype(np.int32), "right") - 1] = False
    buffers = [np.packbits(plain, bitorder="little"), offsets, spelled]
    cells = pa.Array.from_buffers(pa.string(), len(text), [pa.py_buffer(buffer) for buffer in buffers])
    try:
        return np.array(cells.cast(pa.float64()), np.float64)
    except pa.ArrowInvalid:
        return np.full(len(text), np.nan)


def _spelled_numbers(texts: Any, mark: str | None) -> tuple[NDArray[np.float64], NDArray[np.bool_], str]:
    """Numbers with thousands marks, limits or units; which of them need no remark; and their unit."""
    texts = pc.utf8_trim(pc.utf8_normalize(texts, "NFKC"), ' \t\r\n\0"')
    found = pc.extract_regex(texts, _NUMBER)
    limit, sign, digits, power, after, unit = (pc.fill_null(part, "") for part in found.flatten())

    def fits(cells: Any, form: str) -> NDArray[np.bool_]:
        return np.asarray(pc.match_substring_regex(cells, f"^(?:{form})$"))

    comma = fits(digits, _COMMA) if mark == "," else ~fits(digits, _POINT)
    if mark is None and (doubtful := fits(digits, _AMBIGUOUS)).any():
        raise AmbiguousNumberError(int(doubtful.argmax()))
    pointless = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    bare = pc.replace_substring_regex(pc.if_else(comma, pointless, digits), "[, '’]", "")
    spelled = pc.if_else(found.is_valid(), pc.binary_join_element_wise(bare, power, ""), "nan")
    values = np.array(spelled.cast(pa.float64()))
    values[fits(sign, "[-−(]") | fits(after, "-")] *= -1
    values[fits(limit, "[<≤]") & (values > 0)] /= 2
    values[np.isinf(values) | (fits(sign, r"\(") != fits(after, r"\)"))] = np.nan
    if mark:  # a slip of the other mark is plain enough, but 9,887,715 among decimal commas is damage
        values[(comma != (mark == ",")) & fits(digits, ".*[.,].*[.,].*")] = np.nan
    # One unit throughout is decoration. With two, the numbers cannot be compared.
    units = pc.unique(pc.utf8_trim_whitespace(unit.filter(pc.not_equal(unit, "")))).to_pylist()
    if len(units) > 1:
        values[~fits(unit, "")] = np.nan
    return values, ~np.isnan(values) & fits(limit, ""), units[0] if len(units) == 1 else ""
