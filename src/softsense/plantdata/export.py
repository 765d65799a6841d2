"""A table together with what was understood, assumed and dropped in reading it."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, eq=False)
class Export:
    """One or more files, read and joined."""

    table: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    layout: str = "wide"
    dropped: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["tag", "reason", "cells"]))
    notes: tuple[str, ...] = ()
    sentinels: dict[str, tuple[float, ...]] = field(default_factory=dict)
