"""From raw text to entities, through an encoder and its CRF."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from typing import Any

import torch
from torch import Tensor
from transformers import AutoTokenizer, BatchEncoding

from fastcrf.encoding.errors import brief
from fastcrf.encoding.tokenizer import Token, check_tokenizer, tokenize
from fastcrf.transformers._model import HUB_OPTIONS, CRFForTokenClassification
from fastcrf.transformers._windows import Window, windows

Entity = dict[str, Any]

# Texts whose windows are sorted by length together. More waste less on padding, and hold more.
_TEXTS_AT_ONCE = 512
_USUAL_WINDOW = 512  # for an encoder that states no limit


def pipeline(
    model_or_name: CRFForTokenClassification | str | PathLike[str],
    *,
    tokenizer: Any = None,
    split: str = "words",
    max_length: int | None = None,
    batch_size: int = 8,
    device: torch.device | str | int | None = None,
    **options: Any,
) -> "Pipeline":
    """A function from a text to its entities, or from several texts to a list for each.

    An entity is a dict with transformers' own keys. `entity_group` is its type, and `word` is the
    text from `start` to `end`. `score` is the CRF's probability of just that span and type.

    Parameters
    ----------
    model_or_name : CRFForTokenClassification, str or path
        A model, or what its `from_pretrained` opens, with the `options`.
    tokenizer : a fast tokenizer of transformers, or its name, optional
        By default, the one that was saved with the model.
    split : {"words", "characters", "spaces"}
        How `fastcrf.tokenize` cuts a text into the words that get a label each.
    max_length : int, optional
        The most subwords that the encoder reads at once. By default, as many as it can. It reads
        a longer text in windows that overlap, and one path is then decoded through all of it.
    batch_size : int
        Windows in each call to the encoder.
    device : optional
        Where to move the model.
    """
    check_tokenizer(split)
    if "aggregation_strategy" in options:
        raise TypeError("this pipeline always gives whole entities; leave aggregation_strategy out")
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, got {batch_size}")
    model = model_or_name
    if isinstance(model, str | PathLike):
        model = CRFForTokenClassification.from_pretrained(model, **options)
    elif not isinstance(getattr(model, "config", None), CRFForTokenClassification.config_class):
        raise TypeError(
            f"expected a CRFForTokenClassification or a name, got a {type(model).__name__}"
        )
    elif options:
        raise TypeError(f"{', '.join(options)}: the model is loaded already, so it is too late")
    if tokenizer is None or isinstance(tokenizer, str | PathLike):
        where = {key: options[key] for key in (*HUB_OPTIONS, "trust_remote_code") if key in options}
        tokenizer = _load_tokenizer(tokenizer or model.name_or_path, where)
    if not tokenizer.is_fast:
        raise TypeError("the pipeline needs a fast tokenizer, which knows each subword's word")
    if device is not None:
        model.to("cpu" if device == -1 else device)  # as in transformers' own pipeline
    return Pipeline(model, tokenizer, split, max_length, batch_size)


def _load_tokenizer(name: Any, options: dict[str, Any]) -> Any:
    problem = f"found no tokenizer in {name}; save it there, or pass it as tokenizer="
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise ValueError(problem) from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # made up from the model's type alone
        raise ValueError(problem)
    return tokenizer


class Pipeline:
    """What `pipeline` returns."""

    def __init__(
        self, model: CRFForTokenClassification, tokenizer: Any, split: str, max_length: int | None,
        batch_size: int,
    ) -> None:  # fmt: skip
        self.model, self.tokenizer = model, tokenizer
        self._split, self._batch_size = split, batch_size if tokenizer.pad_token else 1
        apart, whole = tokenizer(["a", "a"], is_split_into_words=True), tokenizer("a a")
        self._needs_spaces = apart["input_ids"] != whole["input_ids"]
        longest, specials = _longest_input(model, tokenizer), tokenizer.num_special_tokens_to_add()
        self._max_length = (longest or _USUAL_WINDOW) if max_length is None else max_length
        self._room = self._max_length - specials
        if self._room < 1 or self._max_length > (longest or self._max_length):
            limit = f" and at most {longest}" if longest else ""
            raise ValueError(f"max_length must be over {specials}{limit}, got {max_length}")

    def __call__(self, texts: str | Iterable[str]) -> list[Any]:
        if isinstance(texts, str):
            return self([texts])[0]
        if isinstance(texts, Mapping):
            raise TypeError(f"expected a text or a list of texts, got {brief(texts)}")
        found: list[list[Entity]] = []
        remaining, modes = iter(texts), {part: part.training for part in self.model.modules()}
        self.model.eval()
        try:
            with torch.no_grad():
                while some := list(islice(remaining, _TEXTS_AT_ONCE)):
                    found += self._entities(some)
        finally:
            for part, was_training in modes.items():  # `train` would give them all one mode
                part.training = was_training
        return found

    def _entities(self, texts: list[str]) -> Iterator[list[Entity]]:
        words = [tokenize(text, tokenizer=self._split) for text in texts]
        for text, tokens, (emissions, kept) in zip(texts, words, self._scores(words), strict=True):
            (spans,) = self.model.crf.spans(emissions[None], self.model.config.id2label, kept[None])
            entities = []
            for first, last, label, probability in spans:
                start, end = tokens[first].start, tokens[last - 1].end
                entity = {"entity_group": label, "score": probability, "word": text[start:end]}
                entities.append(entity | {"start": start, "end": end})
            yield entities

    def _scores(self, texts: list[list[Token]]) -> list[tuple[Tensor, Tensor]]:
        """For each text, the emissions of its words' first subwords, and which words have any."""
        num_tags = self.model.config.num_labels
        scores = [(torch.zeros(n, num_tags), torch.zeros(n).bool()) for n in map(len, texts)]
        words = list(map(self._spelled, texts))
        pieces: list[tuple[int, int, Window]] = []  # its size, its text and itself
        for at, sizes in enumerate(self._sizes(words)):
            for window in windows(sizes, self._room):
                if size := sum(sizes[window.read.start : window.read.stop]):
                    pieces.append((size, at, window))
        pieces.sort(key=lambda piece: piece[0])

        for first in range(0, len(pieces), self._batch_size):
            batch = pieces[first : first + self._batch_size]
            inputs = self._encode([words[at][read.start : read.stop] for _, at, (read, _) in batch])
            found = self.model(**inputs.to(self.model.device)).emissions.float().cpu()
            for row, (_, at, window) in enumerate(batch):
                places = _first_subwords(inputs.word_ids(row), window)
                emissions, kept = scores[at]
                emissions[list(places)] = found[row, list(places.values())]
                kept[list(places)] = True
        return scores

    def _spelled(self, tokens: list[Token]) -> list[str]:
        """With the spaces before them, if the tokenizer would otherwise glue them together."""
        if not self._needs_spaces:
            return [token.text for token in tokens]
        ends = [0, *(token.end for token in tokens)]
        return [
            " " * (each.start > end) + each.text for each, end in zip(tokens, ends, strict=False)
        ]

    def _sizes(self, texts: list[list[str]]) -> Iterator[list[int]]:
        """Each word's number of subwords."""
        found = self.tokenizer(
            texts, is_split_into_words=True, add_special_tokens=False, split_special_tokens=True,
            verbose=False,
        )  # fmt: skip
        for row, words in enumerate(texts):
            counts = Counter(found.word_ids(row))
            yield [counts[word] for word in range(len(words))]

    def _encode(self, texts: list[list[str]]) -> BatchEncoding:
        """As in training: word by word. A text's own ``[SEP]`` is no special token."""
        return self.tokenizer(
            texts, is_split_into_words=True, split_special_tokens=True, padding=len(texts) > 1,
            padding_side="right", truncation=True, max_length=self._max_length, return_tensors="pt",
        )  # fmt: skip


def _first_subwords(word_ids: list[int | None], window: Window) -> dict[int, int]:
    """The position in the encoder's input of each word that this window scores."""
    places: dict[int, int] = {}
    for place, word in enumerate(word_ids):
        if word is not None and window.read[word] in window.scored:
            places.setdefault(window.read[word], place)
    return places


def _longest_input(model: CRFForTokenClassification, tokenizer: Any) -> int | None:
    positions = getattr(model.config.text_config.get_text_config(), "max_position_embeddings", 0)
    stated: int = tokenizer.model_max_length  # enormous if it is not known
    if positions and 0 < positions < stated:
        return int(positions) - 2  # RoBERTa's kind count from 2
    return stated if stated < 10**9 else None
