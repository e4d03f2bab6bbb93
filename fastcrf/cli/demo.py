"""Learn to put the spaces back into English text, from Python's own help pages."""

import argparse
import time
from dataclasses import replace

from fastcrf._escaping import visible
from fastcrf.cli import arguments, figures
from fastcrf.cli.interrupts import ctrl_c_put_off
from fastcrf.cli.output import note
from fastcrf.corpus.plain_text import characters_of, words_of
from fastcrf.encoding.layout import FileLayout
from fastcrf.evaluation.report import evaluate
from fastcrf.model.model import Model, contents_of, layout_of

# Every run of one to four characters that touches a character or one of its edges.
TEMPLATES = "B\n" + "\n".join(
    f"U[{first}:{first + size}]:" + "".join(f"%x[{row},0]" for row in range(first, first + size))
    for size in range(1, 5)
    for first in range(-size, 2)
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sentence",
        nargs="*",
        metavar="SENTENCE",
        help="one of yours, whose spaces are removed first",
    )
    parser.add_argument("-o", "--output", metavar="MODEL", help="also save the model")
    arguments.add_force_option(parser)
    figures.add_plot_option(parser, "the last sentence's probabilities")


def run(options: argparse.Namespace) -> None:
    with ctrl_c_put_off():  # here, so that the other subcommands start sooner
        from fastcrf.corpus.demo_text import demo_sentences
        from fastcrf.training.train import train

    if options.output:
        arguments.check_model_output(options.output, [], options.force)
    figures.check_plot(options.plot, [options.output])
    pairs = [characters_of(sentence.split()) for sentence in demo_sentences()]
    X, y = zip(*(pair for index, pair in enumerate(pairs) if index % 10), strict=True)
    X_test, y_test = map(list, zip(*pairs[::10], strict=True))

    note(f"learning where words end, from {sum(map(len, X)):,} characters of Python's help pages")
    started = time.perf_counter()
    model = train(X, y, templates=TEMPLATES, constraints="BMES", c2=0.1, max_iterations=30)
    note(f"trained in {time.perf_counter() - started:.1f} s; on held-out sentences:\n")
    print(evaluate(y_test, model.predict(X_test)))

    own = list("".join("".join(options.sentence).split()))
    shown = [own] if own else [each for each in X_test if 40 < len(each) < 70][:3]
    for characters, labels in zip(shown, model.predict(shown), strict=True):
        print(f"\n  {visible(''.join(characters))}\n  {visible(words_of(characters, labels))}")
    if not own:
        note('\ntry your own: fastcrf demo "thisfunctionreturnsanewlist"')
    if options.output:
        file = FileLayout("text", segment=True, characters=True)
        layout = replace(layout_of(model), file=file)
        Model(replace(contents_of(model), layout=layout)).save(options.output)
    if options.plot:
        figures.save_plot(options.plot, "marginals", model, shown[-1])
