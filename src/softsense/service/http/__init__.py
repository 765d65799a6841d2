"""The service over HTTP: its routes, its metrics and the operators' page."""
