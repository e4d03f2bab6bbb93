"""Fine-tune a Hugging Face encoder with a CRF head, to find named entities.

A word's label goes to its first subword. The other subwords, the special tokens and the padding
are labelled -100, which removes them from the chain: transitions join word to word, so the BIO
constraints hold between words, in the loss and in the predictions.

Needs `pip install transformers`, and column files with BIO labels.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from tagged_text import Sentence, batches, read_columns
from torch import Tensor, nn
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer, BatchEncoding, get_linear_schedule_with_warmup

from fastcrf import IGNORE, Constraints
from fastcrf.torch import CRF

BATCH_SIZE = 16
ENCODER_RATE, HEAD_RATE = 1e-4, 5e-3  # the head starts from nothing, so it must move faster


class EntityTagger(nn.Module):
    def __init__(self, name: str, labels: list[str]) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(name)
        self.to_tags = nn.Linear(self.encoder.config.hidden_size, len(labels))
        bio = Constraints.from_scheme(labels, "BIO")
        self.crf = CRF(len(labels), batch_first=True, constraints=bio)

    def emissions(self, inputs: BatchEncoding) -> Tensor:
        return self.to_tags(self.encoder(**inputs).last_hidden_state)


def first_subwords(inputs: BatchEncoding, row: int) -> dict[int, int]:
    """The position of each word. One that is cut off, or has no subwords, has none."""
    positions: dict[int, int] = {}
    for position, word in enumerate(inputs.word_ids(row)):
        if word is not None:
            positions.setdefault(word, position)
    return positions


def well_formed(labels: list[str]) -> list[str]:
    """Corpora have entities that open with I-, which the constraints would refuse."""
    return [
        "B" + label[1:] if label[0] == "I" and previous[1:] != label[1:] else label
        for previous, label in zip(["O", *labels], labels, strict=False)
    ]


def entities(labels: list[str]) -> set[tuple[int, int, str]]:
    found = []
    for at, label in enumerate(well_formed(labels)):
        if label[0] == "B":
            found.append((at, at, label[2:]))
        elif label[0] == "I":
            found[-1] = (found[-1][0], at, label[2:])
    return set(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    train, test = read_columns(options.train), read_columns(options.test)
    types = sorted({label[2:] for sentence in train for label in sentence.labels if label != "O"})
    labels = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BI")]
    tokenizer = AutoTokenizer.from_pretrained(options.model, add_prefix_space=True)

    def tokenize(batch: list[Sentence]) -> BatchEncoding:
        words = [sentence.tokens for sentence in batch]
        return tokenizer(
            words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
        ).to(options.device)

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = EntityTagger(options.model, labels).to(options.device)
    head = [*model.to_tags.parameters(), *model.crf.parameters()]
    groups = [{"params": model.encoder.parameters()}, {"params": head, "lr": HEAD_RATE}]
    optimizer = torch.optim.AdamW(groups, ENCODER_RATE, fused=True)
    steps = options.epochs * len(batches(train, BATCH_SIZE))
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 10, steps)

    # Sentences of like length share a batch, or most of the encoder's time would go on padding.
    train.sort(key=lambda sentence: len(tokenize([sentence])["input_ids"][0]))
    by_length = batches(train, BATCH_SIZE)

    model.train()
    for epoch in range(1, options.epochs + 1):
        total = 0.0
        rng.shuffle(by_length)
        for batch in tqdm(by_length, leave=False, disable=None):
            inputs = tokenize(batch)
            tags = torch.full(inputs["input_ids"].shape, IGNORE)
            for row, sentence in enumerate(batch):
                words = first_subwords(inputs, row)
                kept = well_formed([sentence.labels[word] for word in words])
                tags[row, list(words.values())] = torch.LongTensor([*map(labels.index, kept)])
            loss = model.crf.nll(model.emissions(inputs), tags, reduction="mean")
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
            schedule.step()
            total += loss.item() * len(batch)
        print(f"epoch {epoch}: loss {total / len(train):.3f} a sentence", flush=True)

    model.eval()
    right = predicted = expected = 0
    for batch in batches(sorted(test, key=lambda sentence: len(sentence.tokens)), BATCH_SIZE):
        inputs = tokenize(batch)
        words = [first_subwords(inputs, row) for row in range(len(batch))]
        mask = torch.zeros(inputs["input_ids"].shape, dtype=torch.bool)
        for row, positions in enumerate(words):
            mask[row, list(positions.values())] = True
        with torch.no_grad():
            paths = model.crf.decode(model.emissions(inputs), mask)
        for sentence, positions, path in zip(batch, words, paths, strict=True):
            guesses = ["O"] * len(sentence.tokens)
            for word, tag in zip(positions, path, strict=True):
                guesses[word] = labels[tag]
            found, gold = entities(guesses), entities(sentence.labels)
            right, predicted = right + len(found & gold), predicted + len(found)
            expected += len(gold)
    print(
        f"entity F1: {2 * right / max(predicted + expected, 1):.2%} "
        f"({right} right of {predicted} predicted and {expected} expected)"
    )


if __name__ == "__main__":
    main()
