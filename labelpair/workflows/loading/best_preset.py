"""The presets' choices, under the names by which training calls them."""

from paircascade.training.data import TrainingData
from paircore.settings.presets import without_open_choices
from paircore.settings.schema import Settings

__all__ = ["with_best_choices", "without_open_choices"]


def with_best_choices(settings: Settings, training_data: TrainingData) -> Settings:
    return training_data.with_preset_choices(settings)
