"""Train a tagger on corpus files."""

import argparse
import os
import sys
import time
from typing import Any

from fastcrf._native.encoding.tokenizer import TOKENIZERS
from fastcrf.chain.schemes import SCHEMES
from fastcrf.cli import arguments, figures, scores
from fastcrf.cli.interrupts import ctrl_c_put_off
from fastcrf.cli.output import note
from fastcrf.encoding.errors import counted
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.templates import SYNTAXES
from fastcrf.model.model import Model, contents_of, load
from fastcrf.training.options import ALGORITHMS, METRICS, NO_CLASS_WEIGHT, OPTIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s FILE... -o MODEL [options]"
    add("files", nargs="+", metavar="FILE", help="labelled sequences; - is standard input")
    add("-o", "--output", required=True, metavar="MODEL", help="where to save the model")
    arguments.add_force_option(parser)
    add("--dev", metavar="FILE", help="held-out data, scored at each iteration and at the end")
    add("--template", help=f"{', '.join(PRESETS)} or a file of templates (default: words)")
    add("--template-syntax", choices=SYNTAXES, help="the syntax of that file (default: crfpp)")
    add(
        "--edge-attributes",
        action="append",
        metavar="START",
        help="also pair the attributes whose names start so with the previous label; repeatable",
    )
    add(
        "--lexicon",
        type=_name_and_file,
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="a phrase a line, or a word, a tab and its value; the model keeps it; repeatable",
    )
    add(
        "--vectors",
        action="append",
        default=[],
        metavar="FILE",
        help="word vectors, as text of word2vec or GloVe; the model keeps them",
    )
    add(
        "--tokenizer",
        choices=TOKENIZERS,
        help="how to cut raw text, in a file of spans and later in extract (default: words)",
    )
    arguments.add_bias_option(parser)
    add("--tune-bias", action="store_true", help="give O the bias with the best F1 on --dev")
    add("--class-weight", "--class-weights", nargs="?", const="", help=argparse.SUPPRESS)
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
    add("--algorithm", choices=ALGORITHMS, default="lbfgs", help="the optimiser (default: lbfgs)")
    for name, option in OPTIONS.items():
        flag, default = "--" + name.replace("_", "-"), next(iter(option.defaults.values()))
        about = f"{option.meaning} (default: {option.described_defaults(in_command=True)})"
        if isinstance(default, bool):
            add(flag, action=argparse.BooleanOptionalAction, help=about)
        else:
            kind = type(default)
            add(flag, type=kind, metavar={int: "N", float: "X"}.get(kind, "NAME"), help=about)
    add("--start-end", action="store_true", help="weigh each label as the first and as the last")
    add(
        "--early-stopping",
        type=int,
        metavar="N",
        help="stop after N iterations that are no better on --dev, and keep the best",
    )
    add(
        "--early-stopping-metric",
        choices=METRICS,
        help="what must get better (default: f1 if the labels follow a scheme, or else accuracy)",
    )
    add(
        "--warm-start",
        metavar="MODEL",
        help="start from its weights, with its templates, lexicons, vectors and columns",
    )
    add("--checkpoint", metavar="MODEL", help="save the unfinished model there now and then")
    add(
        "--checkpoint-seconds",
        type=float,
        default=300,
        metavar="X",
        help="the time between checkpoints (default: 300)",
    )
    add(
        "--threads",
        type=arguments.positive,
        metavar="N",
        help="how many to use (default: FASTCRF_NUM_THREADS, OMP_NUM_THREADS or every core)",
    )
    add("--scheduler", metavar="ADDRESS", help="train on the workers of this Dask scheduler")


