"""The estimator."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import wraps
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastcrf._native import threads
from fastcrf.chain.arrays import ONE_WEIGHT_EACH, check_shape
from fastcrf.chain.constraints import Constraints
from fastcrf.crfsuite import Tagger
from fastcrf.crfsuite.trainer import parse_option
from fastcrf.encoding.errors import sequences_of
from fastcrf.encoding.labelled import checked_weights
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import Label
from fastcrf.encoding.templates import TemplateSource
from fastcrf.evaluation.gold import paired, verdicts
from fastcrf.model import crfsuite_format, files, saving
from fastcrf.model.model import Known, Model, contents_of, load
from fastcrf.training.knowledge import Lexicons, Vectors
from fastcrf.training.log import TrainingLog
from fastcrf.training.options import NO_CLASS_WEIGHT
from fastcrf.training.train import train

# The parameters that fastcrf.train does not take as they are.
_OWN_PARAMETERS = ("model_filename", "keep_tempfiles", "trainer_cls", "warm_start")
# A subclass may use these names for something else, as when it makes attributes from its `vectors`.
# They stay its own if its class defines them, or if it has an __init__ that does not pass them on.
_SHARED_NAMES = (
    "templates", "lexicons", "vectors", "tokenizer", "early_stopping_metric", "template_syntax",
    "edge_attributes",
)  # fmt: skip
_PEER_CACHES = ("_tagger", "_info_cached")

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _refusing_class_weight(method: _Method) -> _Method:
    """With advice, and with no parameter for scikit-learn to find in the signature."""

    @wraps(method)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if "class_weight" in keywords:
            raise TypeError(NO_CLASS_WEIGHT)
        return method(*arguments, **keywords)

    return cast(_Method, checked)


def _noting_keywords(init: _Method) -> _Method:
    """Of a subclass's call. The parameters alone would not show which of them it gave as None."""

    @wraps(init)
    def noted(self: "CRF", *arguments: Any, **keywords: Any) -> None:
        if _has_own_init(self) and (names := set(_SHARED_NAMES).intersection(keywords)):
            self._passed_on = frozenset(names)
        init(self, *arguments, **keywords)

    return cast(_Method, noted)


class ModelFile(NamedTuple):
    """`name` is the estimator's `model_filename`, or None: there is no temporary file."""

    name: str | None


