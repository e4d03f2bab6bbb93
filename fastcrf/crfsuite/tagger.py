"""The tagger."""

import math
import operator
import os
import sys
from collections.abc import Iterable
from contextlib import closing
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastcrf.crfsuite.description import Description, describe, lines
from fastcrf.encoding.errors import as_list
from fastcrf.encoding.targets import Label
from fastcrf.model import files, saving
from fastcrf.model.model import Model, load, predictor_of


class Tagger:
    """Tags one sequence at a time with any model that `fastcrf.load` opens.

    `probability` and `marginal` are about the current sequence: the last one given to `set` or
    `tag`. Threads may share a tagger as long as each passes its sequence to `tag`.

    Unlike a `Model`, it does not warn of a sequence with no known attribute: it stands in inside
    packages whose users choose no attributes.
    """

    _model: Model | None = None
    _current: tuple[Any, ...] = [], b""  # the best labels, the emissions, and any edges
    _marginals: tuple[object, Any] = None, None  # of which sequence, and what they are

    def open(self, name: saving.PathLike | bytes) -> closing[Self]:
        """Open a model file. The result closes the tagger at the end of a ``with`` block."""
        return self._use(load(os.fsdecode(name)))

    def open_inmemory(self, value: bytes) -> closing[Self]:
        """`open`, for the bytes of a model file."""
        return self._use(Model(files.loads(bytes(memoryview(value)))))

    def close(self) -> None:
        """Let go of the model."""
        self._model, self._current, self._marginals = None, Tagger._current, Tagger._marginals

    def labels(self) -> list[Label]:
        """The model's labels."""
        return self._opened().labels

    def set(self, xseq: Any) -> None:
        """Make `xseq` the current sequence."""
        self._current = predictor_of(self._opened()).predict_one(xseq)

    def tag(self, xseq: Any = None) -> list[Label]:
        """The most probable labels of `xseq`, or else of the current sequence."""
        predictor = predictor_of(self._opened())
        self._current = current = self._current if xseq is None else predictor.predict_one(xseq)
        return list(current[0])

    def probability(self, yseq: Iterable[Label | bytes]) -> float:
        """The probability that the current sequence has exactly these labels."""
        chain, emissions = self._opened().chain, self._emissions()
        tags = np.array(list(map(self._tag_of, as_list(yseq))), np.int64)
        if len(tags) != len(emissions):
            raise ValueError(
                f"expected a label for each of {len(emissions)} tokens, got {len(tags)}"
            )
        if (allowed := chain.constraints) is not None and len(tags):
            moves = allowed.transitions[tags[:-1], tags[1:]]
            if not (allowed.start[tags[0]] and moves.all() and allowed.end[tags[-1]]):
                return 0.0
        return math.exp(-chain.nll(emissions, tags, edges=self._edges()))

    def marginal(self, y: Label | bytes, pos: int) -> float:
        """The probability that token `pos` of the current sequence has the label `y`."""
        tag, length = self._tag_of(y), len(self._current[0])
        if not 0 <= operator.index(pos) < length:
            raise ValueError(f"position {pos} is outside the current sequence of {length} tokens")
        if self._marginals[0] is not self._current:
            marginals = self._opened().chain.marginals(self._emissions(), edges=self._edges())
            self._marginals = self._current, marginals
        return float(self._marginals[1][pos, tag])

    def info(self) -> Description:
        """The model's contents.

        The result has ``header``, ``labels``, ``attributes``, ``transitions`` and
        ``state_features``, as dicts.
        """
        return describe(self._opened(RuntimeError))

    def dump(self, filename: saving.PathLike | None = None) -> None:
        """Write the model as CRFsuite's text, to a file or else to stdout."""
        text = "".join(lines(self.info()))
        if filename is None:
            sys.stdout.write(text)
        else:
            saving.write_atomically(filename, text.encode(errors="backslashreplace"))

    def _use(self, model: Model) -> closing[Self]:
        self.close()
        self._model, self._tags = model, {label: tag for tag, label in enumerate(model.labels)}
        return closing(self)

    def _opened(self, error: type[Exception] = ValueError) -> Model:
        if self._model is None:
            raise error("the tagger has no model; call open first")
        return self._model

    def _emissions(self) -> NDArray[np.float64]:
        return np.frombuffer(self._current[1]).reshape(-1, self._opened().chain.num_tags)

    def _edges(self) -> Any:
        """A tagger with no sequence has no item for them, nor has one from an older pickle."""
        return next(iter(self._current[2:]), None)

    def _tag_of(self, label: Label | bytes) -> int:
        self._opened()
        name = label.decode(errors="surrogateescape") if isinstance(label, bytes) else label
        if name not in self._tags:
            raise RuntimeError(f"the model has no label {label!r}")
        return self._tags[name]
