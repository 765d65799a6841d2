"""A sheet's columns as values, with quality codes applied and every lost cell counted."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from softsense.plantdata import vocabulary
from softsense.plantdata.cells import (
    NUMBER,
    Cells,
    TwoWays,
    as_text,
    decimal_marks,
    labels,
    read_numbers,
    read_states,
    sample,
)
from softsense.plantdata.export import Account
from softsense.plantdata.sheet import Column, Sheet
from softsense.plantdata.vocabulary import GOOD, NOT_GOOD, is_status, key
from softsense.settings.reading import ReadSettings

_REASONS = 12  # for one tag; the rest are counted together


def read_columns(
    sheet: Sheet, columns: Sequence[Column], settings: ReadSettings, account: Account
) -> list[Cells]:
    """Read columns as numbers. A number like 1,234 follows its column's decimal mark, or else its sheet's."""
    shown = [decimal_marks(sample(c.cells)) if pa.types.is_string(c.cells.type) else set() for c in columns]
    anywhere = set().union(*shown)

    def read(column: Column, own: set[str]) -> Cells:
        marks = own or anywhere or set(sheet.mark or "")
        mark: str | None = settings.decimal or (min(marks) if len(marks) == 1 else None)
        if not (settings.decimal or anywhere or sheet.mark) and not sheet.semicolons:
            mark = None if _has_commas(column) else "."
        try:
            cells = read_numbers(column.cells, mark)
        except TwoWays as doubt:
            text = as_text(column.cells)[doubt.row].as_py().strip()
            raise sheet.error(
                doubt.row,
                f"{text!r} in {column.name!r} could have a decimal mark or a thousands separator. "
                "Pass --decimal . or --decimal , to name the decimal mark.",
            ) from None
        if not cells.holds_states() and column.meaning not in ("value", "result"):
            column.cells = None  # a large file's text need not outlive its numbers
            pa.default_memory_pool().release_unused()
        return cells

    if "," in (settings.decimal, sheet.mark, *anywhere):
        account.formats.append("decimal commas")
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        return list(pool.map(read, columns, shown))


def _has_commas(column: Column) -> bool:
    return pa.types.is_string(column.cells.type) and any("," in cell for cell in sample(column.cells))


def tag_values(
    tag: str, cells: Cells, column: Column, rows: NDArray[np.intp], account: Account
) -> NDArray[Any]:
    """One tag's numbers or states in some rows, given in rising order."""
    if len(rows) < len(cells.numbers):
        cells = cells.take(rows)
    values: NDArray[Any]
    if column.cells is not None and cells.holds_states():
        values, lost = read_states(column.cells.take(rows))
    else:
        values, lost = cells.numbers, cells.reasons()
        _note_limits(tag, lost, account)
    for rank, (text, count) in enumerate(lost.most_common()):
        account.drop(tag, (text[:60] or "empty") if rank < _REASONS else "other text", count)
        if key(text) == vocabulary.CUT_SHORT:
            account.notes.append(cut_short(tag))
    return values


def cut_short(tag: str) -> str:
    return f"The export of {tag} was cut short ('Resize to show all values'). Export it again for the rest."


def _note_limits(tag: str, reasons: Counter[str], account: Account) -> None:
    """Take results such as <0.01, which were used, out of the reasons for dropping a cell."""
    for signs, use in (
        ("<≤", "below a limit were taken as half of it"),
        (">≥", "above a limit were taken as it"),
    ):
        if texts := [text for text in reasons if text.startswith(tuple(signs)) and NUMBER.match(text)]:
            count = sum(reasons.pop(text) for text in texts)
            account.notes += [f"{tag}: {count:,} result(s) {use}, such as {texts[0]!r}."] * bool(count)


def is_quality(column: Column, any_codes: bool = False) -> bool:
    """Whether a column holds quality words or OPC's codes; or with `any_codes`, a few whole numbers."""
    if len(texts := [text.casefold() for text in labels(column.cells)[1] if text]) > 20:
        return False
    coded = all(text.isdecimal() for text in texts) and ("192" in texts or any_codes)
    return coded or any(text.startswith("good") for text in texts) or texts == ["bad"]


def bad_quality(
    sheet: Sheet, column: Column, headings: Sequence[str], filled: NDArray[np.bool_], settings: ReadSettings
) -> NDArray[np.object_]:
    """For each row, why its value must not be used, or "". Only the `filled` rows matter."""
    codes, texts = labels(column.cells)
    met = [texts[code] for code in np.unique(codes[filled]) if texts[code]]
    parsed = read_numbers(pa.array(met, pa.string()), ".").numbers
    numbers = {text: int(n) for text, n in zip(met, parsed, strict=True) if n % 1 == 0 and not text.isalpha()}
    if settings.good_quality:
        named = {key(str(code)) for code in settings.good_quality}
        good = {text for text in met if key(str(numbers.get(text, text))) in named}
    elif numbers and (known := _good_codes(column.heading, headings, set(numbers.values()))):
        good = {text for text in met if numbers.get(text) in known or GOOD.fullmatch(key(text))}
    elif not numbers and any(
        GOOD.fullmatch(key(t)) or NOT_GOOD.fullmatch(key(t)) or is_status(t) for t in met
    ):
        good = {text for text in met if GOOD.fullmatch(key(text))}
    elif len(met) > 1:
        raise sheet.error(
            int(np.argmax(codes == texts.index(met[1]))),
            f"{column.name!r} holds the codes {', '.join(text[:20] for text in met[:6])}, and historians "
            "differ on which mean good. Name the good ones with --good-quality.",
        )
    else:
        good = set(met)
    return np.array([f"quality {text[:40]}" if text and text not in good else "" for text in texts], object)[
        codes
    ]


def _good_codes(heading: str, headings: Sequence[str], met: set[int]) -> Sequence[int]:
    if 192 in met:  # no other system uses this code
        return vocabulary.OPC_GOOD
    for own, beside, codes in vocabulary.GOOD_CODES:
        if re.fullmatch(own, key(heading)) and (
            not beside or any(re.fullmatch(beside, key(h)) for h in headings)
        ):
            return codes
    aveva = {"tagname", "datetime", "quality"} <= set(map(key, headings)) and met <= {0, 1, 16, 133}
    return (0,) if aveva else ()


def without(tag: str, values: NDArray[Any], reasons: NDArray[np.object_], account: Account) -> NDArray[Any]:
    """The values, but for those that have a reason against them."""
    lost = reasons.astype(bool) & ~pd.isna(values)
    for reason, count in Counter(reasons[lost]).items():
        account.drop(tag, reason, count)
    return np.where(lost, np.nan, values) if lost.any() else values