class CRF(BaseEstimator):
    """A linear-chain CRF over features, with sklearn-crfsuite's interface.

    A sample is a whole sequence. The predict methods give a 1-D object array, with an item for
    each. The fitted attributes, whose names end in ``_``, are None before `fit`.

    Parameters
    ----------
    templates, template_syntax, lexicons, vectors, tokenizer, edge_attributes
        How to make features, as in `fastcrf.train`.
    algorithm, labels, constraints, start_end, early_stopping, early_stopping_metric
        As in `fastcrf.train`.
    checkpoint, checkpoint_seconds, n_jobs, verbose
        As in `fastcrf.train`.
    c1, c2, max_iterations, and the others
        The algorithm's options, which :doc:`/reference/training` lists. None means the default.
    model_filename : path, optional
        `fit` saves the model there: in CRFsuite's format, unless the model needs fastcrf's. Without
        `fit`, the model is loaded from there when first used.
    keep_tempfiles : bool
        Has no effect, since no temporary file is made.
    trainer_cls : None
        Anything else is an error.
    warm_start : bool
        Make `fit` start from the current model, if there is one.

    Notes
    -----
    A subclass may use the parameters of the first group, or `early_stopping_metric`, for something
    of its own. If it has its own ``__init__``, they are the CRF's only when it passes them on.

    Examples
    --------
    >>> X = [[{"word": "Ada"}, {"word": "sings"}], [{"word": "sings"}]]
    >>> CRF(c2=0.1).fit(X, [["NAME", "VERB"], ["VERB"]]).predict(X).tolist()
    [['NAME', 'VERB'], ['VERB']]
    >>> crf = CRF(templates="words").fit([["Ada", "sings"]], [["B-PER", "O"]])
    >>> crf.model_.extract(["Ada sings"])[0][0].text
    'Ada'
    """

    _model: Model | None = None
    _log: TrainingLog | None = None
    _described: dict[str, Any]
    _passed_on = frozenset[str]()
    templates = lexicons = vectors = tokenizer = early_stopping_metric = None
    template_syntax = edge_attributes = None

    @_refusing_class_weight
    @_noting_keywords
    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: saving.PathLike | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: None = None,
        *,
        labels: Iterable[Label] | None = None,
        constraints: str | Constraints | None = None,
        start_end: bool = False,
        warm_start: bool = False,
        early_stopping: int | None = None,
        checkpoint: saving.PathLike | None = None,
        checkpoint_seconds: float = 300,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        templates: TemplateSource | None = None,
        lexicons: Lexicons | None = None,
        vectors: Vectors | None = None,
        tokenizer: str | None = None,
        early_stopping_metric: str | None = None,
        template_syntax: str | None = None,
        edge_attributes: Collection[str] | None = None,
    ) -> None:
        given = dict(locals())
        self.__dict__.update({name: given[name] for name in _defaults_for(self)})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, as in any estimator."""
        params: dict[str, Any] = super().get_params(deep)
        for name in () if _has_own_init(self) else _subclass_names(self):
            del params[name]
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in any estimator."""
        if "class_weight" in params and "class_weight" not in self.get_params(deep=False):
            raise ValueError(NO_CLASS_WEIGHT)
        super().set_params(**params)
        return self

    @_refusing_class_weight
    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Any],
        X_dev: Iterable[Any] | None = None,
        y_dev: Iterable[Any] | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train as `fastcrf.train` does. If that fails, the current model stays.

        If only the saving to `model_filename` fails, the estimator has the new model.
        """
        if self.trainer_cls is not None:
            raise ValueError(
                "trainer_cls must be None; follow a fit with verbose or model_.history"
            )
        if not isinstance(self.warm_start, bool | np.bool_):
            raise TypeError(f"warm_start must be True or False, got {self.warm_start!r}")
        if self.model_filename is not None:
            saving.check_writable(self.model_filename)
        names = [name for name in _defaults_for(self) if name not in _OWN_PARAMETERS]
        options = {name: parse_option(name, getattr(self, name)) for name in names}
        y, y_dev = _spelled_out(y, "y"), None if y_dev is None else _spelled_out(y_dev, "y_dev")
        warm = self._model if self.warm_start else None  # never the file: folds would share it
        model = train(
            X, y, X_dev=X_dev, y_dev=y_dev, sample_weight=sample_weight, warm_start=warm, **options
        )
        self._model, self._log, self._described = model, model._log, {}
        if self.model_filename is not None:
            model.save(self.model_filename, format=_format_for(model))
        return self

    def predict(self, X: Iterable[Any], *, known: Known = None) -> NDArray[np.object_]:
        """The most probable labels, as a 1-D object array of lists.

        Here and in the other predict methods, `known` fixes some labels, as in `fastcrf.Model`.
        """
        return self._each(Model.predict, X, known=known)

    def predict_single(self, xseq: Any) -> Any:
        """`predict` for one sequence."""
        return self.predict([xseq])[0]

    def predict_marginals(self, X: Iterable[Any], *, known: Known = None) -> NDArray[np.object_]:
        """For each sequence, a list with a ``{label: probability}`` dict for each token."""
        return self._each(Model.predict_marginals, X, known=known)

    def predict_marginals_single(self, xseq: Any) -> Any:
        """`predict_marginals` for one sequence."""
        return self.predict_marginals([xseq])[0]

    def predict_proba(self, X: Iterable[Any], *, known: Known = None) -> NDArray[np.object_]:
        """For each sequence, a ``(T, K)`` array of probabilities in the order of `classes_`."""
        return self._each(Model.predict_proba, X, known=known)

    def predict_nbest(
        self, X: Iterable[Any], n: int, *, known: Known = None
    ) -> NDArray[np.object_]:
        """For each sequence, up to `n` ``(labels, probability)`` pairs."""
        return self._each(Model.predict_nbest, X, n, known=known)

    def predict_spans(self, X: Iterable[Any], *, known: Known = None) -> NDArray[np.object_]:
        """For each sequence, its entities as ``(start, end, label, probability)``."""
        return self._each(Model.predict_spans, X, known=known)

    def score(
        self, X: Iterable[Any], y: Iterable[Any], *, sample_weight: ArrayLike | None = None
    ) -> float:
        """Token accuracy. Unknown labels are left out, and any of a token's candidates is right."""
        weights = None if sample_weight is None else checked_weights(sample_weight)
        by_sequence = [verdicts(*pair) for pair in paired(y, self.predict(X))]
        tallies = [(sum(each), len(each)) for each in by_sequence]
        if weights is not None:
            check_shape(weights, (len(tallies),), "sample_weight", ONE_WEIGHT_EACH)
        each = np.ones(len(tallies)) if weights is None else weights
        right, known = each @ np.reshape(tallies, (-1, 2))
        if not known:
            raise ValueError("y holds no labelled token to score")
        return float(right / known)

    @property
    def model_(self) -> Model | None:
        """The fitted `fastcrf.Model`."""
        if self._model is None and self.__sklearn_is_fitted__():
            self._model = load(self.model_filename)
        return self._model

    @property
    def classes_(self) -> Any:
        """The labels, as a list in the order of their tags."""
        return self._describe("labels")

    @property
    def attributes_(self) -> Any:
        """The attributes that have a weight, as a list."""
        return self._describe("attributes")

    @property
    def num_attributes_(self) -> int | None:
        """How many attributes have a weight."""
        return None if self.model_ is None else len(contents_of(self.model_).vocabulary)

    @property
    def state_features_(self) -> Any:
        """``{(attribute, label): weight}``, for the weights that are not 0."""
        return self._describe("state_features")

    @property
    def edge_features_(self) -> Any:
        """``{(attribute, from, to): weight}``, for the weights that are not 0."""
        return self._describe("edge_features")

    @property
    def transition_features_(self) -> Any:
        """``{(from, to): weight}``, for the weights that are not 0."""
        return self._describe("transition_features")

    @property
    def size_(self) -> int | None:
        """The size of the model's file, in bytes."""
        model = self.model_
        return None if model is None else len(files.dumps(contents_of(model), _format_for(model)))

    @property
    def tagger_(self) -> Tagger | None:
        """An open `fastcrf.crfsuite.Tagger` of the model."""
        if self.model_ is None:
            return None
        described = self.__dict__.setdefault("_described", {})
        tagger: Tagger = described.setdefault("tagger", Tagger())
        if tagger._model is None:
            tagger._use(self.model_)
        return tagger

    @property
    def training_log_(self) -> TrainingLog | None:
        """The log of the last `fit`, like a `fastcrf.crfsuite.Trainer`'s ``logparser``."""
        return self._log

    @property
    def modelfile(self) -> ModelFile:
        """Its ``name`` is the path of the model's file, or None."""
        return ModelFile(None if self.model_filename is None else os.fspath(self.model_filename))

    def _describe(self, name: str) -> Any:
        """One of the model's properties, kept because programs index it in loops."""
        if self.model_ is None:
            return None
        if name not in (described := self.__dict__.setdefault("_described", {})):
            described[name] = getattr(self.model_, name)
        return described[name]

    def _each(
        self, method: Callable[..., list[Any]], *arguments: Any, known: Known
    ) -> NDArray[np.object_]:
        if self.model_ is None:
            missing = (
                "" if self.model_filename is None else f", and {self.model_filename} is missing"
            )
            raise NotFittedError(f"this CRF is not fitted yet{missing}; call fit first")
        with threads.limited_to(threads.count_for(self.n_jobs)):
            results = method(self.model_, *arguments, known=known)
        return np.fromiter(results, object, len(results))

    def __sklearn_is_fitted__(self) -> bool:
        path = self.model_filename
        return self._model is not None or (path is not None and os.path.exists(path))

    def __sklearn_tags__(self) -> Any:
        # Not a classifier: scikit-learn would try to stratify lists of labels.
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_described"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "modelfile" in state:
            state = _from_peer(state)
        self.__dict__.update(_defaults_for(self) | state)  # a pickle may lack newer parameters


