"""The pieces of every file and sheet, joined into one table."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense.errors import DataError
from softsense.plantdata import limits
from softsense.plantdata.cells.stamps import HOUR
from softsense.plantdata.conversions import notice_conversions
from softsense.plantdata.export import Account
from softsense.plantdata.layouts.sentinels import clear_sentinels, cleared
from softsense.plantdata.process import grid
from softsense.plantdata.process.grid import SLOW
from softsense.plantdata.process.ordering import Piece, put_in_order
from softsense.plantdata.times.zones import as_index, common_zone
from softsense.plantdata.vocabulary import meaning
from softsense.settings.reading import ReadSettings


def join(pieces: list[Piece], settings: ReadSettings, account: Account) -> pd.DataFrame:
    """One row per time, in order. Where pieces overlap, the later one counts."""
    zone = common_zone({piece.where: piece.zone for piece in pieces}, settings.timezone, "--timezone")
    pressed = put_in_order(pieces, settings.timezone, account)
    _check_rivals(pieces)
    notice_conversions(_by_file(pieces).items(), account)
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
    return table.set_axis(as_index(table.index.to_numpy(np.int64), zone))


def _beside(held: pd.DataFrame, wide: pd.DataFrame, account: Account) -> pd.DataFrame:
    """A row that only the wide table has, such as a lab result's, carries the held tags as last seen."""
    reach = int(min(grid.usual_step(held.index.to_numpy()), HOUR))
    return _stack(
        [held.reindex(held.index.union(wide.index), method="ffill", tolerance=reach), wide], account
    )


def _by_file(pieces: list[Piece]) -> dict[str, dict[str, Any]]:
    files: dict[str, dict[str, Any]] = {}
    for piece in pieces:
        files.setdefault(piece.where, {}).update(piece.block.values)
    return files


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
    values = values[last]
    if values.dtype == float:
        values = clear_sentinels(tag, values, settings.sentinels, account)
    return ticks[last], values


def _stack(tables: list[pd.DataFrame], account: Account) -> pd.DataFrame:
    """Tables one after another, with each tag's last value at each time."""
    width = len({tag for table in tables for tag in table})
    limits.check_shape("The joined table", max(map(len, tables)), width)
    if len(tables) == 1 and tables[0].index.is_unique:
        return tables[0]
    index = np.unique(np.concatenate([table.index for table in tables]))
    limits.check_shape("The joined table", len(index), width)
    columns: dict[str, NDArray[Any]] = {}
    changed: Counter[str] = Counter()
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
            changed[tag] += (before[again] != values[last][again]).sum() + (columns[tag][at] != values).sum()
    if changed := +changed:
        most = ", ".join(tag for tag, _ in changed.most_common(3)) + ", ..." * (len(changed) > 3)
        account.notes.append(
            f"{changed.total():,} value(s) differ from a later one for the same time, which was kept "
            f"({most})."
        )
    return pd.DataFrame(columns, index=index, copy=False)
