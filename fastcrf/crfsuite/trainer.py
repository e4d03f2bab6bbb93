"""The trainer."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from operator import index
from typing import Any, NamedTuple

import numpy as np

from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.crfsuite import items
from fastcrf.encoding.dense import assemble
from fastcrf.encoding.errors import as_list
from fastcrf.encoding.examples import Examples, Tokens
from fastcrf.encoding.labelled import Encoding, Labelled
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.targets import LabelIndex, TargetReader
from fastcrf.model import saving
from fastcrf.training.data import LocalData
from fastcrf.training.log import TrainingLog
from fastcrf.training.options import DEFAULTS, OPTIONS, resolve
from fastcrf.training.pipeline import fit
from fastcrf.training.settings import Settings


class CRFSuiteError(Exception):
    """For programs that catch it. fastcrf raises ValueError, TypeError and OSError instead."""


class _Instance(NamedTuple):
    tokens: Tokens
    labels: list[str]
    group: int


class BaseTrainer:
    """Collects sequences and trains on them. `message` receives the log.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, optional
    params : dict, optional
        For `set_params`.
    verbose : bool
        Print the log.

    Attributes
    ----------
    logparser : TrainingLog or None
        The record of the last fit.
    verbose : bool
    """

    logparser: TrainingLog | None = None
    verbose = True

    def __new__(cls, *_: Any, **__: Any) -> Any:
        # python-crfsuite's trainer works even if a subclass never calls its __init__.
        self = super().__new__(cls)
        BaseTrainer.select(self, "lbfgs")
        BaseTrainer.clear(self)
        return self

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, Any] | None = None,
        verbose: bool = True,
    ) -> None:
        if algorithm is not None:
            self.select(algorithm)
        self.set_params(params or {})
        self.verbose = verbose

    def append(self, xseq: Any, yseq: Iterable[str | bytes], group: int = 0) -> None:
        """Add a copy of a sequence and its labels. `train` can hold one `group` out."""
        tokens = items.encode(xseq, self._vocabulary, len(self._instances))
        labels, length = list(map(items.text_label, as_list(yseq))), len(tokens.bounds) - 1
        if len(labels) != length:
            raise ValueError(f"expected a label for each of {length} tokens, got {len(labels)}")
        self._instances.append(_Instance(tokens, labels, index(group)))

    def clear(self) -> None:
        """Forget every sequence."""
        self._vocabulary = Vocabulary()
        self._instances: list[_Instance] = []

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Choose the algorithm, with its default parameters."""
        if type != "crf1d":
            raise ValueError(f"type must be 'crf1d', got {type!r}")
        self._options = resolve(algorithm, {})
        self._algorithm = self._options.pop("algorithm")
        self._options["max_iterations"] = self._options["max_iterations"] or 2**31 - 1

    def params(self) -> list[str]:
        """The names of the algorithm's parameters."""
        return list(_option_names(self._algorithm))

    def get(self, name: str) -> Any:
        """One parameter's value."""
        return self._options[self._option(name)]

    def set(self, name: str, value: Any) -> None:
        """Set one parameter, to a value or to its text."""
        option = self._option(name)
        given = {option: parse_option(option, value)}
        self._options[option] = resolve(self._algorithm, given)[option]

    def get_params(self) -> dict[str, Any]:
        """Every parameter's value."""
        return {name: self.get(name) for name in self.params()}

    def set_params(self, params: Mapping[str, Any]) -> None:
        """`set` each of these."""
        for name, value in params.items():
            self.set(name, value)

    def help(self, name: str) -> str:
        """What a parameter means."""
        return OPTIONS[self._option(name)].meaning

    def train(self, model: saving.PathLike | bytes, holdout: int = -1) -> None:
        """Train, and write CRFsuite's format to the path `model`, unless that is empty.

        The sequences of group `holdout`, unless it is negative, are only scored, at each iteration.
        """
        if path := os.fsdecode(model):
            saving.check_writable(path)
        training, held_out = self._split(holdout)
        labels = dict.fromkeys(label for each in self._instances for label in each.labels)
        encoding = Encoding(self._vocabulary, LabelIndex(labels), Layout(named=True))
        self.logparser = log = TrainingLog(self._report)
        trained = fit(
            Settings(self._algorithm, self._options),
            lambda: LocalData(_labelled(training, encoding), encoding),
            partial(_labelled, held_out) if held_out else None,
            log,
        )
        if path:
            trained.save(path, format="crfsuite")
        log._write("end", ["Storing the model", repr(trained), ""])

    def message(self, message: str) -> None:
        """Receives the log, a line at a time."""
        if self.verbose:
            print(message, end="")

    def _split(self, holdout: int) -> tuple[list[_Instance], list[_Instance]]:
        filled = [each for each in self._instances if each.labels]
        training = [each for each in filled if holdout < 0 or each.group != holdout]
        held_out = [each for each in filled if 0 <= holdout == each.group]
        if not training:
            raise ValueError("there is no training data: append a sequence that is not held out")
        if holdout >= 0 and not held_out:
            raise ValueError(f"holdout is {holdout}, but no sequence was appended to that group")
        return training, held_out

    def _option(self, name: str) -> str:
        if name not in (names := _option_names(self._algorithm)):
            raise ValueError(
                f"{self._algorithm} has no parameter {name!r}; it has {', '.join(names)}"
            )
        return names[name]

    def _report(self, event: str, text: str, *details: Any) -> None:
        *lines, last = text.splitlines(keepends=True)
        for line in lines:
            self.message(line)
        self._completed: tuple[Any, ...] | None = (f"on_{event}", text, *details)
        try:
            self.message(last)
        finally:
            self._completed = None


