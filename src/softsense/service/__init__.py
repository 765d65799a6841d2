"""The live service: sensors that run continuously, and survive a crash.

`server` puts the parts together. `http` and `sources` bring in readings and lab reports, `core` runs the
sensors, and `journal` keeps all that happened on the disk.
"""

from softsense.service.server import Service

__all__ = ["Service"]
