"""Tagged sentences for the neural examples: a column file, or a task that needs no download."""

import argparse
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastcrf
from fastcrf.corpus import demo_text
from fastcrf.corpus.plain_text import characters_of

PADDING, UNKNOWN = 0, 1


class Sentence(NamedTuple):
    tokens: list[str]
    labels: list[str]


def read_columns(path: Path) -> list[Sentence]:
    """The tokens and labels of a corpus file, without its other columns."""
    try:
        X, y = fastcrf.read_corpus(path)
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from None
    words = [[token if isinstance(token, str) else token[0] for token in tokens] for tokens in X]
    return list(map(Sentence, words, y))


def demo_sentences() -> list[Sentence]:
    """Plain sentences of Python's help pages without spaces, with BMES labels for their words."""
    plain = filter(re.compile(r"[A-Z][a-z ,]{20,120}\.").fullmatch, demo_text.demo_sentences())
    return [Sentence(*characters_of(sentence.split())) for sentence in plain]


def command_line(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("train", nargs="?", type=Path, help="a column file (default: a demo task)")
    parser.add_argument("test", nargs="?", type=Path, help="another (default: a tenth of train)")
    parser.add_argument("--epochs", type=int, default=8)
    return parser.parse_args()


def load(train: Path | None, test: Path | None) -> tuple[list[Sentence], list[Sentence]]:
    sentences = read_columns(train) if train else demo_sentences()
    if test:
        return sentences, read_columns(test)
    return [each for index, each in enumerate(sentences) if index % 10], sentences[::10]


def number_labels(sentences: list[Sentence]) -> dict[str, int]:
    labels = sorted({label for sentence in sentences for label in sentence.labels})
    return {label: tag for tag, label in enumerate(labels)}


def number_tokens(sentences: list[Sentence]) -> dict[str, int]:
    """Tokens seen once stay unknown, so that training meets unknown tokens too."""
    counts = Counter(token for sentence in sentences for token in sentence.tokens)
    repeated = [token for token, count in counts.items() if count > 1]
    return {token: number for number, token in enumerate(repeated, UNKNOWN + 1)}


def pad(
    sentences: list[Sentence], token_ids: dict[str, int], tag_ids: dict[str, int], multiple: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Token numbers and tags, (B, T), where T is a `multiple`."""
    length = -(-max(len(sentence.tokens) for sentence in sentences) // multiple) * multiple
    tokens = np.full((len(sentences), length), PADDING)
    tags = np.full(tokens.shape, fastcrf.IGNORE)
    for row, sentence in enumerate(sentences):
        size = len(sentence.tokens)
        tokens[row, :size] = [token_ids.get(token, UNKNOWN) for token in sentence.tokens]
        tags[row, :size] = [tag_ids[label] for label in sentence.labels]
    return tokens, tags


def batches(
    sentences: list[Sentence], size: int, rng: np.random.Generator | None = None
) -> list[list[Sentence]]:
    """In order, or shuffled by `rng`."""
    order = np.arange(len(sentences)) if rng is None else rng.permutation(len(sentences))
    return [[sentences[i] for i in order[at : at + size]] for at in range(0, len(order), size)]