def _name_and_file(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise argparse.ArgumentTypeError(f"expected NAME=FILE, as in city=cities.txt, got {text!r}")
    return name, os.path.expanduser(path)  # which a shell does not do after the =


def run(options: argparse.Namespace) -> None:
    started = time.perf_counter()
    _check_options(options)
    _check_paths(options)
    model = _train(options)
    seconds, contents = time.perf_counter() - started, contents_of(model)
    features = len(contents.weights) + (len(contents.edges.weights) if contents.edges else 0)
    print(
        f"saved {options.output}: {counted(features, 'feature')} after "
        f"{counted(model.history[-1].iteration, 'iteration')}, in {seconds:.1f} s"
    )
    if options.plot:
        figures.save_plot(options.plot, "training_curve", model)


def training_options(options: argparse.Namespace) -> dict[str, Any]:
    """What was given, over the command's defaults for the algorithm."""
    own = {n: o.command_default for n, o in OPTIONS.items() if options.algorithm in o.defaults}
    return own | {name: value for name in OPTIONS if (value := getattr(options, name)) is not None}


def _check_options(options: argparse.Namespace) -> None:
    if options.class_weight is not None:
        raise ValueError(NO_CLASS_WEIGHT)
    if options.early_stopping is not None and options.dev is None:
        raise ValueError("--early-stopping needs --dev")
    if options.tune_bias and options.dev is None:
        raise ValueError("--tune-bias needs --dev")
    if options.template_syntax and not options.template:
        raise ValueError("--template-syntax needs --template")
    if len(dict(options.lexicon)) < len(options.lexicon):
        raise ValueError("each --lexicon needs a name of its own")
    if len(options.vectors) > 1:
        raise ValueError("a model has one table of vectors; give --vectors once")


def _check_paths(options: argparse.Namespace) -> None:
    corpora = [*options.files, options.dev, *(options.labels_from or [])]
    corpora += [*options.vectors, *dict(options.lexicon).values()]
    inputs = [*corpora, options.template]
    for path in filter(None, corpora):
        if path != "-":
            os.stat(path)
    if options.scheduler and not all(map(os.path.isfile, options.files)):
        raise ValueError("--scheduler needs files that workers can open, not pipes or folders")
    for path in [options.output, *filter(None, [options.checkpoint])]:
        arguments.check_model_output(path, inputs, options.force)
    models = [options.output, options.checkpoint, options.warm_start]
    figures.check_plot(options.plot, [*inputs, *models])


def _train(options: argparse.Namespace) -> Model:
    """Fit and save the model, and report on the development data."""
    with ctrl_c_put_off():  # here, so that the other subcommands start sooner
        from fastcrf.cli.training_files import TrainingFiles
        from fastcrf.training.bias_tuning import best_bias
        from fastcrf.training.pipeline import fit
        from fastcrf.training.settings import Settings

    warm = load(options.warm_start, encoding=options.encoding) if options.warm_start else None
    settings = Settings(
        options.algorithm, training_options(options), start_end=options.start_end,
        warm_start=warm,
        early_stopping=options.early_stopping, early_stopping_metric=options.early_stopping_metric,
        checkpoint=options.checkpoint, checkpoint_seconds=options.checkpoint_seconds,
        n_jobs=options.threads, verbose=sys.stderr.isatty(),
    )  # fmt: skip
    with TrainingFiles(options, settings) as files:
        model = fit(settings, files.read, files.read_held_out if options.dev else None)
        if files.scheme:
            model = model.with_constraints(files.scheme)
        model = arguments.with_bias(model, options.bias)
        X_dev, y_dev = [each.tokens for each in files.dev], [each.labels for each in files.dev]
        if options.tune_bias:
            model = model.with_bias({"O": (more := best_bias(model, X_dev, y_dev))})
            bias = dict(options.bias).get("O", 0) + more
            note(f"the best F1 on the development data comes with --bias O={bias:g}, which is kept")
        model.save(options.output)
        if options.dev:
            scorer = scores.Scorer(model)
            for pair in zip(files.dev, model.predict(X_dev), strict=True):
                scorer.add(*pair)
            print(scorer.report(), end="\n\n")
    return model
