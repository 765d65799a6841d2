"""Sensors run live: a journal that survives crashes, an HTTP face, an OPC UA link and the operators' page."""

from softsense.service.server import Service

__all__ = ["Service"]
