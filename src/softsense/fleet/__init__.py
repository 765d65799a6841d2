"""Fitting or backtesting every sensor of one config, on local cores or a Dask cluster."""

from softsense.fleet.run import FleetResult, run_fleet

__all__ = ["FleetResult", "run_fleet"]
