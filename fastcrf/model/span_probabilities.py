"""The exact probability that a span is an entity. src_c/kernels/spans.pxi has the method."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcrf._native.chain import operations
from fastcrf.chain.batch import Batch
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.chain.schemes import LENIENT, split_label
from fastcrf.encoding.targets import Label


class SpanScorer:
    """Sums over every path in which `find_spans` would find the span, however it is spelled."""

    def __init__(self, labels: Sequence[Label], chain: LinearChain) -> None:
        prefixes, kinds = zip(*(split_label(label, LENIENT) for label in labels), strict=True)
        self.chain = chain
        self.types = np.unique(np.array(kinds, object), return_inverse=True)[1].astype(np.int32)
        self.types[np.equal(prefixes, "O")] = -1
        extendable = np.isin(prefixes, list(LENIENT.extendable))
        continues = np.isin(prefixes, list(LENIENT.continues))
        self.joined = np.outer(extendable, continues) & (self.types[:, None] == self.types)

    def probabilities(
        self, emissions: NDArray[np.float64], lengths: NDArray[np.int64], tags: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """For packed sequences: at the last token of each span of `tags`, its probability."""
        batch = Batch(emissions, self.chain.num_tags, lengths, None).with_tags(tags)
        by_token = np.zeros(len(tags))
        self.chain._values(operations.span_probabilities, batch, self.types, self.joined, by_token)
        return by_token
