"""fastcrf.train."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from fastcrf.chain.constraints import Constraints
from fastcrf.encoding.targets import Label
from fastcrf.encoding.templates import TemplateSource
from fastcrf.model.model import Model
from fastcrf.model.saving import PathLike
from fastcrf.training.data import held_out_reader, read_training
from fastcrf.training.knowledge import Lexicons, Vectors
from fastcrf.training.pipeline import fit
from fastcrf.training.settings import Settings


def train(
    X: Iterable[Any],
    y: Iterable[Any],
    *,
    templates: TemplateSource | None = None,
    lexicons: Lexicons | None = None,
    vectors: Vectors | None = None,
    tokenizer: str | None = None,
    template_syntax: str | None = None,
    edge_attributes: Collection[str] | None = None,
    algorithm: str | None = "lbfgs",
    sample_weight: ArrayLike | None = None,
    labels: Iterable[Label] | None = None,
    constraints: str | Constraints | None = None,
    start_end: bool = False,
    warm_start: Model | None = None,
    X_dev: Iterable[Any] | None = None,
    y_dev: Iterable[Any] | None = None,
    early_stopping: int | None = None,
    early_stopping_metric: str | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 300,
    n_jobs: int | None = None,
    verbose: bool = False,
    **options: Any,
) -> Model:
    """Train a CRF on labelled sequences.

    It minimises ``sum(sample_weight * nll) + c1 |w|_1 + c2 |w|^2``, as CRFsuite does.

    Parameters
    ----------
    X : iterable of sequences
        A sequence is a list of tokens, each a dict or a list of attribute names. It may also be a
        ``(T, D)`` array, a SciPy sparse matrix or a DataFrame; see :doc:`/reference/input`. With
        `templates`, a token is a string, or a tuple with a string for each column.
    y : iterable of label sequences
        A label is a string or an integer; None if it is unknown; or a set of candidates.
    templates : str or Path, optional
        Make the attributes from text: ``"words"``, ``"characters"``, templates written out, or the
        `Path` of a file of them. With `lexicons`, `vectors` or `tokenizer`, the default is a
        preset. The model keeps all four.
    lexicons : dict, optional
        By name: a list of phrases, a dict with a value for each word, or the path of a file of
        either. Templates that do not name one get the usual lines for it.
    vectors : path or dict, optional
        Word vectors: a text file of word2vec or GloVe, or a vector for each word.
    tokenizer : {"words", "characters", "spaces"}, optional
        How `Model.extract` is to cut raw text; see `fastcrf.tokenize`.
    template_syntax : {"crfpp", "wapiti"}, optional
        That of your own templates. By default the warm start's, or else ``"crfpp"``.
    edge_attributes : list of str, optional
        Attributes whose names start so also get edge features: a weight for each pair of the
        previous label and the token's own. So do those of a ``B`` line with macros. Only pairs
        that occur get one, unless `all_possible_transitions` is set. They need ``"lbfgs"``, and a
        warm start inherits them.
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}
        L-BFGS, or one of four online algorithms.
    sample_weight : (len(X),) array, optional
        Each sequence counts this many times.
    labels : list, optional
        All the labels, in order. By default, those of `y` in order of appearance.
    constraints : str or Constraints, optional
        Holds in training and in prediction: a scheme's name, such as ``"BIO"``, or a `Constraints`.
        One made from bare matrices needs `labels`, unless the labels are its indices.
    start_end : bool
        Also learn a weight for each label as the first and as the last of a sequence.
    warm_start : Model, optional
        Start from this model's weights. The data may bring new attributes and labels.
    X_dev, y_dev : optional
        Held-out data, scored at each iteration in the model's `history`.
    early_stopping : int, optional
        Stop after this many iterations without a better held-out score, and keep the best.
    early_stopping_metric : {"f1", "accuracy", "loss"}, optional
        That score. By default the F1 of entities if the labels follow a scheme, and else accuracy.
    checkpoint : path, optional
        Save the model there now and then, and at the end. To resume a fit that was killed, pass
        ``warm_start=fastcrf.load(checkpoint)``.
    checkpoint_seconds : float
        The time between those saves.
    n_jobs : int, optional
        Threads; -1 is every core. By default `fastcrf.get_num_threads()`.
    verbose : bool
        Show progress bars, for the loss and for reading vectors, on stderr.
    **options
        Those of the algorithm, which :doc:`/reference/training` lists. The main ones are the
        penalties ``c1=0`` and ``c2=1``, and `max_iterations`, which by default has no limit.

    Returns
    -------
    Model

    Examples
    --------
    >>> X = [[{"word": "Ada"}, {"word": "sings"}], [{"word": "sings"}]]
    >>> model = train(X, [["NAME", "VERB"], ["VERB"]], c2=0.1)
    >>> model.predict([[{"word": "Ada"}]])
    [['NAME']]
    >>> train([["Ada", "sings"]], [["NAME", "VERB"]], templates="words").predict([["Eva", "rings"]])
    [['NAME', 'VERB']]
    """
    settings = Settings(
        algorithm, options, constraints=constraints, start_end=start_end, warm_start=warm_start,
        early_stopping=early_stopping, early_stopping_metric=early_stopping_metric,
        checkpoint=checkpoint, checkpoint_seconds=checkpoint_seconds, n_jobs=n_jobs,
        verbose=verbose,
    )  # fmt: skip
    read_held_out = held_out_reader(X_dev, y_dev, settings)
    encoding = settings.new_encoding(
        templates, labels, lexicons=lexicons, vectors=vectors, tokenizer=tokenizer,
        template_syntax=template_syntax, edge_attributes=edge_attributes,
    )  # fmt: skip
    return fit(settings, partial(read_training, X, y, encoding, sample_weight), read_held_out)
