"""Faults that the user can mend. Each message says what arrived, where, and what to do.

A message writes a setting in backticks, as the config file would: `lab_delay`, or `period = "6min"`. So do
notes and concerns. Each user interface then shows the setting in its own way, such as a flag or a field.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

# The user's own text may have backticks too, since formulas put them around tags. The first two branches pass
# over text in quotes, and the last line passes over a tag that is being compared.
_MENTION = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.)*'
    | (?<!\w)"(?:[^"\\]|\\.)*"
    | `(?P<key>[a-z_]+(?:\.[a-z_]+)*)(?:\ =\ (?P<value>[^`]+))?`
      (?!\s*(?:[<>]|[=!]=))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Mention:
    """A setting that a message names."""

    key: str
    """The setting's name, which may follow its section, as in `read.timezone`."""
    value: str | None
    """The value that the message suggests, written in TOML."""

    @property
    def name(self) -> str:
        """The setting's name, without its section."""
        return self.key.rpartition(".")[2]

    def __str__(self) -> str:
        return f"`{self.key}`" if self.value is None else f"`{self.key} = {self.value}`"


def mentions(message: str) -> list[Mention]:
    """The settings that an error, a note or a concern names, in order."""
    return [Mention(found["key"], found["value"]) for found in _MENTION.finditer(message) if found["key"]]


def reword(message: str, show: Callable[[Mention], str]) -> str:
    """`message`, with each setting that it names written as `show` gives it."""

    def replace(found: re.Match[str]) -> str:
        return show(Mention(found["key"], found["value"])) if found["key"] else found[0]

    return _MENTION.sub(replace, message)


class SoftSenseError(ValueError):
    """The base of every error that is the input's fault and not the program's."""

    @property
    def settings(self) -> tuple[str, ...]:
        """The names of the settings that the message mentions."""
        return tuple(dict.fromkeys(mention.name for mention in mentions(str(self))))


class DataError(SoftSenseError):
    """A file, table, reading or lab result cannot be used as it is."""


class SettingsError(SoftSenseError):
    """A setting is unknown, malformed or at odds with the data."""


class ModelFileError(SoftSenseError):
    """A model file is damaged, or comes from a newer version."""
