"""Faults that the user can mend. Each message says what arrived, where, and what to do."""


class SoftSenseError(ValueError):
    """The base of every error that is the input's fault and not the program's."""


class DataError(SoftSenseError):
    """A file, table, reading or lab result cannot be used as it is."""


class SettingsError(SoftSenseError):
    """A setting is unknown, malformed or at odds with the data."""


class ModelFileError(SoftSenseError):
    """A model file is damaged, or comes from a newer version."""
