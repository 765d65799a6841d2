"""The width of the intervals that are given everywhere."""

Z95 = 1.959963984540054
"""Half the width of a 95% interval, in standard deviations."""
