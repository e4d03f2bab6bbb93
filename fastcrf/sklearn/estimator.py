"""Where pickles look for the estimator: fastcrf's first ones, and sklearn-crfsuite's.

When this package stands in for `sklearn_crfsuite`, Python runs this file again under that name.
The class is defined elsewhere so that it stays one class.
"""

from fastcrf.sklearn.crf import CRF, ModelFile

__all__ = ["CRF", "ModelFile"]
