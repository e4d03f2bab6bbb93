"""Tagged sentences for the neural examples: a column file, or a task that needs no download."""

import argparse
import itertools
import re
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

import numpy as np

import fastcrf

PADDING, UNKNOWN = 0, 1
BREAKS = [[], ["-DOCSTART-"]]


class Sentence(NamedTuple):
    tokens: list[str]
    labels: list[str]


def read_columns(path: Path) -> list[Sentence]:
    """A token a line, with its label in the last column, and a blank line after each sentence."""
    sentences = []
    with path.open(encoding="utf-8-sig") as file:
        rows = [re.findall(r"[^ \t\n]+", line) for line in file]
    for number, row in enumerate(rows, 1):
        if len(row) == 1:
            raise SystemExit(f"{path}:{number}: expected a token and a label, got {row[0]!r}")
    for is_sentence, group in itertools.groupby(rows, lambda row: row[:1] not in BREAKS):
        if is_sentence:
            lines = list(group)
            sentences.append(Sentence([row[0] for row in lines], [row[-1] for row in lines]))
    if not sentences:
        raise SystemExit(f"{path} has no sentences")
    return sentences


def demo_sentences() -> list[Sentence]:
    """Prose from Python's help pages without its spaces, with BMES labels that mark the words."""
    text = " ".join(" ".join(topics.values()).split())
    sentences = []
    for prose in dict.fromkeys(re.findall(r"(?<=\. )[A-Z][a-z ,]{20,120}\.", text)):
        words = prose.split()
        labels = ["B" + "M" * (len(word) - 2) + "E" if len(word) > 1 else "S" for word in words]
        sentences.append(Sentence(list("".join(words)), list("".join(labels))))
    return sentences


def command_line(description: str | None, epochs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("train", nargs="?", type=Path, help="a column file (default: a demo task)")
    parser.add_argument("test", nargs="?", type=Path, help="another (default: a tenth of train)")
    parser.add_argument("--epochs", type=int, default=epochs)
    return parser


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
