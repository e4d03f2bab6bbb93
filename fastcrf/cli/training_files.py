"""Reads the files of `fastcrf train`, here or on a cluster, and says what is in them."""

import argparse
import os
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fastcrf._escaping import visible
from fastcrf.chain.constraints import Constraints
from fastcrf.chain.schemes import get_scheme, is_suffix_tag
from fastcrf.cli import arguments, scores, summary
from fastcrf.cli.interrupts import ctrl_c_put_off
from fastcrf.cli.output import note
from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.findings import Findings
from fastcrf.corpus.lines import display_name
from fastcrf.corpus.request import Request, for_each_file
from fastcrf.corpus.sentence import Sentence
from fastcrf.corpus.stream import Corpus
from fastcrf.encoding.errors import counted
from fastcrf.encoding.labelled import Encoding, Labelled
from fastcrf.encoding.layout import FileLayout
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.templates import TemplateSource
from fastcrf.evaluation import scheme_choice
from fastcrf.training.data import LocalData, TrainingData, read_held_out, read_training
from fastcrf.training.settings import Settings

# From a part of the data, a sequence in it and a token, to a file and a line.
Locator = Callable[[int, int, int], tuple[str, int]]


class TrainingFiles(ExitStack):
    """On exit it lets go of the cluster, or of each token's line."""

    scheme: str | None = None  # to decode under

    def __init__(self, options: argparse.Namespace, settings: Settings) -> None:
        super().__init__()
        self.options, self.settings = options, settings
        self.dev: list[Sentence] = []

    def read(self) -> TrainingData:
        options = self.options
        files = list(zip(options.files, self._for_each_file(self._request()), strict=False))
        corpus = Corpus([CorpusFile(*each, warns=not options.scheduler) for each in files])
        X = chain([next(corpus.X)], corpus.X)  # the first sequence shows the format
        encoding = self.settings.new_encoding(
            _templates(options, str(corpus.format)), lexicons=dict(options.lexicon),
            vectors=next(iter(options.vectors), None), tokenizer=options.tokenizer,
            template_syntax=options.template_syntax, edge_attributes=options.edge_attributes,
        )  # fmt: skip
        if encoding.layout.templates is None and corpus.format != "crfsuite":
            raise ValueError(
                "the warm start has no templates; pass --template, or CRFsuite's format"
            )

        data: TrainingData
        if options.scheduler:
            with ctrl_c_put_off():
                from fastcrf.cli.cluster import connected
            cluster, locate = self.enter_context(connected(options, files, encoding.layout))
            data = cluster.read(encoding)
            found = [
                replace(each, path=path)
                for each, path in zip(cluster.findings, options.files, strict=True)
            ]
        else:
            with corpus.placing_errors():
                labelled = read_training(X, corpus.y, encoding).labelled
            if (labelled.targets.tags < 0).any():  # which an algorithm may yet refuse
                self.enter_context(corpus.placing_errors())
            data = LocalData(labelled._replace(sample_weights=np.array(corpus.weights)), encoding)
            encoding.layout.file, locate = corpus.file_layout(), lambda _, *at: corpus.place(*at)
            found = [each.findings for each in corpus.files]
        _report(data, encoding, found, options)
        arguments.checked_bias(options.bias, list(encoding.labels))
        if options.tune_bias and "O" not in encoding.labels:
            raise ValueError("--tune-bias moves the label O, and there is none; use --bias")
        if options.scheme != "NONE" and encoding.labels:
            self.scheme = _find_scheme(options.scheme, list(encoding.labels), data, locate)
        return data

    def read_held_out(self, encoding: Encoding) -> Labelled:
        request = arguments.request_from(self.options, encoding.layout)
        file = CorpusFile(self.options.dev, self._for_each_file(request)[-1])
        corpus = Corpus([file], is_held_out=True)
        X_dev, y_dev, self.dev = list(corpus.X), list(corpus.y), corpus.sentences
        scores.check_labels(list(encoding.labels), y_dev, self.options.dev)
        with corpus.placing_errors():
            return read_held_out(X_dev, y_dev, encoding)

    def _for_each_file(self, request: Request) -> list[Request]:
        """The training files', and then that of any development file."""
        options = self.options
        return for_each_file(request, options.labels_from, len(options.files) + bool(options.dev))

    def _request(self) -> Request:
        """How to read the files: as the warm start's were, if its templates are to be used."""
        options, warm = self.options, self.settings.warm
        request = arguments.request_from(options)
        if warm and warm.layout.templates and not options.template:
            request = arguments.request_from(options, warm.layout)
            request = request._replace(token_columns=warm.layout.token_columns)
        elif options.template_syntax == "wapiti" or (warm and warm.layout.syntax.is_foreign):
            # The files are then likely to be that program's too.
            encoding = warm.layout.syntax.encoding if warm else "utf-8"
            request = request._replace(trained_on=FileLayout("whitespace", encoding=encoding))
        tokenizer = options.tokenizer or (warm and warm.layout.text_tokenizer) or None
        if options.template == "characters":
            tokenizer = options.tokenizer or "characters"
        return request._replace(segment=request.segment or options.segment, tokenizer=tokenizer)


