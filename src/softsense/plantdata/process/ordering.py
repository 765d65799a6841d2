"""Putting rows in order: newest first, an hour that repeats, and rows that share a stamp."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.plantdata.cells.stamps import DAY, SECOND, Ticks
from softsense.plantdata.export import Account
from softsense.plantdata.layouts.values import Block
from softsense.plantdata.process.grid import SLOW
from softsense.plantdata.times.zones import oldest_first, place, second_pass


@dataclass(eq=False)
class Piece:
    """A block with its times."""

    where: str
    ticks: Ticks
    zone: tzinfo | None
    block: Block
    on_change: bool
    cut_short: bool
    """Whether the export ended early, so that later on its tags are unknown and not unchanged."""

    def __post_init__(self) -> None:
        self.names = set(self.block.values)

    def take(self, rows: NDArray[np.intp]) -> None:
        if len(rows) < len(self.ticks) or (np.diff(rows) < 0).any():
            self.ticks = self.ticks[rows]
            self.block.values = {tag: values[rows] for tag, values in self.block.values.items()}
            self.block.empty = {tag: empty[rows] for tag, empty in self.block.empty.items()}


def put_in_order(pieces: list[Piece], zone: str | None, account: Account) -> Ticks:
    """Sort each piece by its true times. Returns the times given to repeated hours of an unknown zone."""
    sheets: dict[str, list[Piece]] = {}
    for piece in pieces:
        piece.take(oldest_first(piece.ticks))
        if piece.zone is None:
            sheets.setdefault(piece.where, []).append(piece)
    pressed = [np.zeros(0, np.int64)]
    for where, group in sheets.items():  # together, so that a sheet's tags stay in step
        second = np.concatenate([second_pass(piece.ticks, zone) for piece in group])
        if zone or second.any():
            ticks = place(np.concatenate([piece.ticks for piece in group]), second, zone, where, account)
            pressed += [] if zone else [ticks[second]]
            ends = np.cumsum([len(piece.ticks) for piece in group])
            for piece, own in zip(group, np.split(ticks, ends[:-1]), strict=True):
                piece.ticks = own
    for piece in pieces:
        coarse = _is_coarse(piece.ticks)
        piece.take(np.argsort(piece.ticks, kind="stable"))
        if (coarse or not piece.on_change) and (piece.ticks[1:] == piece.ticks[:-1]).any():
            _part_shared_stamps(piece, coarse, account)
    return np.concatenate(pressed)


def _part_shared_stamps(piece: Piece, coarse: bool, account: Account) -> None:
    """Where different rows share a stamp as a rule, it is the stamps that are too coarse: keep every row."""
    table = pd.DataFrame(piece.block.values, index=piece.ticks, copy=False)
    stamps = len(np.unique(piece.ticks))
    for tag in [] if piece.on_change else table.select_dtypes(exclude=float):
        if pd.MultiIndex.from_arrays([piece.ticks, table[tag]]).nunique() >= 1.5 * stamps > 3:
            raise DataError(
                f"{piece.where}: rows share their times and differ in {tag!r}. If that column names the "
                "tag, head it 'tag' and the values 'value'. If it names a line, export one at a time."
            )
    # Results hours apart that share a time are repeats or corrections, and must keep it.
    if not coarse or ((piece.ticks % DAY).any() and np.median(np.diff(_spread(piece.ticks))) > SLOW):
        return
    # Rows that repeat each other, or fill each other's blanks, are one row and not several.
    if 2 * (table.groupby(level=0).nunique() > 1).any(axis=1).sum() > stamps:
        if _take_turns(table.select_dtypes(float).head(10_000), round(len(table) / stamps)):
            raise DataError(
                f"{piece.where}: rows share their times, and their values take turns as if from different "
                "tags or lines. Export a column that names the tag, or one line at a time."
            )
        piece.ticks = _spread(piece.ticks)
        account.notes.append(f"{piece.where}: many rows share each stamp, and were spaced evenly after it.")


def _take_turns(table: pd.DataFrame, run: int) -> bool:
    """Whether, in most columns, a row is far more like the one a `run` before it than like its neighbour."""
    return bool((10 * table.diff(run).abs().median() < table.diff().abs().median()).mean() > 0.5)


def _is_coarse(ticks: Ticks) -> bool:
    """Whether most stamps are shared by neighbouring rows, as when Excel has cut off the seconds."""
    same = ticks[1:] == ticks[:-1]
    runs = np.diff(np.flatnonzero(np.r_[True, ~same, True]))
    return bool(same.sum() >= 3 and 2 * (runs > 1).sum() > len(runs))


def _spread(ticks: Ticks) -> Ticks:
    """Rows in order that share a stamp, spaced evenly from it toward the next."""
    starts = np.flatnonzero(np.r_[True, ticks[1:] != ticks[:-1]])
    runs = np.diff(np.r_[starts, len(ticks)])
    gaps = np.diff(ticks[starts])
    usual = int(np.median(gaps)) if len(gaps) else 60 * SECOND
    steps = np.minimum(np.r_[gaps, usual], usual) // np.maximum(runs, int(np.median(runs)))
    ranks = np.arange(len(ticks)) - np.repeat(starts, runs)
    return np.asarray(ticks + ranks * np.repeat(np.where(steps > 10**6, steps // 10**6 * 10**6, steps), runs))
