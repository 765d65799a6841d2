"""Everything that reaches the terminal. Text is printed as it is: never as markup or control codes."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from softsense.cli.flags import quoted, with_flags
from softsense.progress import Progress, silent

if TYPE_CHECKING:
    from rich.console import Console

# Control codes other than the line feed, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(stderr: bool = False) -> "Console":
    """A console on the current stream. Files and pipes have no right margin."""
    from rich.console import Console

    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = 10_000
    return screen


def plain(text: object) -> str:
    """`text` with its control characters spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def argument(path: Path) -> str:
    """`path` for a suggested command."""
    return quoted(str(path))


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a paragraph."""
    console(stderr).print(plain(text), style=style)


def complain(text: str) -> None:
    """Print an error."""
    say(f"Error: {with_flags(text)}", "red", stderr=True)


def bullets(title: str, items: Iterable[str], style: str = "", *, stderr: bool = False) -> None:
    """Print a list under its title, or nothing if it is empty."""
    if lines := [f"- {item}" for item in items]:
        say(f"\n{title}", "bold", stderr=stderr)
        say("\n".join(lines), style, stderr=stderr)


def advice(title: str, messages: Iterable[str], style: str = "") -> None:
    """Print the library's notes or concerns as a list, with the settings that they name as flags."""
    bullets(title, map(with_flags, messages), style)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: Collection[int] = (0,)) -> None:
    """Print a table. Columns are aligned right, but for those numbered in `left`. No cell is cut short."""
    from rich import box
    from rich.table import Table

    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(header):
        drawn.add_column(plain(title), justify="left" if number in left else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*map(plain, row))
    console().print(drawn)


def fits(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bool:
    """Whether `table` can give each row one line."""
    widths = [max(len(plain(cell)) for cell in column) for column in zip(header, *rows, strict=True)]
    return sum(widths) + 2 * (len(widths) - 1) <= console().width


def as_json(value: object) -> None:
    """Print one JSON document, in ASCII so that no console's encoding can spoil it."""
    console().out(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def progress() -> Iterator[Progress]:
    """A `progress(fraction, what)` callback. It draws a bar on standard error if a person is watching."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield silent
        return
    from rich import progress as bars

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1.0)
        # A bar that reaches its end stops its clock, and a command may have several stages.
        yield lambda fraction, what: bar.update(task, completed=min(fraction, 0.999), description=plain(what))
