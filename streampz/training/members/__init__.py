"""Training each member."""

from collections.abc import Callable

from streampz.training.members import atlas, forest, student, templates
from streampz.training.sample import Trained, TrainingSet

TRAINERS: dict[str, Callable[[TrainingSet], Trained]] = {
    "forest": forest.train,
    "atlas": atlas.train,
    "templates": templates.train,
    "network": student.train,
}
