"""Quality codes: which columns hold them, and which values they rule out."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from softsense.names import fold
from softsense.plantdata import vocabulary
from softsense.plantdata.cells.numbers import read_numbers
from softsense.plantdata.cells.text import factorize
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.sheet import Sheet, SheetColumn
from softsense.plantdata.vocabulary import GOOD, NOT_GOOD, key, means_no_value, split_heading
from softsense.settings.reading import ReadSettings


def quality_columns(columns: list[SheetColumn]) -> dict[SheetColumn, SheetColumn]:
    """The tags that have a column of quality codes, each with that column."""
    by_name = {
        fold(split_heading(c.heading)[0]): c for c in columns if split_heading(c.heading)[1] != "quality"
    }
    found = {}
    unnamed = []
    for quality in (column for column in columns if split_heading(column.heading)[1] == "quality"):
        stem = fold(split_heading(quality.heading)[0])
        if stem and stem in by_name and is_quality(quality, any_codes="quality" in key(quality.heading)):
            found[by_name[stem]] = quality
        elif not stem and is_quality(quality):
            unnamed.append(quality)
    # One such column speaks for its whole row, and several each for the tags before them.
    for tag in by_name.values():
        if qualities := [
            quality for quality in unnamed if quality.position > tag.position or len(unnamed) == 1
        ]:
            found.setdefault(tag, qualities[0])
    return found


def is_quality(column: SheetColumn, any_codes: bool = False) -> bool:
    """Whether a column holds quality words or OPC's codes; or with `any_codes`, a few whole numbers."""
    if len(texts := [text.casefold() for text in factorize(column.cells)[1] if text]) > 20:
        return False
    coded = all(text.isdecimal() for text in texts) and ("192" in texts or any_codes)
    return coded or any(text.startswith("good") for text in texts) or texts == ["bad"]


def bad_quality(
    sheet: Sheet,
    column: SheetColumn,
    headings: Sequence[str],
    filled: NDArray[np.bool_],
    settings: ReadSettings,
) -> NDArray[np.object_]:
    """For each row, why its value must not be used, or "". Only the `filled` rows matter."""
    codes, texts = factorize(column.cells)
    met = [texts[code] for code in np.unique(codes[filled]) if texts[code]]
    parsed = read_numbers(pa.array(met, pa.string()), ".").numbers
    numbers = {text: int(n) for text, n in zip(met, parsed, strict=True) if n % 1 == 0 and not text.isalpha()}
    if settings.good_quality:
        named = {key(str(code)) for code in settings.good_quality}
        good = {text for text in met if key(str(numbers.get(text, text))) in named}
    elif numbers and (known := _good_codes(column.heading, headings, set(numbers.values()))):
        good = {text for text in met if numbers.get(text) in known or GOOD.fullmatch(key(text))}
    elif not numbers and any(
        GOOD.fullmatch(key(t)) or NOT_GOOD.fullmatch(key(t)) or means_no_value(t) for t in met
    ):
        good = {text for text in met if GOOD.fullmatch(key(text))}
    elif len(met) > 1:
        raise sheet.error(
            int(np.argmax(codes == texts.index(met[1]))),
            f"{column.name!r} holds the codes {', '.join(text[:20] for text in met[:6])}, and historians "
            "differ on which mean good. Name the good ones with `good_quality`.",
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


def without(tag: str, values: NDArray[Any], reasons: NDArray[np.object_], log: ReadLog) -> NDArray[Any]:
    """The values, but for those that have a reason against them."""
    lost = reasons.astype(bool) & ~pd.isna(values)
    for reason, count in Counter(reasons[lost]).items():
        log.drop(tag, reason, count)
    return np.where(lost, np.nan, values) if lost.any() else values
