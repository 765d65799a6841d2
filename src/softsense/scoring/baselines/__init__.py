"""The methods of standard practice that a sensor is compared with. They are tuned on training data alone."""

from softsense.scoring.baselines.bias import average_baseline
from softsense.scoring.baselines.lagged_inputs import LaggedInputs
from softsense.scoring.baselines.tuning import LEAST_TO_TUNE, TunedPLS, pls_baselines

__all__ = ["LEAST_TO_TUNE", "LaggedInputs", "TunedPLS", "average_baseline", "pls_baselines"]
