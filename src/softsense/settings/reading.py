"""How to read exports: the few things that a file cannot always say for itself."""

import codecs
import re
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from softsense.settings.base import Duration, Section


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding. Write it like 'utf-8', 'cp1252' or 'gbk'") from None


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. Write it like 'Europe/Berlin' or 'UTC'") from None


def _time_of_day(value: object) -> str:
    if not (found := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", str(value).strip())):
        raise ValueError(f"{value!r} is not a time of day. Write it like '06:00'")
    return f"{int(found[1]):02}:{found[2]}"


def _codes(value: object) -> object:
    return str(value).split(",") if isinstance(value, str | int) else value


def _time_format(text: str) -> str:
    codes = re.findall("%(.?)", text.replace("%%", ""))
    has_day = bool({"d", "j", "m", "b", "B"} & set(codes))
    if not set(codes) <= set("YymbBdjHIpMSfzZaA") or len(set(codes)) < len(codes):
        raise ValueError(f"{text!r} has a code that is unknown or repeated. Write it like '%d/%m/%Y %H:%M'")
    if not {"Y", "y"} & set(codes) and (has_day or not {"H", "I"} & set(codes)):
        raise ValueError(f"{text!r} has no year, and is no time of day. Write it like '%d/%m/%Y %H:%M'")
    return text


Zone = Annotated[str, AfterValidator(_zone)]
RowNumbers = Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_codes)]

# Why a setting had no effect, if it had none. `sentinels` guards against values that may never come.
_IF_UNUSED = {
    "encoding": "It is for text files.",
    "decimal": "It is for numbers that are written as text, and that do not show the other mark.",
    "dayfirst": "It is for dates such as 05/03/2024, in a file whose other dates allow that order.",
    "timezone": "No times were found that it could apply to.",
    "lab_timezone": "It is for a lab file that has times.",
    "sample_time": "It is for lab samples that have a date and no time of day.",
    "time_column": "That column holds no times that can be read, unless `time_format` describes them.",
    "time_format": "No column is written in that format.",
    "sheet": "It is for a workbook of process history.",
    "lab_sheet": "It is for a workbook of lab results.",
    "header_rows": "It is for a text file or workbook of process history.",
    "lab_header_rows": "It is for a text file or workbook of lab results.",
    "sample_point": "It is for a lab file with a column of sample points.",
    "good_quality": "No column of quality codes was found. Head one after its tag, such as 'TI101 Quality'.",
    "grid": "It is for process history that has times.",
}


class ReadSettings(Section):
    """Settings for reading process and lab files. Most files need none."""

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    """The text encoding, such as `cp1252`. Detected when not given."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where every number could be read both ways, like 1,234."""
    dayfirst: bool | None = None
    """Whether 05/03/2024 is 5 March (true) or 3 May (false). Needed only where the file cannot show it."""
    timezone: Zone | None = None
    """The zone of process times that name none, such as `Europe/Berlin`. Results are given in this zone."""
    lab_timezone: Zone | None = None
    """The zone of lab times that name none. By default the same as `timezone`."""
    sample_time: Annotated[str, BeforeValidator(_time_of_day)] | None = None
    """The time of day, such as `06:00`, of lab samples that have only a date."""
    time_column: str | None = None
    """The column that holds the times, where a file has several or an unusual one."""
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    """How times are written, such as `%H:%M %d/%m/%Y`. Needed only where they are not recognised."""
    header_rows: RowNumbers = ()
    """The rows that hold the names in a process file, counted from 1, such as `[3, 4]`. 0 means none."""
    lab_header_rows: RowNumbers = ()
    """The same for a lab file."""
    sheet: str | None = None
    """The sheet to read from a process workbook. By default all that hold a table are joined."""
    lab_sheet: str | None = None
    """The sheet to read from a lab workbook."""
    sample_point: str | None = None
    """The sample point to keep, where a lab file covers several."""
    sentinels: tuple[float, ...] = ()
    """Numbers that always mean "no value", besides the obvious ones that are caught anyway."""
    good_quality: Annotated[tuple[int | str, ...], BeforeValidator(_codes)] = ()
    """The quality codes that mean good. Needed only where the layout does not say whose codes they are."""
    grid: Duration | None = None
    """The step of the grid for tags stored on change. By default it follows the fastest tag."""

    def reasons_if_unused(self) -> dict[str, str]:
        """The settings that were given, each with what to say if it applies to nothing in the files."""
        return {name: reason for name, reason in _IF_UNUSED.items() if getattr(self, name) not in (None, ())}