class Trainer(BaseTrainer):
    """A `BaseTrainer` that, when verbose, passes each part of the log to an ``on_*`` method.

    Examples
    --------
    >>> trainer = Trainer("ap", {"max_iterations": 2}, verbose=False)
    >>> trainer.append([{"word": "Ada"}, {"word": "sings"}], ["NAME", "VERB"])
    >>> trainer.train("")
    >>> [iteration["loss"] for iteration in trainer.logparser.iterations]
    [0.5, 0.0]
    """

    _completed = None

    def message(self, message: str) -> None:
        """Receives the log, a line at a time, and calls a hook at the end of each part."""
        if self.verbose and self._completed is not None:
            hook, *arguments = self._completed
            getattr(self, hook)(*arguments)

    def on_start(self, log: str) -> None:
        """A hook that receives its part of the log, and prints it."""
        print(log, end="")

    on_featgen_end = on_prepared = on_prepare_error = on_optimization_end = on_end = on_start

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """A hook that fires once the features are chosen, with a `percent` of 100."""
        print(log, end="")

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        """A hook for each iteration. `info` is its item in ``logparser.iterations``."""
        print(log, end="")


def _option_names(algorithm: str) -> dict[str, str]:
    """fastcrf's name for each of the algorithm's parameters, by CRFsuite's."""
    return {OPTIONS[name].crfsuite_name or name: name for name in DEFAULTS[algorithm]}


def parse_option(name: str, value: Any) -> Any:
    """CRFsuite takes any of its options as text. `name` is fastcrf's."""
    if not isinstance(value, str) or name not in OPTIONS or name == "linesearch":
        return value
    try:
        number = float({"true": "1", "false": "0"}.get(value.lower(), value))
    except ValueError:
        raise ValueError(f"{name} must be a number, got {value!r}") from None
    return int(number) if number.is_integer() else number


def _labelled(instances: list[_Instance], encoding: Encoding) -> Labelled:
    targets = TargetReader(encoding.labels)
    for each in instances:
        targets.add(each.labels, len(each.labels))
    lengths = np.array([len(each.labels) for each in instances], np.int64)
    tokens = Tokens.joined([each.tokens for each in instances])
    examples = Examples(lengths, tokens, *assemble([], int(lengths.sum())))
    return Labelled(examples, targets.finish(), np.ones(len(instances)))
