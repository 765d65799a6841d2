"""Backtests: a sensor's scores on lab results that it had not seen, beside those of other methods.

`backtesting` runs the steps in order. `split` says which results are scored, `methods` gets each method's
estimates of them, and `measures` scores those. `verdict` and `concerns` put the scores into words.
"""

from softsense.scoring.backtesting import backtest, review
from softsense.scoring.result import Backtest

__all__ = ["Backtest", "backtest", "review"]
