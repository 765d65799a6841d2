"""The paper's first comparison: the nearest training results vote for one expert."""

from softsense.models.paper import LAYOUTS, train_mixture
from softsense.models.protocol import Method, Model, Observations, TrainingSet
from softsense.progress import Progress
from softsense.settings.sensor import SensorSettings


def _train(data: TrainingSet, settings: SensorSettings, progress: Progress) -> tuple[Model, Observations]:
    return train_mixture(data, settings.paper, progress, autoregressive=False, vote=True)


METHOD = Method("Traditional multi-model", _train, LAYOUTS)
