"""Process history: the blocks of every file and sheet, joined into one table."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.plantdata import grid, limits, timeline
from softsense.plantdata.export import Account
from softsense.plantdata.sentinels import clear_sentinels, cleared
from softsense.plantdata.sheet import Block
from softsense.plantdata.stamps import DAY, HOUR, Ticks
from softsense.plantdata.vocabulary import meaning
from softsense.settings.reading import ReadSettings

SLOW = HOUR
"""In a wide table, a column this slow may be a lab's results, and so is never held."""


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


def join(pieces: list[Piece], settings: ReadSettings, account: Account) -> pd.DataFrame:
    """One row per time, in order. Where pieces overlap, the later one counts."""
    zone = timeline.common_zone(
        {piece.where: piece.zone for piece in pieces}, settings.timezone, "--timezone"
    )
    pressed = _put_in_order(pieces, settings.timezone, account)
    _check_rivals(pieces)
    names = list(dict.fromkeys(tag for piece in pieces for tag in piece.block.values))
    reports: dict[str, list[grid.Reports]] = {}
    wide = []
    for piece in pieces:
        for tag in _on_change(piece, pieces, settings):
            said = ~piece.block.empty.get(tag, np.zeros(len(piece.ticks), bool)) | piece.on_change
            if said.any():
                reports.setdefault(tag, []).append((piece.ticks[said], piece.block.values.pop(tag)[said]))
        if piece.block.values:
            wide.append(pd.DataFrame(piece.block.values, index=piece.ticks, copy=False))
    table = cleared(_stack(wide, account), settings.sentinels, account) if wide else pd.DataFrame()
    if reports:
        tags = {tag: _merge(tag, parts, settings, account) for tag, parts in reports.items()}
        reporting = {tag for piece in pieces if piece.on_change for tag in piece.names}
        held = grid.hold(tags, tags.keys() - reporting, settings.grid, pressed, account)
        for tag in {tag for piece in pieces if piece.cut_short for tag in piece.names} & tags.keys():
            held[tag] = held[tag].where(held.index <= tags[tag][0][-1])
        table = _beside(held, table.dropna(how="all"), account) if wide else held
    table = table.reindex(columns=names)
    return table.set_axis(timeline.as_index(table.index.to_numpy(np.int64), zone))


def _beside(held: pd.DataFrame, wide: pd.DataFrame, account: Account) -> pd.DataFrame:
    """A row that only the wide table has, such as a lab result's, carries the held tags as last seen."""
    reach = int(min(grid.usual_step(held.index.to_numpy()), HOUR))
    return _stack(
        [held.reindex(held.index.union(wide.index), method="ffill", tolerance=reach), wide], account
    )


def _put_in_order(pieces: list[Piece], zone: str | None, account: Account) -> Ticks:
    """Sort each piece by its true times. Returns the times given to repeated hours of an unknown zone."""
    sheets: dict[str, list[Piece]] = {}
    for piece in pieces:
        piece.take(timeline.oldest_first(piece.ticks))
        if piece.zone is None:
            sheets.setdefault(piece.where, []).append(piece)
    pressed = [np.zeros(0, np.int64)]
    for where, group in sheets.items():  # together, so that a sheet's tags stay in step
        second = np.concatenate([timeline.second_pass(piece.ticks, zone) for piece in group])
        if zone or second.any():
            ticks = timeline.place(
                np.concatenate([piece.ticks for piece in group]), second, zone, where, account
            )
            pressed += [] if zone else [ticks[second]]
            ends = np.cumsum([len(piece.ticks) for piece in group])
            for piece, own in zip(group, np.split(ticks, ends[:-1]), strict=True):
                piece.ticks = own
    for piece in pieces:
        coarse = timeline.is_coarse(piece.ticks)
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
    if not coarse or ((piece.ticks % DAY).any() and np.median(np.diff(timeline.spread(piece.ticks))) > SLOW):
        return
    # Rows that repeat each other, or fill each other's blanks, are one row and not several.
    if 2 * (table.groupby(level=0).nunique() > 1).any(axis=1).sum() > stamps:
        piece.ticks = timeline.spread(piece.ticks)
        account.notes.append(f"{piece.where}: many rows share each stamp, and were spaced evenly after it.")


def _check_rivals(pieces: list[Piece]) -> None:
    """Files that give one name to different things, such as two units' `Value`, must not be merged."""
    latest: dict[str, Piece] = {}
    for piece in sorted(pieces, key=lambda piece: int(piece.ticks[0])):
        for tag in piece.block.values:
            if (other := latest.get(tag)) and _are_rivals(tag, other, piece):
                raise DataError(
                    f"{other.where} and {piece.where} cover the same times with different values, and both "
                    f"call their column {tag!r}. Give each tag a name of its own, or leave one out."
                )
            latest[tag] = piece


