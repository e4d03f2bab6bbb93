"""Where pickles of python-crfsuite's logs look for their classes, when this package stands in."""

from fastcrf.training.log import LabelScore
from fastcrf.training.log import TrainingLog as TrainLogParser

__all__ = ["LabelScore", "TrainLogParser"]
