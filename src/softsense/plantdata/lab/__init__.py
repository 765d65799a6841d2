"""Lab results, to a table with a row per report."""
