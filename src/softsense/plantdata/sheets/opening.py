"""Opening a file of any kind as sheets."""

from pathlib import Path

import pyarrow as pa

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.export import ReadLog
from softsense.plantdata.sheets.frames import read_parquet
from softsense.plantdata.sheets.sheet import Sheet
from softsense.plantdata.sheets.text import read_text
from softsense.plantdata.sheets.workbook import read_workbook
from softsense.settings.reading import ReadSettings


def open_file(path: Path, wanted: str | None, settings: ReadSettings, log: ReadLog) -> list[Sheet]:
    """The sheets of a file. Its first bytes tell its kind, since many an `.xls` is really text."""
    try:
        if path.is_dir():
            raise DataError(f"{path} is a folder. Name the files in it.")
        limits.check(str(path), "bytes", path.stat().st_size, limits.FILE_BYTES)
        with path.open("rb") as file:
            start = file.read(4)
        if not start:
            raise DataError(f"{path} is empty. Export it again.")
        if start == b"PAR1":
            log.formats.append("Parquet")
            return [read_parquet(path)]
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            log.formats.append("workbook")
            return read_workbook(path, wanted, log)
        return [read_text(path, settings, log)]
    except FileNotFoundError:
        raise DataError(f"There is no file {path}.") from None
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