def _report(
    data: TrainingData, encoding: Encoding, files: list[Findings], options: argparse.Namespace
) -> None:
    labels = encoding.labels
    note("\n".join(summary.about_files(files)))
    if list(labels) in (["_"], ["-"]):
        raise ValueError(
            f"every label is {next(iter(labels))}; choose the labels' column with --label"
        )
    if twins := [label for label in labels if isinstance(label, int) and str(label) in labels]:
        raise ValueError(
            f"the label {twins[0]} occurs both as a number and as text; "
            "write it one way in all the files and any warm start"
        )
    sizes = data.sequences, data.tokens, len(labels)
    note("read {}, {} and {}".format(*map(counted, sizes, ["sequence", "token", "label"])))
    counts = sum(data.survey(partial(summary.tag_counts, len(labels))))
    note(summary.about_labels(dict(zip(labels, np.asarray(counts).tolist(), strict=True))))
    for line in summary.about_knowledge(encoding.layout):
        note(line)
    file = encoding.layout.file
    if "characters" in (options.template, options.tokenizer) and not (file and file.characters):
        remedy = "to learn word segmentation, add --segment"
        if options.tokenizer == "characters":
            remedy = "with --tokenizer characters, extract will not cut text as they are cut"
        note(f"the tokens are not single characters; {remedy}")


def _templates(options: argparse.Namespace, format: str) -> TemplateSource | None:
    name: str | None = options.template
    if format == "crfsuite":
        for option in ("template", "lexicon", "vectors", "tokenizer"):
            if getattr(options, option):
                raise ValueError(
                    f"CRFsuite's format holds attributes already; leave --{option} out"
                )
        return None
    if name is None:
        by_characters = options.segment or options.tokenizer == "characters"
        return None if options.warm_start else "characters" if by_characters else "words"
    if name not in PRESETS and not os.path.exists(name):
        raise ValueError(f"--template must be {', '.join(PRESETS)} or a file, got {name}")
    return name if name in PRESETS else Path(name)


def _find_scheme(
    name: str | None, labels: list[Any], data: TrainingData, locate: Locator
) -> str | None:
    """The named or the likeliest scheme, if any. Says what it is, and where gold tags break it."""
    if name is None:
        evidence = sum(data.survey(partial(scheme_choice.evidence, labels)), Counter[str]())
        if (name := scheme_choice.likeliest_scheme(labels, evidence)) is None:
            return None
        # Scripts convert models of suffix tags to CRFsuite's format, which cannot hold rules.
        if any(is_suffix_tag(label, get_scheme(name)) for label in labels):
            note(f"the labels follow the {name} scheme; for its rules, pass --scheme {name}")
            return None
    allowed = Constraints.from_scheme(labels, name)
    if not scheme_choice.fits_any_length(allowed):
        raise ValueError(f"with these labels, some sequences have no well-formed {name} tagging")
    note(f"the labels follow the {name} scheme, and the model will decode under its rules")

    by_part = data.survey(partial(scheme_choice.breaches, allowed))
    if broken := [(part, found) for part, found in enumerate(by_part) if found]:
        part, first = broken[0]
        path, line = locate(part, first.sequence, first.token)
        total = counted(sum(found.total for _, found in broken), "ill-formed tag")
        where = f"{visible(labels[first.tag])} at {display_name(path)}:{line}"
        note(f"warning: {total}, kept for training; the first is {where}")
    return name
