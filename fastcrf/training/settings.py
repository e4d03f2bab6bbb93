"""What a caller asks of a fit, checked before any data is read."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from fastcrf._native import threads
from fastcrf._native.encoding.vocabulary import Vocabulary
from fastcrf.chain.constraints import Constraints, check_constraints
from fastcrf.encoding.errors import brief
from fastcrf.encoding.knowledge import check_named
from fastcrf.encoding.labelled import Encoding
from fastcrf.encoding.layout import Layout
from fastcrf.encoding.presets import PRESETS
from fastcrf.encoding.targets import Label, LabelIndex
from fastcrf.encoding.templates import Syntax, TemplateSource, check_syntax, template_text
from fastcrf.encoding.tokenizer import check_tokenizer
from fastcrf.model import saving
from fastcrf.model.model import Model, contents_of
from fastcrf.training.knowledge import Lexicons, Vectors, check_lexicons, gather, with_lines_for
from fastcrf.training.options import METRICS, count, flag, number, one_of, resolve


class Settings:
    """The arguments of `fastcrf.train` but for the data. `options` are those that a model keeps."""

    def __init__(
        self,
        algorithm: str | None,
        options: Mapping[str, Any],
        *,
        constraints: str | Constraints | None = None,
        start_end: bool = False,
        warm_start: Model | None = None,
        early_stopping: int | None = None,
        early_stopping_metric: str | None = None,
        checkpoint: saving.PathLike | None = None,
        checkpoint_seconds: float = 300,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.options = resolve(algorithm, options)
        self.options["start_end"] = flag("start_end", start_end)
        if isinstance(early_stopping, bool):
            raise TypeError("early_stopping must be a number of iterations, such as 10, or None")
        if early_stopping is not None:
            self.options["early_stopping"] = count("early_stopping", early_stopping, 1)
        self.metric = None
        if early_stopping_metric is not None:
            self.metric = one_of("early_stopping_metric", early_stopping_metric, METRICS)
        if isinstance(constraints, str):
            self.options["constraints"] = constraints
        if not isinstance(warm_start, Model | None):
            raise TypeError(f"warm_start must be a Model or None, got {type(warm_start).__name__}")
        if checkpoint is not None:
            saving.check_writable(checkpoint)
        self.constraints, self.checkpoint, self.verbose = constraints, checkpoint, verbose
        self.checkpoint_seconds = number("checkpoint_seconds", checkpoint_seconds)
        self.num_threads = threads.count_for(n_jobs)
        check_constraints(constraints)
        self.warm = None if warm_start is None else contents_of(warm_start)

    def new_encoding(
        self, templates: TemplateSource | None, labels: Iterable[Label] | None = None, *,
        lexicons: Lexicons | None = None, vectors: Vectors | None = None,
        tokenizer: str | None = None, template_syntax: str | None = None,
        edge_attributes: Collection[str] | None = None,
    ) -> Encoding:  # fmt: skip
        """What is known before the data is read. A warm start's attributes keep their numbers."""
        vocabulary = self.warm.vocabulary.copy() if self.warm else Vocabulary()
        index, warm = self._label_index(labels), self.warm.layout if self.warm else Layout()
        tokenizer = warm.tokenizer if tokenizer is None else check_tokenizer(tokenizer)
        check_lexicons(lexicons)
        is_for_text = tokenizer or lexicons or vectors is not None
        if templates is None and warm.templates is None and is_for_text:
            templates = "characters" if tokenizer == "characters" else "words"
        layout = self._layout(templates, template_syntax)
        is_inherited = edge_attributes is None
        layout.edge_attributes = (
            warm.edge_attributes if is_inherited else _prefixes(edge_attributes)
        )
        self._check_edges(layout)
        if layout.templates is not None:
            layout.tokenizer = tokenizer
            layout.knowledge = gather(
                lexicons, vectors, warm.knowledge, verbose=self.verbose,
                by_characters=layout.text_tokenizer == "characters",
            )  # fmt: skip
            layout.templates = with_lines_for(layout.knowledge, layout.templates, layout.syntax)
            check_named(layout.parsed, layout.knowledge)
            if warm.templates and layout.templates.startswith(warm.templates):
                layout.frame_columns = warm.frame_columns  # the old weights mean these, in order
        return Encoding(vocabulary, index, layout)

    def _check_edges(self, layout: Layout) -> None:
        if layout.edge_prefixes.all and (algorithm := self.options["algorithm"]) != "lbfgs":
            raise ValueError(
                f"the algorithm {algorithm!r} cannot learn edge features, which come from B lines "
                "with macros, Wapiti's * lines or edge_attributes; use 'lbfgs'"
            )

    def _label_index(self, labels: Iterable[Label] | None) -> LabelIndex:
        """Open to new labels, unless `labels` or the constraints fix them."""
        if isinstance(self.constraints, Constraints) and labels is None:
            # Bare matrices say nothing of labels, so those must be their indices.
            labels = self.constraints._labels or range(len(self.constraints.start))
        if isinstance(labels, set | frozenset):
            raise TypeError(
                "labels must be in the order of their tags, got a set, which has no order"
            )
        if labels is None:
            return LabelIndex(self.warm.labels if self.warm else [])
        return LabelIndex(labels, closed=True)

    def _layout(self, templates: TemplateSource | None, syntax_name: str | None) -> Layout:
        """With these templates, or else those of the warm start."""
        warm = self.warm.layout if self.warm else Layout()
        name = warm.syntax.name if syntax_name is None else check_syntax(syntax_name)
        if templates is not None:
            is_preset = isinstance(templates, str) and templates in PRESETS
            syntax = Syntax("crfpp" if is_preset else name, encoding=warm.syntax.encoding)
            return Layout(templates=template_text(templates, syntax), syntax=syntax)
        if name != warm.syntax.name:
            raise ValueError(f"template_syntax={name!r} is for templates, and none were given")
        return Layout(
            templates=warm.templates, token_columns=warm.token_columns, file=warm.file,
            syntax=warm.syntax,
        )  # fmt: skip


def _prefixes(given: Any) -> tuple[str, ...]:
    prefixes = (
        [given] if isinstance(given, str) or not isinstance(given, Collection) else list(given)
    )
    if not all(isinstance(each, str) for each in prefixes):
        raise TypeError(
            f"edge_attributes must be a list of the starts of attributes' names, got {brief(given)}"
        )
    return tuple(sorted(set(map(str, prefixes))))