_DEFAULTS = {name: each.default for name, each in inspect.signature(CRF).parameters.items()}


def _defaults_for(crf: CRF) -> dict[str, Any]:
    """Of the parameters that are the CRF's, and not a subclass's."""
    taken = _subclass_names(crf)
    return {name: value for name, value in _DEFAULTS.items() if name not in taken}


def _subclass_names(crf: CRF) -> set[str]:
    if _has_own_init(crf):
        return set(_SHARED_NAMES) - crf._passed_on
    return {name for name in _SHARED_NAMES if getattr(type(crf), name) is not None}


def _has_own_init(crf: CRF) -> bool:
    return type(crf).__init__ is not CRF.__init__


def _from_peer(peer: dict[str, Any]) -> dict[str, Any]:
    """The state of a pickled `sklearn_crfsuite.CRF` as ours. Its parameters have the same names."""
    state = {name: value for name, value in peer.items() if name not in _PEER_CACHES}
    file = state.pop("modelfile").__getstate__()
    if not file["auto"]:  # the model stays in the user's file, and loads when it is first used
        state["model_filename"] = file["name"]
    elif (data := file.get("__FILE_RESOURCE_DATA__")) is not None:
        state["_model"] = Model(files.loads(data))
    if (log := state.pop("training_log_", None)) is not None:
        state["_log"] = TrainingLog()
        vars(state["_log"]).update(vars(log))
    return state


def _format_for(model: Model) -> str:
    """CRFsuite's, as in sklearn-crfsuite, if the model that comes back from it acts the same."""
    contents = contents_of(model)
    fits = contents.layout == Layout(named=True) and not crfsuite_format.obstacle(contents)
    return "crfsuite" if fits else "fastcrf"


def _spelled_out(y: Iterable[Any], name: str) -> Iterable[Any]:
    """sklearn-crfsuite takes a string, such as "BES", as a sequence of one-letter labels."""
    lists = (list(each) if isinstance(each, str) else each for each in sequences_of(y, name))
    return lists if isinstance(y, Iterator) else list(lists)
