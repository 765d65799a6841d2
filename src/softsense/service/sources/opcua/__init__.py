"""The OPC UA source: it reads tags and lab results, and writes estimates, by the wall clock.

`source` is what the service sees, and `poller` runs the cycle.
"""
