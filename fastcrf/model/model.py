"""The trained model: features in, labels out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcrf._warnings import warn
from fastcrf.chain.arrays import unpack
from fastcrf.chain.constraints import Constraints, constraints_for, unreachable_tags
from fastcrf.chain.linear_chain import LinearChain
from fastcrf.chain.spans import Span
from fastcrf.encoding.errors import brief
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import Label
from fastcrf.model import files, own_format, saving
from fastcrf.model.bias import added
from fastcrf.model.contents import Contents, Iteration
from fastcrf.model.entities import Entity, EntityFinder
from fastcrf.model.explanation import Explanation, explain
from fastcrf.model.predictor import Predictor

Known = Iterable[Any] | None


class Candidate(NamedTuple):
    """One labelling of a sequence, as a named tuple.

    Attributes
    ----------
    labels : list
    probability : float
    """

    labels: list[Label]
    probability: float


class Model:
    """A trained CRF, from `fastcrf.train` or `fastcrf.load`.

    A model is immutable, picklable and safe to share between threads.

    Notes
    -----
    `X` is a list of sequences, in the form that the model was trained on. The result has an item
    for each. Attributes that the model does not know are ignored, with a warning if it knows none.

    `known` fixes some labels, and is laid out as `y`. At each token it has the label, a set of
    labels to choose from, or None. None in place of a sequence leaves all of it free. Probabilities
    are then conditional on it. Known labels that break the model's constraints are an error.

    Examples
    --------
    >>> import fastcrf
    >>> model = fastcrf.train([["Ada", "sings"]], [["B-PER", "O"]], templates="words")
    >>> model.predict([["Eva", "sings"]])
    [['B-PER', 'O']]
    >>> model.predict([["Eva", "sings"]], known=[["O", None]])
    [['O', 'O']]
    """

    _log: Any = None  # of the fit that made it, for the estimator; it is not saved

    def __init__(self, contents: Contents) -> None:
        if not isinstance(contents, Contents):
            raise TypeError("a Model comes from fastcrf.train or fastcrf.load")
        self._contents = contents

    @property
    def labels(self) -> list[Label]:
        """The labels, in the order of their tags."""
        return list(self._contents.labels)

    @property
    def chain(self) -> LinearChain:
        """The `LinearChain` of its transitions and constraints, for `emissions` and `edges`."""
        return self._contents.chain

    @property
    def history(self) -> list[Iteration]:
        """An `.Iteration` for each step of training. The last one is that of these weights."""
        return list(self._contents.history)

    @property
    def options(self) -> dict[str, Any]:
        """The options that it was trained with."""
        return dict(self._contents.options)

    @property
    def templates(self) -> str | None:
        """The text of its feature templates, or None if it was trained on attributes."""
        return self._contents.layout.templates

    @property
    def attributes(self) -> list[str]:
        """The attributes that have a weight."""
        return self._contents.names()

    @property
    def state_features(self) -> dict[tuple[str, Label], float]:
        """``{(attribute, label): weight}``, for the weights that are not 0. Built at each use."""
        features = self._contents.features
        names = np.array(self.attributes, object)[features.attributes()]
        pairs = zip(names, self._predictor.labels[features.tags], strict=True)
        return dict(zip(pairs, self._contents.weights.tolist(), strict=True))

    @property
    def edge_features(self) -> dict[tuple[str, Label, Label], float]:
        """``{(attribute, from, to): weight}``, where the attribute is of the later token."""
        if (edges := self._contents.edges) is None:
            return {}
        names = np.array(self.attributes, object)[edges.features.attributes()]
        before, after = self._predictor.labels[
            np.array(np.divmod(edges.features.tags, edges.num_tags))
        ]
        return dict(
            zip(zip(names, before, after, strict=True), edges.weights.tolist(), strict=True)
        )

    @property
    def transition_features(self) -> dict[tuple[Label, Label], float]:
        """``{(from, to): weight}``, for the weights that are not 0."""
        labels, scores = self._contents.labels, self.chain.transitions
        return {(labels[i], labels[j]): float(scores[i, j]) for i, j in np.argwhere(scores)}

    def predict(self, X: Iterable[Any], *, known: Known = None) -> list[list[Label]]:
        """The most probable labels: for each sequence, a list with one for each token."""
        return self._predictor.predict(X, known, warns=True)

    def predict_proba(self, X: Iterable[Any], *, known: Known = None) -> list[NDArray[np.float64]]:
        """Each token's probability of each label, as ``(T, K)`` arrays in the order of `labels`."""
        return [
            rows
            for batch in self._predictor.batches(X, known)
            for rows in unpack(batch.apply(self.chain.marginals), batch.lengths)
        ]

    def predict_marginals(
        self, X: Iterable[Any], *, known: Known = None
    ) -> list[list[dict[Label, float]]]:
        """Each token's probability of each label, as a ``{label: probability}`` dict."""
        labels = self._contents.labels
        return [
            [dict(zip(labels, row, strict=True)) for row in rows.tolist()]
            for rows in self.predict_proba(X, known=known)
        ]

    def predict_nbest(
        self, X: Iterable[Any], n: int, *, known: Known = None
    ) -> list[list[Candidate]]:
        """The `n` most probable labellings, or all if there are fewer, each a `.Candidate`."""
        results = []
        for batch in self._predictor.batches(X, known):
            (tags, path_scores), lengths = batch.apply(self.chain.nbest, n), batch.lengths
            log_z = batch.apply(self.chain.log_partition)
            chances = np.exp(np.minimum(path_scores - log_z[:, None], 0)).tolist()
            counts = np.isfinite(path_scores).sum(axis=1)
            for paths, chance, count in zip(unpack(tags.T, lengths), chances, counts, strict=True):
                labels = self._predictor.labels[paths.T[:count]].tolist()
                results.append(list(map(Candidate, labels, chance)))
        return results

    def predict_spans(self, X: Iterable[Any], *, known: Known = None) -> list[list[Span]]:
        """The entities of the best labels, each a `.Span`.

        The probability is that of exactly ``tokens[start:end]`` being an entity of that type,
        summed over all paths. If the labels follow no tag scheme such as BIO, each run of one label
        is an entity, except runs of ``"O"``.
        """
        return self._entity_finder.in_tokens(X, known)

    def extract(self, texts: Iterable[str]) -> list[list[Entity]]:
        """The entities of each raw text, each an `.Entity`.

        They are those of `predict_spans`, with offsets that slice the text. The model's tokens must
        be plain strings. It cuts them with the tokenizer that it was trained with: by default
        ``"words"``, or ``"characters"`` if it was trained on those.

        Examples
        --------
        >>> import fastcrf
        >>> X, y = [["Ada", "Lee", "sings", "."]], [["B-PER", "I-PER", "O", "O"]]
        >>> ((entity,),) = fastcrf.train(X, y, templates="words").extract(["Ada  Lee sings."])
        >>> entity.start, entity.end, entity.label, entity.text
        (0, 8, 'PER', 'Ada  Lee')
        """
        return self._entity_finder.in_texts(texts)

    def emissions(self, X: Iterable[Any]) -> list[NDArray[np.float64]]:
        """Each token's score for each label, as ``(T, K)`` arrays that `chain` takes.

        If the model has edge features, `chain` needs `edges` too.
        """
        batches = self._predictor.batches(X)
        return [rows for batch in batches for rows in unpack(batch.emissions, batch.lengths)]

    def edges(self, X: Iterable[Any]) -> list[NDArray[np.float64]]:
        """What edge features add to each step's transitions, as ``(T, K, K)`` arrays.

        `chain` takes them as `edges`. They are large, so ask for a few sequences at a time.
        """
        results = []
        for emissions, lengths, edges in self._predictor.batches(X):
            shape = *emissions.shape, self.chain.num_tags
            results += unpack(np.asarray(edges) if edges else np.zeros(shape), lengths)
        return results

    def explain(self, sequence: Any) -> list[Explanation]:
        """For each token of one sequence, what spoke for its label and for the runner-up.

        Returns
        -------
        list of Explanation
            Each prints as a summary.

        Examples
        --------
        >>> import fastcrf
        >>> model = fastcrf.train([[["red", "round"]], [["long"]]], [["cherry"], ["leek"]])
        >>> (token,) = model.explain([["red", "long"]])
        >>> token.best.label, list(token.best.contributions), list(token.runner_up.contributions)
        ('leek', ['long'], ['red'])
        """
        return explain(self._predictor, sequence)

    def with_bias(self, bias: Mapping[Label, float]) -> "Model":
        """A new model, in which every token's score for some labels is this much higher.

        ``{"O": -1.0}`` finds more entities, with less precision. The numbers add to any bias that
        the model has, and its probabilities change with them.

        Examples
        --------
        >>> import fastcrf
        >>> model = fastcrf.train([[["a"]], [["a"]], [["a"]]], [["O"], ["O"], ["B-PER"]])
        >>> model.predict([[["a"]]]), model.with_bias({"O": -1.0}).predict([[["a"]]])
        ([['O']], [['B-PER']])
        """
        return Model(replace(self._contents, bias=added(self._contents, bias)))

    def with_constraints(self, constraints: str | Constraints | None) -> "Model":
        """A new model with the same weights, which predicts under these constraints.

        ``train(constraints=...)`` refuses gold labels that break them. To learn from such labels as
        they are and still predict well-formed ones, train without constraints and add them here.

        Parameters
        ----------
        constraints : str, Constraints or None
            A scheme's name, such as ``"BIO"``, or a `Constraints`; bare matrices are in the order
            of `labels`. They take the place of any that the model has, and None removes those.

        Examples
        --------
        >>> import fastcrf
        >>> model = fastcrf.train([[["a"], ["b"]], [["c"]]], [["O", "I-PER"], ["B-PER"]])
        >>> model.predict([[["b"]]]), model.with_constraints("BIO").predict([[["b"]]])
        ([['I-PER']], [['O']])
        """
        contents, old = self._contents, self.chain
        rules = constraints_for(contents.labels, constraints)
        if rules is not None and (lost := [contents.labels[t] for t in unreachable_tags(rules)]):
            warn(
                f"under these constraints the model can never predict {brief(lost)}; "
                "do its labels follow another scheme?"
            )
        options = {name: value for name, value in contents.options.items() if name != "constraints"}
        if isinstance(constraints, str):
            options["constraints"] = constraints
        chain = LinearChain(old.transitions, old.start, old.end, constraints=rules)
        return Model(replace(contents, chain=chain, options=options))

    def save(self, path: saving.PathLike, *, format: str = "fastcrf") -> None:
        """Write the model to one file, atomically. `fastcrf.load` reads it.

        Parameters
        ----------
        format : {"fastcrf", "crfsuite"}
            CRFsuite's keeps the labels and weights, but not `options` or `history`.

        Raises
        ------
        ValueError
            If CRFsuite's format cannot hold the model, as when it has constraints.
        """
        saving.write_atomically(path, files.dumps(self._contents, format))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._contents)

    @cached_property
    def _entity_finder(self) -> EntityFinder:
        return EntityFinder(self._predictor)

    def __getstate__(self) -> bytes:
        return own_format.dumps(self._contents)

    def __setstate__(self, state: bytes) -> None:
        self._contents = own_format.loads(state)

    def __repr__(self) -> str:
        contents = self._contents
        edges = f", with {len(contents.edges.weights):,} edge features" if contents.edges else ""
        return (
            f"<Model of {len(contents.labels):,} labels, {len(contents.vocabulary):,} attributes "
            f"and {len(contents.weights):,} state features{edges}>"
        )


def load(path: saving.PathLike, *, encoding: str | None = None) -> Model:
    """Open a model file: fastcrf's, CRFsuite's, Wapiti's, or CRF++'s as text or binary.

    It is checked in full, and no code in it is run.

    Parameters
    ----------
    encoding : str, optional
        If Wapiti or CRF++ trained the model on text that is not UTF-8, the encoding of that text.

    Raises
    ------
    ValueError
        If the file is truncated, corrupt, of another kind, or from a newer fastcrf.
    """
    return Model(files.read(path, encoding)[0])


# What the rest of fastcrf may ask of a model, besides its public methods


def contents_of(model: Model) -> Contents:
    return model._contents


def layout_of(model: Model) -> Layout:
    return model._contents.layout


def predictor_of(model: Model) -> Predictor:
    return model._predictor
