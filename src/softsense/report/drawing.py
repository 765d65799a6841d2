"""What all charts share. A chart is a plain Plotly dict: many times quicker to build than a Figure."""

import html
from typing import Any

import numpy as np
import pandas as pd

from softsense.arrays import Floats, Ints
from softsense.clock import Clock
from softsense.names import with_unit

Chart = dict[str, Any]

# Okabe and Ito's colours, which stay distinct to the colour-blind.
BLUE, ORANGE, GREEN, RED, INK, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#1c2733", "#7b8794"
PALETTE = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", RED, "#b5a800", GREY)
_BAND = "rgba(0,114,178,0.18)"


def text(words: object) -> str:
    """Users' text, safe from Plotly's own markup and from TeX."""
    return html.escape(str(words), quote=False).replace("$", "&#36;")


def named(name: str, unit: str | None) -> str:
    return text(with_unit(name, unit))


def axis(title: str = "", **more: Any) -> Chart:
    return {
        "title": {"text": title, "standoff": 8, "font": {"size": 13}},
        "automargin": True,
        "gridcolor": "#e8ecf0",
        "linecolor": "#b8c2cc",
        "zeroline": False,
        "showline": True,
        "exponentformat": "e",
        **more,
    }


def time_axis(clock: Clock, **more: Any) -> Chart:
    if clock.row:
        return axis("Row", tickformat=",d", **more)
    return axis(text(f"Time ({clock.tz})") if clock.tz else "", type="date", **more)


def chart(traces: list[Chart], height: int, **layout: Any) -> Chart:
    shared = {
        "template": {},
        "height": height,
        "margin": {"l": 60, "r": 16, "t": 34, "b": 44},
        "font": {"family": "system-ui, 'Segoe UI', sans-serif", "size": 13, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"namelength": -1},
        "plot_bgcolor": "white",
        "showlegend": True,
    }
    return {"data": traces, "layout": shared | layout}


def line(
    x: Any, y: Any, name: str, colour: str, width: float = 1.5, dash: str = "solid", **more: Any
) -> Chart:
    style = {"color": colour, "width": width, "dash": dash}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "name": name, "line": style, **more}


def dots(
    x: Any, y: Any, name: str, colour: str, symbol: Any = "circle", size: Any = None, **more: Any
) -> Chart:
    size = size or (6 if len(y) < 300 else 4 if len(y) < 1000 else 2.5)
    style = {"color": colour, "size": size, "symbol": symbol, "opacity": 0.8}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": name, "marker": style, **more}


def band(ends: pd.DataFrame, clock: Clock) -> Chart:
    """`lower` to `upper`, as a closed shape for each unbroken run: a fill between lines would bridge gaps."""
    n, known = len(ends), ends["lower"].notna().to_numpy()
    edges = np.flatnonzero(np.diff(np.r_[False, known, False])).reshape(-1, 2)
    path = np.concatenate([[0], *(np.r_[a:b, n + b - 1 : n + a - 1 : -1, 2 * n] for a, b in edges)])[1:]
    x, y = stamps(ends.index[path % n], clock), np.r_[ends["lower"], ends["upper"], np.nan][path]
    return line(x, y, "95% interval", _BAND, 0, fill="toself", fillcolor=_BAND, hoverinfo="skip")


def stamps(times: Any, clock: Clock) -> list[Any]:
    """Times as the plant's clock shows them. As text, for a browser would shift numbers to its own zone."""
    if clock.row:
        return list((clock.ticks(times) // clock.row).tolist())
    return list(np.datetime_as_string(pd.DatetimeIndex(times).tz_localize(None).to_numpy(), "auto").tolist())


def padded(*values: Any) -> list[float]:
    """An axis range that holds all the values."""
    finite = np.concatenate([np.asarray(each, float).ravel() for each in values])
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    room = 0.06 * (high - low) or 0.01 * abs(high) or 1.0
    return [float(low - room), float(high + room)]


def in_buckets(values: Floats, buckets: int) -> Floats:
    """The values in at most so many rows of equal length, the last one filled up with the last value."""
    size = max(1, -(-len(values) // buckets))
    return np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)


def peaks(values: Floats, most: int) -> Ints:
    """At most `most` positions that draw like all of them: each stretch's lowest, highest and first gap."""
    if len(values) <= most:
        return np.arange(len(values))
    rows = in_buckets(values, most // 3)
    gaps = np.isnan(rows)
    within = [np.where(gaps, np.inf, rows).argmin(1), np.where(gaps, -np.inf, rows).argmax(1)]
    within.append(np.where(gaps.any(1), gaps.argmax(1), within[0]))
    kept: Ints = np.unique(np.minimum(np.arange(len(rows)) * rows.shape[1] + within, len(values) - 1))
    return kept


def time_unit(longest: float, clock: Clock) -> tuple[float, str]:
    """The unit, as seconds and by name, that suits an axis of durations."""
    if clock.kind == "rows":
        return 1, "rows"
    units = [(86_400, "d"), (3_600, "h"), (60, "min")]
    return next(((size, name) for size, name in units if longest >= 3 * size), (1, "s"))


def split_suspects(table: pd.DataFrame, column: str, most: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sound lab results and the suspect ones. Of very many, the peaks of `column`."""
    parts = (table[~table["suspect"]], most), (table[table["suspect"]], most // 10)
    sound, suspect = (part.iloc[peaks(part[column].to_numpy(), n)] for part, n in parts)
    return sound, suspect


def pinned(values: pd.Series, ends: list[float], above: str, below: str) -> tuple[Floats, list[str]]:
    """Places and symbols. A slipped decimal point must not flatten a chart, so it is an arrow at the edge."""
    (low, high), inset = ends, 0.025 * (ends[1] - ends[0])
    symbols = np.select([values > high, values < low], [f"triangle-{above}", f"triangle-{below}"], "x")
    return np.select([values > high, values < low], [high - inset, low + inset], values), symbols.tolist()


def suspects(x: Any, y: Any, symbols: list[str], table: pd.DataFrame) -> Chart:
    words = [text(f"{row.value:g}: {row.reason}") for row in table.itertuples()]
    name = "Rejected" if table["rejected"].all() else "Suspect"
    return dots(x, y, name, RED, symbols, 10, text=words, hoverinfo="text")
