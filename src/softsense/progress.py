"""Telling a caller how far a long piece of work has come."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the fraction done, and a few words on the work in hand."""


def silent(fraction: float, what: str) -> None:
    """Report progress to nobody."""


def stage(progress: Progress | None, start: float, end: float, what: str = "") -> Progress:
    """Progress through the part of the work that runs from the fraction `start` to `end`."""
    whole = progress or silent
    return lambda done, own_words: whole(start + done * (end - start), what or own_words)
