"""The stages of one fit, in the order in which they come."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastcrf._native import threads
from fastcrf._native.encoding import Vocabulary
from fastcrf._warnings import warn
from fastcrf.chain.constraints import Constraints, constraints_for
from fastcrf.encoding.coverage import Coverage
from fastcrf.encoding.frames import KnownColumns
from fastcrf.encoding.labelled import Labelled, read_labelled
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.reader import Reader
from fastcrf.encoding.targets import UNKNOWN, HeldOutIndex, Label, TargetReader
from fastcrf.model import saving
from fastcrf.model.contents import Contents
from fastcrf.model.model import Model
from fastcrf.training import counts, labelling, lbfgs, online
from fastcrf.training.log import TrainingLog
from fastcrf.training.monitor import Development, Record, progress_bar
from fastcrf.training.objective import Likelihood
from fastcrf.training.options import count, flag, number, resolve
from fastcrf.training.rotation import RotatedLikelihood, is_worth_rotating
from fastcrf.training.space import Space


class Fit:
    """Checks the settings of `train`, then: `read`, `choose_features`, `steps`, `finish`."""

    def __init__(
        self,
        algorithm: str | None,
        options: Mapping[str, Any],
        *,
        labels: Iterable[Label] | None = None,
        constraints: str | Constraints | None = None,
        start_end: bool = False,
        warm_start: Model | None = None,
        early_stopping: int | None = None,
        checkpoint: saving.PathLike | None = None,
        checkpoint_seconds: float = 300,
        n_jobs: int | None = None,
    ) -> None:
        self.options = resolve(algorithm, options) | {"start_end": flag("start_end", start_end)}
        if isinstance(early_stopping, bool):
            raise TypeError("early_stopping must be a number of iterations, such as 10, or None")
        if early_stopping is not None:
            self.options["early_stopping"] = count("early_stopping", early_stopping, 1)
        if isinstance(constraints, str):
            self.options["constraints"] = constraints
        if not isinstance(warm_start, Model | None):
            raise TypeError(f"warm_start must be a Model or None, got {type(warm_start).__name__}")
        if checkpoint is not None:
            saving.check_writable(checkpoint)
        self.checkpoint = checkpoint
        self.checkpoint_seconds = number("checkpoint_seconds", checkpoint_seconds)
        self.constraints, self.num_threads = constraints, threads.count_for(n_jobs)

        self.warm = None if warm_start is None else warm_start._contents
        self.vocabulary, self.layout = Vocabulary(), Layout()
        if self.warm is not None:
            self.vocabulary.merge(self.warm.vocabulary, np.arange(len(self.warm.vocabulary)), True)
        self.index = labelling.start_index(
            labels, constraints, self.warm.labels if self.warm else []
        )
        self.log = TrainingLog()

    def check_development(self, X_dev: Any, y_dev: Any) -> None:
        if (X_dev is None) != (y_dev is None):
            raise ValueError("pass both X_dev and y_dev, or neither")
        if X_dev is None and "early_stopping" in self.options:
            raise ValueError("early_stopping needs X_dev and y_dev")

    def read(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Labelled:
        tokens = Reader(self.vocabulary, self.layout, learn=True)
        return read_labelled(X, y, tokens, TargetReader(self.index), sample_weight)

    def count(self, data: Labelled) -> counts.Counts:
        if (data.targets.tags == UNKNOWN).all():
            raise ValueError("there is no training data: X and y hold no labelled token")
        return counts.count(data, len(self.vocabulary), len(self.index))

    def choose_features(self, observed: counts.Counts) -> None:
        if not self.layout.has_transitions:
            observed.chain[:-2] = -1  # below any min_freq
        if self.layout.frame_columns and self.layout.templates is None:
            is_in_use = observed.uses > 0
            is_in_use[: len(self.warm.vocabulary) if self.warm else 0] = True
            KnownColumns(self.vocabulary, self.layout.frame_columns).warn_of_both_kinds(is_in_use)
        labels = list(self.index)
        constraints = constraints_for(labels, self.constraints)
        self.space = Space(observed, labels, constraints, self.options, self.warm)
        odd = Vocabulary()
        odd.merge(self.vocabulary, self.space.odd_attributes[:5], True)
        self.space.odd_names = odd.names()
        self.log._features_chosen(len(self.space.start), self.options)

    def read_development(self, X_dev: Any, y_dev: Any) -> Development | None:
        if X_dev is None:
            return None
        tokens = Reader(self.vocabulary, self.layout, learn=False, name="X_dev")
        labels = TargetReader(HeldOutIndex(self.index, closed=True), "y_dev")
        development = Development(read_labelled(X_dev, y_dev, tokens, labels), self.space)
        (coverage := Coverage()).add(development.examples)
        coverage.warn_if_blind("X_dev")
        return development

    def steps(self, data: Labelled) -> Iterable[lbfgs.Step]:
        """These keep their own form of the data, so the caller may let go of it."""
        space, options, num_threads = self.space, self.options, self.num_threads
        if options["algorithm"] != "lbfgs":
            return online.steps(data, space, options)
        if not is_worth_rotating(data, space, options):
            return lbfgs.minimise(Likelihood(data, space, num_threads), space, options, num_threads)
        rotated = RotatedLikelihood(data, space, options, num_threads)
        return map(rotated.turn_back, lbfgs.minimise(rotated, space, options, num_threads))

    def finish(
        self, steps: Iterable[lbfgs.Step], development: Development | None, verbose: bool
    ) -> Model:
        noisy, saved = self.options["algorithm"] == "l2sgd", time.monotonic()
        record = Record(development, self.options.get("early_stopping"), noisy)
        total = self.options["max_iterations"] or None
        with threads.limited_to(self.num_threads), progress_bar(verbose, total) as show:
            for step in steps:
                show(latest := record.add(step))
                if latest.iteration:
                    held_out = development.details(list(self.index)) if development else {}
                    self.log._iterated(latest, step.details | held_out)
                if record.is_out_of_patience():
                    break
                if self.checkpoint and time.monotonic() - saved >= self.checkpoint_seconds:
                    _save_checkpoint(self._model(record), self.checkpoint)
                    saved = time.monotonic()
        if isinstance(steps, online.Descent):
            steps.warn_if_failed(record.weights, record.iterations[record.kept].loss)
        self.log._optimised()
        model = self._model(record)
        model._log = self.log
        if self.checkpoint:
            _save_checkpoint(model, self.checkpoint)
        return model

    def _model(self, record: Record) -> Model:
        space, weights = self.space, record.weights
        contents = Contents(
            list(self.index), self.vocabulary, space.features, weights[: space.num_states],
            space.chain(weights), self.layout, self.options, record.history(),
        )  # fmt: skip
        return Model(contents.pruned())


def _save_checkpoint(model: Model, path: saving.PathLike) -> None:
    """A checkpoint is there to keep a fit from being lost, so its failure must not lose it."""
    try:
        model.save(path)
    except (OSError, MemoryError) as error:
        reason = str(error) or "out of memory"
        warn(f"the checkpoint could not be saved, but the fit is not lost: {reason}")
