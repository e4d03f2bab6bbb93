"""Where pickles look for python-crfsuite's classes, when this package stands in.

An estimator's ``trainer_cls`` is one.
"""

from fastcrf.crfsuite import BaseTrainer, CRFSuiteError, ItemSequence, Tagger, Trainer

__all__ = ["BaseTrainer", "CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]
