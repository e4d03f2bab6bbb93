"""A scikit-learn estimator that replaces sklearn-crfsuite's."""

from fastcrf._extras import needs_extra

with needs_extra("sklearn"):
    from fastcrf.sklearn import metrics, scorers, utils
    from fastcrf.sklearn.crf import CRF
    from fastcrf.sklearn.per_token import PerToken
    from fastcrf.sklearn.token_features import TokenFeatures

__all__ = ["CRF", "PerToken", "TokenFeatures", "metrics", "scorers", "utils"]
