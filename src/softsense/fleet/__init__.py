"""Fitting or backtesting every sensor of one config, on local cores or a Dask cluster."""

from softsense.fleet.run import Result, run_fleet

__all__ = ["Result", "run_fleet"]
