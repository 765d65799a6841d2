"""The default model: one Gaussian process over filtered inputs, regimes and time."""
