"""Feature templates as a step of a Pipeline."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.encoding.errors import sequences_of
from fastcrf.encoding.knowledge import check_named
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.reader import Reader
from fastcrf.encoding.templates import Syntax, TemplateSource, template_text


class TokenFeatures(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn sequences of tokens into lists of attribute names, which `CRF` takes.

    A token is a string, or a tuple with a string for each column. DataFrames' columns are matched
    by name with those that `fit` saw.

    Parameters
    ----------
    templates : str or Path
        ``"words"``, ``"characters"``, templates written out, or the `Path` of a file of them.
        A bare ``B`` changes nothing here, as transitions belong to the next step.

    Attributes
    ----------
    templates_ : str
        Their text, so that a pickle needs no file.
    n_columns_ : int
        The columns of a token.

    Examples
    --------
    >>> TokenFeatures("U0:%x[0,0|lower]\\nU1:%x[1,0|shape]").fit_transform([["Ada", "sings"]])
    [[['U0:ada', 'U1:xx'], ['U0:sings', 'U1:_B+1']]]
    """

    _columns: list[str] | None = None

    def __init__(self, templates: TemplateSource = "words") -> None:
        self.templates = templates

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Read the templates, and check them against the tokens."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> list[list[list[str]]]:
        """`fit` and `transform`, reading `X` once."""
        layout = Layout(templates=template_text(self.templates, Syntax()))
        check_named(layout.parsed, None)
        if layout.edge_prefixes.all:
            raise ValueError(
                "B with macros makes edge features, which belong to the next step; give the "
                "templates to CRF(templates=...), or name U lines in CRF(edge_attributes=...)"
            )
        attributes = _expand(X, layout)
        if layout.token_columns is None:
            raise ValueError("X holds no token")
        self.templates_, self.n_columns_ = layout.templates, layout.token_columns
        self._columns = layout.frame_columns
        return attributes

    def transform(self, X: Iterable[Any]) -> list[list[list[str]]]:
        """For each token of each sequence, the names of its attributes."""
        check_is_fitted(self)
        layout = Layout(templates=self.templates_, token_columns=self.n_columns_)
        layout.frame_columns = self._columns
        return _expand(X, layout)

    def set_output(self, *, transform: str | None = None) -> Self:
        """For `Pipeline.set_output`. It has no effect: lists of names have no form as a table."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def _expand(X: Iterable[Any], layout: Layout) -> list[list[list[str]]]:
    """Equal names share one string."""
    reader = Reader(vocabulary := Vocabulary(), layout, learn=True)
    lengths = list(map(reader.add, sequences_of(X, "X")))
    bounds, attributes, _ = reader.finish().tokens
    names = np.array(vocabulary.names(), object)[attributes]
    tokens = [names[start:end].tolist() for start, end in pairwise(bounds.tolist())]
    return [tokens[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
