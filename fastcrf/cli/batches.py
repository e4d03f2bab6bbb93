"""Feeds a file to a model, some sentences at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from fastcrf.cli.known import known_labels
from fastcrf.corpus.files import CorpusFile
from fastcrf.corpus.request import Request
from fastcrf.corpus.sentence import Sentence
from fastcrf.encoding.targets import Label
from fastcrf.model.model import Known, Model, layout_of, predictor_of

# More makes each call to the model cheaper for its size, but falls out of the cache.
BATCH_TOKENS = 4000

T = TypeVar("T")


def labelled_batches(
    model: Model, path: str, request: Request, size: int = BATCH_TOKENS
) -> Iterator[tuple[list[Sentence], list[list[Label]], list[list[Any]] | None]]:
    """Sentences, their best labels, and the `known` that those keep if some are `unknown`."""
    is_checked = has_templates = layout_of(model).templates is not None
    for batch in in_batches(CorpusFile(path, request), _size_of, size):
        X = [sentence.tokens for sentence in batch]
        known = known_labels(model, batch) if request.unknown else None
        try:
            if not is_checked and any(map(any, X)):
                _check_attributes(model, X, batch[0])
                is_checked = True
            # Past that check, unknown attributes are only those that training found of no use.
            labels = predictor_of(model).predict(X, known, warns=has_templates)
        except (TypeError, ValueError) as error:
            if (place := getattr(error, "place", None)) is None:
                raise
            raise batch[place.sequence].error(place.token, vars(error)["problem"]) from None
        yield batch, labels, known


def confidences(
    model: Model, X: list[Any], paths: list[list[Label]], known: Known = None
) -> list[list[float]]:
    """The probability of each label on the paths."""
    tag_of = {label: tag for tag, label in enumerate(model.labels)}
    return [
        rows[range(len(path)), [tag_of[label] for label in path]].tolist()
        for rows, path in zip(model.predict_proba(X, known=known), paths, strict=True)
    ]


def _check_attributes(model: Model, X: list[Any], first: Sentence) -> None:
    """Where a file starts so, it is the wrong kind of file."""
    if not any(each.emissions.any() for each in predictor_of(model).batches(X, warns=False)):
        raise first.error(
            None,
            "the model knows none of these attributes; it has no templates, so it needs "
            "CRFsuite's format with the attributes that it was trained on",
        )


def _size_of(sentence: Sentence) -> int:
    return max(len(sentence.tokens), len(sentence.text))


def in_batches(items: Iterable[T], size_of: Callable[[T], int], size: int) -> Iterator[list[T]]:
    batch, room = [], size
    for item in items:
        batch.append(item)
        room -= size_of(item)
        if room <= 0:
            yield batch
            batch, room = [], size
    if batch:
        yield batch
