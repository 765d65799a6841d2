"""Ten replay cases on public plant data. Sampling and delays are imposed here: no file records them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from softsense import read_table

_TURBINE = ("gt_2011.csv", "gt_2012.csv", "gt_2013.csv")
_AMBIENT_AND_LOAD = ("AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP")


@dataclass(frozen=True)
class Case:
    """A lab sample is taken every `every` rows from row 0, and reported `delay` rows later."""

    files: tuple[str, ...]
    inputs: tuple[str, ...] | None
    target: str
    every: int
    delay: int
    train: float
    period: str

    def load(self, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
        """The inputs and the true target at every row, by row number. The files' own dates are ignored."""
        table = read_table([folder / name for name in self.files]).reset_index(drop=True)
        return table[list(self.inputs or table.columns.drop(self.target))], table[self.target]


def _numbered(prefix: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{i}" for i in range(first, last + 1))


CASES = {
    "debutanizer-analyser": Case(("Debutanizer_Data.txt",), _numbered("u", 1, 7), "y", 1, 8, 0.5, "6min"),
    "debutanizer-lab": Case(("Debutanizer_Data.txt",), _numbered("u", 1, 7), "y", 10, 8, 0.5, "6min"),
    "sru-h2s": Case(("SRU.csv",), _numbered("u", 1, 5), "y1", 15, 10, 0.5, "1min"),
    "sru-so2": Case(("SRU.csv",), _numbered("u", 1, 5), "y2", 15, 10, 0.5, "1min"),
    "turbine-nox": Case(_TURBINE, _AMBIENT_AND_LOAD, "NOX", 23, 4, 0.5, "1h"),
    "turbine-co": Case(_TURBINE, _AMBIENT_AND_LOAD, "CO", 23, 4, 0.5, "1h"),
    "tower": Case(("distillation-tower.csv",), None, "VapourPressure", 1, 1, 0.6, "48h"),
    "flotation": Case(("flotation-hourly.csv",), None, "% Silica Concentrate", 4, 2, 0.5, "1h"),
    "cstr": Case(("cstr.dat",), ("c1",), "c2", 15, 5, 0.5, "6s"),
    "winding": Case(("winding.dat",), _numbered("c", 0, 4), "c5", 5, 3, 0.5, "1s"),
}
