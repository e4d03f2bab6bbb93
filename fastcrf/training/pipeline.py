"""One fit, from the data to the model. Every way to train comes through `fit`."""

import time
from collections.abc import Callable

from fastcrf._native import threads
from fastcrf._warnings import warn
from fastcrf.chain.schemes import follow_a_scheme
from fastcrf.encoding.labelled import Encoding, Labelled
from fastcrf.model.contents import Contents
from fastcrf.model.model import Model
from fastcrf.model.saving import PathLike
from fastcrf.training.data import TrainingData
from fastcrf.training.features.space import choose_features
from fastcrf.training.held_out import HeldOut
from fastcrf.training.log import TrainingLog
from fastcrf.training.optimisers.base import Optimiser, Problem
from fastcrf.training.optimisers.lbfgs import Lbfgs
from fastcrf.training.optimisers.mistakes import MistakeDriven
from fastcrf.training.optimisers.sgd import StochasticDescent
from fastcrf.training.progress import Progress, progress_bar
from fastcrf.training.settings import Settings

OPTIMISERS: dict[str, Callable[[Problem], Optimiser]] = {
    "lbfgs": Lbfgs,
    "l2sgd": StochasticDescent,
    **dict.fromkeys(["ap", "pa", "arow"], MistakeDriven),
}


def fit(
    settings: Settings,
    read: Callable[[], TrainingData],
    read_held_out: Callable[[Encoding], Labelled] | None = None,
    log: TrainingLog | None = None,
) -> Model:
    """The data comes from functions, so that nothing else holds it once it is compiled."""
    options, log = settings.options, log or TrainingLog()

    # Read
    data = read()
    encoding, counts = data.count(options["min_freq"])

    # Choose features
    space, initial = choose_features(counts, encoding, settings)
    problem = Problem(space, initial, counts, data.tokens, encoding.vocabulary, options)
    optimiser = OPTIMISERS[options["algorithm"]](problem)
    del counts, initial, problem  # before the compiled data takes its memory
    log._features_chosen(space.size, options)
    patience, metric, held_out = options.get("early_stopping"), None, None
    if patience:
        metric = settings.metric or ("f1" if follow_a_scheme(space.labels) else "accuracy")
        options = options | {"early_stopping_metric": metric}
    if read_held_out:
        held_out = HeldOut(read_held_out(encoding), space, with_f1=metric == "f1")

    # Compile
    optimiser.compile(data, settings.num_threads)
    del data  # before the optimiser takes its memory

    def model_so_far() -> Model:
        states, chain = progress.weights[space.sections.states], space.chain(progress.weights)
        contents = Contents(
            space.labels, encoding.vocabulary, space.features, states, chain, encoding.layout,
            options, progress.history(), edges=space.edges(progress.weights),
        )  # fmt: skip
        return Model(contents.pruned())

    # Optimise
    progress = Progress(log, held_out, patience, metric, optimiser.is_noisy)
    saved, total = time.monotonic(), options["max_iterations"] or None
    with threads.limited_to(settings.num_threads), progress_bar(settings.verbose, total) as show:
        for step in optimiser.steps():
            show(progress.add(step))
            if progress.is_out_of_patience():
                break
            if settings.checkpoint and time.monotonic() - saved >= settings.checkpoint_seconds:
                _save_checkpoint(model_so_far(), settings.checkpoint)
                saved = time.monotonic()

    # Finish
    optimiser.judge(progress.weights, progress.kept.loss)
    del optimiser  # before the model takes its memory
    log._optimised()
    model = model_so_far()
    model._log = log
    if settings.checkpoint:
        _save_checkpoint(model, settings.checkpoint)
    return model


def _save_checkpoint(model: Model, path: PathLike) -> None:
    """A checkpoint is there to keep a fit from being lost, so its failure must not lose it."""
    try:
        model.save(path)
    except (OSError, MemoryError) as error:
        reason = str(error) or "out of memory"
        warn(f"the checkpoint could not be saved, but the fit is not lost: {reason}")
