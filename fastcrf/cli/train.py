"""Train a tagger on corpus files."""

import argparse
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fastcrf._escaping import visible
from fastcrf.cli import arguments, figures, scores
from fastcrf.cli.interrupts import ctrl_c_put_off
from fastcrf.cli.output import counted, note
from fastcrf.corpus.files import Corpus
from fastcrf.corpus.lines import display_name
from fastcrf.corpus.sentence import Request
from fastcrf.encoding.examples import locate
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.templates import TemplateSource
from fastcrf.evaluation.scheme_choice import (
    SCHEMES,
    Adherence,
    adherence,
    closest_scheme,
    fits_any_length,
)
from fastcrf.model.model import Model, load
from fastcrf.training.fit import Fit
from fastcrf.training.lbfgs import Step
from fastcrf.training.options import DEFAULTS
from fastcrf.training.train import use_templates

# Where the command differs from fastcrf.train, whose defaults are CRFsuite's.
OWN_DEFAULTS = {"c1": 0.05, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}

_HELP = {
    "c1": "L1 penalty, which makes the model smaller",
    "c2": "L2 penalty",
    "max_iterations": "0 is no limit for lbfgs",
    "min_freq": "drop features that occur less often",
    "all_possible_states": "pair each attribute with every label",
    "all_possible_transitions": "also weigh transitions that never occur",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s FILE... -o MODEL [options]"
    add("files", nargs="+", metavar="FILE", help="labelled sequences; - is standard input")
    add("-o", "--output", required=True, metavar="MODEL", help="where to save the model")
    arguments.add_force_option(parser)
    add("--dev", metavar="FILE", help="held-out data, scored at each iteration and at the end")
    add("--template", help=f"{', '.join(PRESETS)} or a file of templates (default: words)")
    add(
        "--scheme",
        type=str.upper,
        choices=[*SCHEMES, "NONE"],
        help="decode under this tag scheme (default: the one that the labels follow)",
    )
    figures.add_plot_option(parser, "the training curve")
    arguments.add_file_options(parser).add_argument(
        "--segment",
        action="store_true",
        help="learn to split text into the corpus's words, with the characters preset by default",
    )

    add = parser.add_argument_group("training").add_argument
    add("--algorithm", choices=DEFAULTS, default="lbfgs", help="default: lbfgs")
    for name, default in _option_defaults().items():
        flag, shown = "--" + name.replace("_", "-"), OWN_DEFAULTS.get(name, default)
        users = [algorithm for algorithm, options in DEFAULTS.items() if name in options]
        about = _HELP.get(name, "") + f" [{', '.join(users)}]" * (len(users) < len(DEFAULTS))
        about = f"{about} (default: {shown})".strip()
        if isinstance(default, bool):
            add(flag, action=argparse.BooleanOptionalAction, help=about)
        else:
            kind = int if default is None else type(default)
            add(flag, type=kind, metavar={int: "N", float: "X"}.get(kind, "NAME"), help=about)
    add("--start-end", action="store_true", help="weigh each label as the first and as the last")
    add("--early-stopping", type=int, metavar="N", help="stop after N iterations no better on dev")
    add("--warm-start", metavar="MODEL", help="start from its weights, templates and columns")
    add("--checkpoint", metavar="MODEL", help="save the unfinished model there now and then")
    add("--checkpoint-seconds", type=float, default=300, metavar="X", help="default: 300")
    add("--threads", type=arguments.positive, metavar="N", help="default: every core")
    add("--scheduler", metavar="ADDRESS", help="train on the workers of this Dask scheduler")


def run(options: argparse.Namespace) -> None:
    started = time.perf_counter()
    _check_paths(options)
    with ExitStack() as connection:
        model = _train(options, connection)
    seconds = time.perf_counter() - started
    print(
        f"saved {options.output}: {counted(len(model._contents.weights), 'feature')} after "
        f"{counted(model.history[-1].iteration, 'iteration')}, in {seconds:.1f} s"
    )
    if options.plot:
        figures.save_plot(options.plot, "training_curve", model)


def training_options(options: argparse.Namespace) -> dict[str, Any]:
    """What was given, over the command's defaults for the algorithm."""
    own = DEFAULTS[options.algorithm].keys() & OWN_DEFAULTS.keys()
    given = {name: getattr(options, name) for name in _option_defaults()}
    return {name: OWN_DEFAULTS[name] for name in own} | {
        name: value for name, value in given.items() if value is not None
    }


def _option_defaults() -> dict[str, Any]:
    """Every algorithm's options, each with its default in the first algorithm that has it."""
    merged: dict[str, Any] = {}
    for options in DEFAULTS.values():
        merged |= {name: value for name, value in options.items() if name not in merged}
    return merged


def _check_paths(options: argparse.Namespace) -> None:
    inputs = [*options.files, options.dev, options.template]
    for path in filter(None, [*options.files, options.dev]):
        if path != "-":
            os.stat(path)
    if options.scheduler and not all(map(os.path.isfile, options.files)):
        raise ValueError("--scheduler needs files that workers can open, not pipes or folders")
    if options.output in ("", "-"):
        raise ValueError("-o takes the name of a file for the model")
    for path in filter(None, [options.output, options.checkpoint]):
        arguments.check_model_output(path, inputs, options.force)
    models = [options.output, options.checkpoint, options.warm_start]
    figures.check_plot(options.plot, [*inputs, *models])
    if options.early_stopping is not None and options.dev is None:
        raise ValueError("--early-stopping needs --dev")


def _train(options: argparse.Namespace, connection: ExitStack) -> Model:
    """Fit and save the model, and report on the development data."""
    fit = Fit(
        options.algorithm, training_options(options), start_end=options.start_end,
        warm_start=load(options.warm_start) if options.warm_start else None,
        early_stopping=options.early_stopping, checkpoint=options.checkpoint,
        checkpoint_seconds=options.checkpoint_seconds, n_jobs=options.threads,
    )  # fmt: skip
    if options.scheduler:
        stages, scheme = _read_on_cluster(fit, options, connection)
        stages.choose_features()
        start = stages.steps
    else:
        data, corpus, scheme = _read(fit, options)
        fit.choose_features(fit.count(data))
        start = partial(_steps, fit, data, corpus)
        del data, corpus
    development = None
    if options.dev:
        request = arguments.request_from(options, fit.layout)
        held_out = Corpus([options.dev], request, weighted=False)  # scored as eval scores it
        X_dev, y_dev = list(held_out.X), list(held_out.y)
        scores.check_labels(list(fit.index), y_dev, options.dev)
        with held_out.placing_errors():
            development = fit.read_development(X_dev, y_dev)
    steps = start()
    del start  # and with it the data, before the optimiser takes its memory
    model = fit.finish(steps, development, sys.stderr.isatty())
    if scheme:
        model = model.with_constraints(scheme.scheme)
    model.save(options.output)
    if options.dev:
        print(scores.as_text(scores.score(model, y_dev, model.predict(X_dev))), end="\n\n")
    return model


def _open(fit: Fit, options: argparse.Namespace) -> tuple[Request, Corpus, Iterator[Any]]:
    """Settle the templates. Returns how to read the files, and the corpus with its X."""
    inherited = fit.warm.layout if fit.warm and not options.template else None
    request = arguments.request_from(options)
    if inherited and inherited.templates:
        request = arguments.request_from(options, inherited)
        request = request._replace(token_columns=inherited.token_columns)
    request = request._replace(segment=request.segment or options.segment)
    corpus = Corpus(options.files, request)
    X = chain([next(corpus.X)], corpus.X)  # the first sequence shows the format
    assert corpus.layout is not None
    use_templates(fit, _templates(options, corpus.layout.format))
    if fit.layout.templates is None and corpus.layout.format != "crfsuite":
        raise ValueError("the warm start has no templates; pass --template, or CRFsuite's format")
    return request, corpus, X


def _read(fit: Fit, options: argparse.Namespace) -> tuple[Labelled, Corpus, Adherence | None]:
    _, corpus, X = _open(fit, options)
    with corpus.placing_errors():
        data = fit.read(X, corpus.y)._replace(weights=np.array(corpus.weights))
    fit.layout.file = corpus.file_layout()
    _report(fit, options, len(corpus.weights), len(corpus.lines))
    return data, corpus, _scheme(options.scheme, list(fit.index), data, corpus)


def _steps(fit: Fit, data: Labelled, corpus: Corpus) -> Iterable[Step]:
    with corpus.placing_errors():
        return fit.steps(data)


def _read_on_cluster(
    fit: Fit, options: argparse.Namespace, connection: ExitStack
) -> tuple[Any, Adherence | None]:
    with ctrl_c_put_off():
        from fastcrf.cli import cluster

    request = _open(fit, options)[0]
    stages = connection.enter_context(
        cluster.connected(options.scheduler, fit, options.files, request)
    )
    stages.read()
    _report(fit, options, stages.sequences, stages.tokens)
    found = options.scheme != "NONE" and cluster.find_scheme(stages, options.scheme)
    return stages, _announced(*found) if found else None


def _report(fit: Fit, options: argparse.Namespace, sequences: int, tokens: int) -> None:
    labels = list(fit.index)
    if labels in (["_"], ["-"]):
        raise ValueError(f"every label is {labels[0]}; choose the labels' column with --label")
    if twins := [label for label in labels if isinstance(label, int) and str(label) in fit.index]:
        raise ValueError(
            f"the label {twins[0]} occurs both as a number and as text; "
            "write it one way in all the files and any warm start"
        )
    sizes = sequences, tokens, len(labels)
    note("read {}, {} and {}".format(*map(counted, sizes, ["sequence", "token", "label"])))
    if options.template == "characters" and not (fit.layout.file and fit.layout.file.characters):
        note("the tokens are not single characters; to learn word segmentation, add --segment")


def _templates(options: argparse.Namespace, format: str) -> TemplateSource | None:
    name: str | None = options.template
    if format == "crfsuite":
        if name:
            raise ValueError("CRFsuite's format holds attributes already; leave --template out")
        return None
    if name is None:
        return None if options.warm_start else "characters" if options.segment else "words"
    if name not in PRESETS and not os.path.exists(name):
        raise ValueError(f"--template must be {', '.join(PRESETS)} or a file, got {name}")
    return name if name in PRESETS else Path(name)


def _scheme(
    name: str | None, labels: list[Any], data: Labelled, corpus: Corpus
) -> Adherence | None:
    """The scheme to decode under, if any. Says what it is, and where gold tags break it."""
    tags, lengths = data.targets.tags, data.examples.lengths
    if name == "NONE" or not labels:
        return None
    found = (
        adherence(name, labels, tags, lengths) if name else closest_scheme(labels, tags, lengths)
    )
    if found is None:
        return None
    first = None
    if len(found.ill_formed):
        token = int(found.ill_formed[0])
        first = labels[tags[token]], *corpus.place(*locate(lengths, token))
    return _announced(found, len(found.ill_formed), first)


def _announced(found: Adherence, ill_formed: int, first: tuple[Any, str, int] | None) -> Adherence:
    if not fits_any_length(found.constraints):
        raise ValueError(
            f"with these labels, some sequences have no well-formed {found.scheme} tagging"
        )
    note(f"the labels follow the {found.scheme} scheme, and the model will decode under its rules")
    if first:
        label, path, line = first
        note(
            f"warning: {counted(ill_formed, 'ill-formed tag')}, kept for training; "
            f"the first is {visible(label)} at {display_name(path)}:{line}"
        )
    return found
