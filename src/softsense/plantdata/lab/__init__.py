"""Blocks of lab results, to a table with a row per report."""