def _are_rivals(tag: str, one: Piece, other: Piece) -> bool:
    ends = np.sort([one.ticks[0], one.ticks[-1], other.ticks[0], other.ticks[-1]])
    overlap = min(one.ticks[-1], other.ticks[-1]) - max(one.ticks[0], other.ticks[0])
    if 2 * overlap <= ends[-1] - ends[0]:
        return False
    _, here, there = np.intersect1d(one.ticks, other.ticks, return_indices=True)
    if not len(here):
        return meaning(tag) == "value"
    ours, theirs = one.block.values[tag][here], other.block.values[tag][there]
    if ours.dtype != float or theirs.dtype != float or not (both := ~np.isnan(ours + theirs)).any():
        return False
    # A second export of one tag may be rounded otherwise, or have a few values mended.
    alike = np.isclose(
        ours[both], theirs[both], rtol=1e-3, atol=0.1 * np.ptp(np.quantile(ours[both], [0.1, 0.9]))
    )
    return bool(alike.mean() < 0.5)


def _on_change(piece: Piece, pieces: list[Piece], settings: ReadSettings) -> list[str]:
    """The tags of a piece that say nothing between their reports, as opposed to being missing there."""
    values, empty = piece.block.values, piece.block.empty
    if piece.on_change or settings.grid:
        return list(values)
    if len(values) > 1 and len(empty) == len(values) and not grid.is_regular(piece.ticks):
        spoken = ~np.all(list(empty.values()), axis=0)
        staggered = all(blank[spoken].mean() > 0.25 for blank in empty.values()) if spoken.any() else False
    else:
        staggered = False
    if not staggered and not any(_out_of_step(piece, other) for other in pieces if other is not piece):
        return []
    said = {tag: piece.ticks[~empty[tag]] if tag in empty else piece.ticks for tag in values}
    return [tag for tag in values if grid.usual_step(said[tag]) < SLOW]


def _out_of_step(piece: Piece, other: Piece) -> bool:
    """Whether two fast pieces cover the same period with other tags at other times."""
    start, end = max(piece.ticks[0], other.ticks[0]), min(piece.ticks[-1], other.ticks[-1])
    if start >= end or piece.names & other.names or grid.usual_step(other.ticks) >= SLOW:
        return False
    ours, theirs = (one.ticks[(one.ticks >= start) & (one.ticks <= end)] for one in (piece, other))
    return len(np.intersect1d(ours, theirs)) < 0.9 * max(len(ours), len(theirs))


def _merge(tag: str, parts: list[grid.Reports], settings: ReadSettings, account: Account) -> grid.Reports:
    """One tag's reports from every file, the last at each time."""
    ticks, values = (np.concatenate(side) for side in zip(*parts, strict=True))
    order = np.argsort(ticks, kind="stable")
    last = order[np.diff(ticks[order], append=np.iinfo(np.int64).max // 2) != 0]
    account.drop(tag, "repeated time", len(ticks) - len(last))
    kept: NDArray[Any] = values[last]
    return ticks[last], clear_sentinels(
        tag, kept, settings.sentinels, account
    ) if kept.dtype == float else kept


def _stack(tables: list[pd.DataFrame], account: Account) -> pd.DataFrame:
    """Tables one after another, with each tag's last value at each time."""
    width = len({tag for table in tables for tag in table})
    limits.check_shape("The joined table", max(map(len, tables)), width)
    if len(tables) == 1 and tables[0].index.is_unique:
        return tables[0]
    index = np.unique(np.concatenate([table.index for table in tables]))
    limits.check_shape("The joined table", len(index), width)
    columns: dict[str, NDArray[Any]] = {}
    changed = 0
    for table in tables:
        rows = np.searchsorted(index, table.index)
        for tag, column in table.items():
            known = column.notna().to_numpy()
            values, at = column.to_numpy()[known], rows[known]
            if tag not in columns:
                columns[tag] = np.full(len(index), np.nan)
            if values.dtype != float and len(values):
                columns[tag] = columns[tag].astype(object)
            last = np.diff(at, append=-1) != 0
            before = columns[tag][at[last]]
            columns[tag][at[last]] = values[last]
            again = ~pd.isna(before)
            account.drop(tag, "repeated time", again.sum() + (~last).sum())
            changed += (before[again] != values[last][again]).sum() + (columns[tag][at] != values).sum()
    if changed:
        account.notes.append(
            f"{changed:,} value(s) differ from a later one for the same time, which was kept."
        )
    return pd.DataFrame(columns, index=index, copy=False)
