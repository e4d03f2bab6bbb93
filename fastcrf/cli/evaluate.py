"""Score a model on a labelled file."""

import argparse

from fastcrf.cli import arguments, figures, scores
from fastcrf.cli.batches import labelled_batches
from fastcrf.cli.mistakes import SurestMistakes
from fastcrf.cli.output import as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=arguments.ANY_MODEL)
    add("file", metavar="FILE", help="labelled sequences; - is standard input")
    add("--json", action="store_true", help="print one object, with fractions")
    add(
        "--errors",
        type=arguments.positive,
        metavar="N",
        help="show the N mistakes that the model is surest of, in their context",
    )
    arguments.add_bias_option(parser)
    figures.add_plot_option(parser, "the confusion matrix")
    arguments.add_file_options(parser)


def run(options: argparse.Namespace) -> None:
    figures.check_plot(options.plot, [options.model, options.file, *(options.labels_from or [])])
    model, request = arguments.model_and_request(options)
    scorer = scores.Scorer(model)
    mistakes = SurestMistakes(model, options.errors) if options.errors else None
    for batch, paths, _ in labelled_batches(model, options.file, request):
        pairs = [pair for pair in zip(batch, paths, strict=True) if pair[0].tokens]
        judged = [(*pair, *scorer.add(*pair)) for pair in pairs]
        if mistakes:
            mistakes.add(judged)
    scorer.check_labels(options.file)
    report = scorer.report()
    if options.json:
        errors = {"errors": [each._asdict() for each in mistakes.kept]} if mistakes else {}
        print(as_json(scores.as_dict(report) | errors))
    else:
        print(f"{report}\n\n{mistakes.as_text(options.file)}" if mistakes else report)
    if options.plot:
        figures.save_plot(options.plot, "confusion", report)
