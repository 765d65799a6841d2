"""The other columns, in any layout, as groups of tags that share a column of times."""
