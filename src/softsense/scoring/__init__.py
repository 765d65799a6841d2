"""Backtests: a sensor's scores on results that it had not seen, beside standard practice."""

from softsense.scoring.result import Backtest
from softsense.scoring.running import backtest, review

__all__ = ["Backtest", "backtest", "review"]
