"""The other columns, in any layout, as blocks: some tags beside one column of times."""
