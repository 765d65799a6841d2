"""Eighteen replay cases on public plant data. Sampling and delays are imposed here: no file records them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from softsense import read_table

_TURBINE = ("gt_2011.csv", "gt_2012.csv", "gt_2013.csv")
_AMBIENT_AND_LOAD = ("AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP")
_TENNESSEE = ("tep-d00_te.dat", "tep-d08_te.dat", "tep-d13_te.dat", "tep-d01_te.dat")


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
        """The inputs and the true target at every row, by row number. Gaps in the inputs are filled."""
        table = pd.concat([_read(folder / name) for name in self.files], ignore_index=True)
        inputs = table[list(self.inputs or table.select_dtypes("number").columns.drop(self.target))]
        return inputs.ffill().bfill(), table[self.target]


def _read(path: Path) -> pd.DataFrame:
    """A file's rows in order of time. Columns without headings are c0, c1 and so on."""
    if path.suffix == ".dat":
        return pd.read_csv(path, sep=r"\s+", header=None).add_prefix("c")
    if path.suffix == ".data":
        table = pd.read_csv(path, header=None, na_values="?").add_prefix("c")
        return table.sort_values("c0", key=lambda dates: pd.to_datetime(dates, format="D-%d/%m/%y"))
    return read_table(path)


def _named(prefix: str, numbers: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in numbers)


_DEBUTANIZER = ("Debutanizer_Data.txt",), _named("u", range(1, 8)), "y"
_SRU = ("SRU.csv",), _named("u", range(1, 6))
_BOILER = ("steamgen.dat",), _named("c", range(1, 5))
_SEWAGE = ("water-treatment.data",), _named("c", [1, 2, 3, 6, 7, 8, 9, 10, 12, 15, 16, 18, 22])

CASES = {
    "debutanizer-analyser": Case(*_DEBUTANIZER, 1, 8, 0.5, "6min"),
    "debutanizer-lab": Case(*_DEBUTANIZER, 10, 8, 0.5, "6min"),
    "sru-h2s": Case(*_SRU, "y1", 15, 10, 0.5, "1min"),
    "sru-so2": Case(*_SRU, "y2", 15, 10, 0.5, "1min"),
    "turbine-nox": Case(_TURBINE, _AMBIENT_AND_LOAD, "NOX", 23, 4, 0.5, "1h"),
    "turbine-co": Case(_TURBINE, _AMBIENT_AND_LOAD, "CO", 23, 4, 0.5, "1h"),
    "tower": Case(("distillation-tower.csv",), None, "VapourPressure", 1, 1, 0.6, "48h"),
    "flotation": Case(("flotation-hourly.csv",), None, "% Silica Concentrate", 4, 2, 0.5, "1h"),
    "cstr": Case(("cstr.dat",), ("c1",), "c2", 15, 5, 0.5, "6s"),
    "winding": Case(("winding.dat",), _named("c", range(5)), "c5", 5, 3, 0.5, "1s"),
    "steam-o2": Case(*_BOILER, "c6", 15, 5, 0.5, "3s"),
    "steam-pressure": Case(*_BOILER, "c5", 30, 10, 0.5, "3s"),
    "exchanger": Case(("exchanger.dat",), ("c1",), "c2", 10, 5, 0.5, "1s"),
    "ph": Case(("pHdata.dat",), ("c1", "c2"), "c3", 5, 3, 0.5, "10s"),
    "powerplant": Case(("powerplant.dat",), _named("c", range(1, 6)), "c7", 2, 2, 0.6, "20min"),
    "kamyr": Case(("kamyr-digester.csv",), None, "Y-Kappa", 1, 2, 0.6, "1h"),
    "wastewater": Case(*_SEWAGE, "c25", 1, 1, 0.6, "24h"),
    "tep": Case(_TENNESSEE, _named("c", [*range(22), *range(41, 52)]), "c28", 16, 6, 0.5, "3min"),
}
