"""Show what a model holds and what it has learnt."""

import argparse
import os
import textwrap

import numpy as np

from fastcrf._escaping import visible
from fastcrf._tables import table
from fastcrf.cli import arguments, figures
from fastcrf.cli.summary import about_knowledge, as_options
from fastcrf.encoding.errors import counted
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.presets import PRESETS
from fastcrf.model.model import Model, contents_of, load

_FIGURES = {"transitions": "transitions", "features": "top_features", "training": "training_curve"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=arguments.ANY_MODEL)
    add(
        "--top", type=arguments.positive, default=10, metavar="N", help="rows to list (default: 10)"
    )
    add("--label", help="list this label's features alone")
    add("--templates", action="store_true", help="print only its templates, to copy and edit")
    arguments.add_model_encoding_option(parser)
    figures.add_plot_option(parser, "the --figure")
    add("--figure", choices=_FIGURES, help="what --plot draws (default: transitions)")


def run(options: argparse.Namespace) -> None:
    if options.figure and not options.plot:
        raise ValueError("--figure needs --plot FILE")
    figures.check_plot(options.plot, [options.model])
    model = load(options.model, encoding=options.encoding)
    arguments.check_model_encoding(options, contents_of(model).layout)
    label = {str(each): each for each in model.labels}.get(options.label, options.label)
    if options.templates:
        if (templates := model.templates) is None:
            raise ValueError("the model has no templates: it was trained on attributes")
        print(templates.rstrip("\n"))
    else:
        features = contents_of(model).strongest_features(options.top, label)
        rows = [[f"{weight:+.3f}", label, name] for name, label, weight in features]
        print(_summary(model, os.path.getsize(options.model)))
        if rows or not contents_of(model).edges:
            print("\nstrongest features\n" + table(rows, "><<"))
        if edges := contents_of(model).strongest_edge_features(options.top, label):
            rows = [[f"{weight:+.3f}", old, "->", new, name] for name, old, new, weight in edges]
            print("\nstrongest edge features\n" + table(rows, "><<<<"))
        print(_transitions(model, options.top))
    if options.plot:
        keywords = {"n": options.top, "label": label} if options.figure == "features" else {}
        figures.save_plot(
            options.plot, _FIGURES[options.figure or "transitions"], model, **keywords
        )


def _summary(model: Model, size: int) -> str:
    contents = contents_of(model)
    biases = [] if contents.bias is None else zip(model.labels, contents.bias, strict=True)
    facts = {
        "labels": f"{len(model.labels):,}: " + " ".join(map(visible, model.labels)),
        "attributes": f"{len(contents.vocabulary):,}",
        "features": f"{len(contents.weights):,}"
        + (f", and {len(contents.edges.weights):,} edge features" if contents.edges else ""),
        "transitions": f"{np.count_nonzero(model.chain.transitions):,}",
        "file size": f"{size:,} bytes",
        "input": _input(contents.layout),
        "edges for": " ".join(visible(f"{each}...") for each in contents.layout.edge_attributes),
        "knows": "; ".join(about_knowledge(contents.layout)),
        "bias": " ".join(visible(f"{label}={number:g}") for label, number in biases if number),
        "options": " ".join(visible(f"{name}={value}") for name, value in model.options.items()),
    }
    for last in model.history[-1:]:
        facts["training"] = f"{counted(last.iteration, 'iteration')}, to a loss of {last.loss:,.2f}"
    wrapper = textwrap.TextWrapper(100, subsequent_indent=" " * 13, break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"{name:13}{text}") for name, text in facts.items() if text)


def _input(layout: Layout) -> str:
    if layout.templates is None:
        return "attributes" if layout.columns is None else f"arrays of {layout.columns:,} columns"
    preset = {text: name for name, text in PRESETS.items()}.get(layout.templates)
    parsed = layout.parsed
    text = f"tokens of {counted(layout.token_columns or 1, 'column')}, through "
    text += (
        f"the {preset} preset"
        if preset
        else counted(len(parsed.lines) + len(parsed.vector_lines), "template")
    )
    if layout.syntax.is_foreign:
        text += f", which act as they do in {layout.syntax.program}"
    elif layout.syntax.is_wapiti:
        text += " in Wapiti's syntax"
    if layout.tokenizer:
        text += f"; raw text is cut by the {layout.tokenizer} tokenizer"
    if layout.file and not layout.syntax.is_foreign:
        text += f"; trained with {as_options(layout.file)}"
    return text


def _transitions(model: Model, count: int) -> str:
    chain, labels = model.chain, model.labels
    scores, sections = chain.transitions, []
    if chain.constraints is not None:  # a forbidden transition's weight plays no part
        scores = scores * chain.constraints.transitions
    for title, sign in [("most favoured", 1), ("least favoured", -1)]:
        cells = np.argwhere(sign * scores > 0)
        order = np.argsort(-sign * scores[tuple(cells.T)], kind="stable")[:count]
        if rows := [[f"{scores[i, j]:+.3f}", labels[i], "->", labels[j]] for i, j in cells[order]]:
            sections.append(f"\n{title} transitions\n" + table(rows, "><<<"))
    return "\n".join(sections)
