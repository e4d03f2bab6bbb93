"""A CRF on any Hugging Face token classifier, and a pipeline that decodes with it."""

from fastcrf._extras import needs_extra

with needs_extra("transformers"):
    from fastcrf.transformers._model import CRFForTokenClassification
    from fastcrf.transformers._pipeline import pipeline

__all__ = ["CRFForTokenClassification", "pipeline"]
