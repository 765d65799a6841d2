"""Day first or month first: one answer for a whole sheet, from evidence or from the user, never a guess."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from softsense.clock import Ticks
from softsense.plantdata.cells.stamps import DAY, NO_TIME, ORDERS
from softsense.plantdata.times.column import TimeColumn


def settle_order(sheets: Sequence[Sequence[TimeColumn]], dayfirst: bool | None) -> set[str]:
    """Set the order of every column that needs one, and return the orders used."""
    ambiguous = [
        columns for sheet in sheets if (columns := [c for c in sheet if "" not in c.parsed.by_order])
    ]
    possible = [_possible(columns) for columns in ambiguous]
    # Daily files say together what none of them says alone.
    shared = [order for order in ORDERS if all(order in orders for orders in possible)]
    everything = [column for columns in ambiguous for column in columns]
    for columns, orders in (
        [(everything, shared)] if shared and everything else zip(ambiguous, possible, strict=True)
    ):
        order = _choose(columns, orders, dayfirst)
        for column in columns:
            column.order = order
    return {column.order for column in everything}


def _possible(columns: Sequence[TimeColumn]) -> list[str]:
    """The orders under which every date exists."""
    orders = list(ORDERS)
    for column in columns:
        valid = {order: ticks != NO_TIME for order, ticks in column.parsed.by_order.items()}
        dated = np.any(list(valid.values()), axis=0)
        explicit = column.parsed.explicit
        if explicit is not None and (dated & explicit).any():
            # Excel leaves this mix when it takes 05/03 for May, and gives up on 15/03.
            one, other = int((dated & explicit).argmax()), int((dated & ~explicit).argmax())
            raise column.sheet.error(max(one, other), _mixed(column, max(one, other), min(one, other)))
        fits = [order for order in orders if valid[order][dated].all()]
        if not fits:
            best = max(orders, key=lambda order: valid[order].sum())
            row = int((dated & ~valid[best]).argmax())
            alternative = next(order for order in ORDERS if valid[order][row])
            raise column.sheet.error(
                row, _mixed(column, row, int((valid[best] & ~valid[alternative]).argmax()))
            )
        orders = fits
    return orders


def _mixed(column: TimeColumn, row: int, other: int) -> str:
    return (
        f"the date {column.text(row)!r} is not written like the others, such as {column.text(other)!r}. "
        "Write all dates in one format."
    )


def _choose(columns: Sequence[TimeColumn], orders: list[str], dayfirst: bool | None) -> str:
    times = {order: np.concatenate([c.parsed.by_order[order] for c in columns]) for order in orders}
    times = {order: ticks[ticks != NO_TIME] for order, ticks in times.items()}
    gaps = {order: np.diff(np.unique(ticks)) for order, ticks in times.items()} if len(orders) > 1 else {}
    widest = {order: steps.max(initial=0) for order, steps in gaps.items()}
    usual = [order for order in orders if order != "year first"]
    # 24/03/15 is rare, so it is taken only where the others would put a year between one day and the next.
    if not usual or (
        "year first" in orders and 0 < 10 * widest["year first"] < min(map(widest.__getitem__, usual))
    ):
        return "year first"
    if len(usual) == 1 or np.array_equal(times[usual[0]], times[usual[1]]):
        return usual[0]
    if dayfirst is not None:
        return ORDERS[not dayfirst]
    for order, alternative in (usual, usual[::-1]):
        if _smoother(gaps[order], gaps[alternative]) or (
            _in_order(times[order]) and not _in_order(times[alternative])
        ):
            return order
    column = next(
        c for c in columns if not np.array_equal(c.parsed.by_order[usual[0]], c.parsed.by_order[usual[1]])
    )
    by_order = [column.parsed.by_order[order] for order in usual]
    row = int((by_order[0] != by_order[1]).argmax())
    one, other = (f"{day.day} {day.month_name()}" for day in (pd.Timestamp(ticks[row]) for ticks in by_order))
    raise column.sheet.error(
        row,
        f"{column.text(row)!r} could be {one} or {other}. Set `dayfirst = true` or `dayfirst = false`.",
    )


def _smoother(gaps: Ticks, alternative: Ticks) -> bool:
    """Whether rows follow on over midnight, where the other order would break them into monthly bursts."""
    if not len(gaps) or gaps.max() > 7 * DAY:
        return False
    return bool(alternative.max() / np.median(alternative) > 5 * gaps.max() / np.median(gaps))


def _in_order(ticks: Ticks) -> bool:
    steps = np.diff(ticks // DAY)
    return bool(np.count_nonzero(steps) >= 5 and ((steps >= 0).all() or (steps <= 0).all()))
