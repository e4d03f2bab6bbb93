"""Notices input that a model knows nothing about."""

import numpy as np

from fastcrf._warnings import warn
from fastcrf.encoding.examples import Examples

# Fewer known attributes than one in so many tokens are chance, such as a word that is "bias".
TOKENS_PER_CHANCE_MATCH = 1000


class Coverage:
    """Unknown attributes are ignored, so with no known one the labels would be blind guesses."""

    def __init__(self) -> None:
        self.tokens = 0  # that have any attribute
        self.known = 0  # attributes among theirs

    def add(self, examples: Examples) -> None:
        (bounds, attributes, _), (count, columns) = examples.tokens, examples.dense.shape
        self.tokens += count if columns else int(np.count_nonzero(bounds[1:] > bounds[:-1]))
        self.known += int(np.count_nonzero(attributes >= 0))
        if columns:
            self.known += count * int(np.count_nonzero(examples.dense_attributes >= 0))

    def warn_if_blind(self, argument: str) -> None:
        if self.known * TOKENS_PER_CHANCE_MATCH < self.tokens:
            warn(
                f"the model knows {'almost ' * (self.known > 0)}none of the attributes in "
                f"{argument}, so its labels are guesses; describe each token as in training"
            )
