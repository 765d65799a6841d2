"""Time, dynamics, lab results and status: the one engine behind both replay and live use.

Notation, here and in the models:

====== ==================================================================
t      times of rows, in ticks                                     (n,)
X      readings of the guarded channels, in engineering units      (n, c)
Z      model inputs: cleaned and standardised                      (n, d)
H      each input now, and averaged over adjoining past windows    (n, w, d)
F      a model's features, linear in H                             (n, f)
y      lab results
====== ==================================================================
"""

from softsense.engine.fitted import Fitted
from softsense.engine.labs import Decision
from softsense.engine.live import Estimate, Live

__all__ = ["Decision", "Estimate", "Fitted", "Live"]
