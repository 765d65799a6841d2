"""Tables to CSV files that are safe to open in a spreadsheet."""

from os import PathLike
from pathlib import Path

import pandas as pd



def write_csv(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write the index and the columns of `table`, whole or not at all."""
    from softsense.atomic import replacing

    with replacing(Path(path)) as temporary:
        table.to_csv(temporary, encoding="utf-8")
