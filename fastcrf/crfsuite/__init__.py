"""python-crfsuite's interface: ``import fastcrf.crfsuite as pycrfsuite``."""

from fastcrf.crfsuite.items import ItemSequence
from fastcrf.crfsuite.tagger import Tagger
from fastcrf.crfsuite.trainer import BaseTrainer, CRFSuiteError, Trainer

CRFSUITE_VERSION = "0.12.2"
"""The version whose files and options these are."""

__all__ = ["CRFSUITE_VERSION", "BaseTrainer", "CRFSuiteError", "ItemSequence", "Tagger", "Trainer"]
