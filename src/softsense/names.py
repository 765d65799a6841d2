"""Finding a tag by the name that a person typed."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from unicodedata import normalize

from softsense.errors import DataError


def fold(name: object) -> str:
    """A name without its letter case and stray spaces, for comparing."""
    return " ".join(str(name).split()).casefold()


def same_unit(one: str, other: str) -> bool:
    """Whether two spellings mean one unit, as "deg C" and "°C" do, or "m3/hr" and "m³/h"."""
    a, b = (
        re.sub(r"deg(rees?)?|^o(?=[cf]$)|(?<=h)r|(?!-\d)[^\w/%]", "", normalize("NFKC", unit).casefold())
        for unit in (one, other)
    )
    return a == b


def with_unit(name: str, unit: str | None) -> str:
    """A tag as a heading. Its name may have its unit in it already."""
    return f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]")) else name


def find_name(wanted: str, names: Iterable[str], where: str, taken: Iterable[str] = ()) -> str:
    """The one of `names` that `wanted` means, or an error that offers the nearest that is not `taken`."""
    folded = {}
    for name in names:
        if name == wanted:
            return name
        folded[fold(name)] = name
    if fold(wanted) in folded:
        return folded[fold(wanted)]
    if near := get_close_matches(fold(wanted), folded.keys() - map(fold, taken), n=3, cutoff=0.5):
        hint = f"Did you mean {' or '.join(repr(folded[key]) for key in near)}?"
    else:
        shown = [repr(name) for name in folded.values()]
        hint = f"It has {', '.join(shown[:12]) or 'none'}{', ...' * (len(shown) > 12)}."
    raise DataError(f"There is no column {wanted!r} in {where}. {hint}")
