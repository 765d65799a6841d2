"""Process history, to a table with a row per time."""
