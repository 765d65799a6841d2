"""The paper's second comparison: one Gaussian process for all operating conditions."""

from softsense.models.paper import LAYOUTS, train_mixture
from softsense.models.protocol import Method, Model, Observations, TrainingSet
from softsense.progress import Progress
from softsense.settings.sensor import SensorSettings


def _train(data: TrainingSet, settings: SensorSettings, progress: Progress) -> tuple[Model, Observations]:
    one_expert = settings.paper.model_copy(update={"n_clusters": 1})
    return train_mixture(data, one_expert, progress, autoregressive=False)


METHOD = Method("Single GP", _train, LAYOUTS)
