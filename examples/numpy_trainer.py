"""Train a CRF with plain NumPy: put the spaces back into English text.

Each character is tagged as a word's Beginning, Middle or End, or as a Single-character word. Its
emission scores are a sum of weight rows, one for each character n-gram around it. fastcrf gives
the loss and its gradients; everything else here is an ordinary AdaGrad loop.
"""

import time
from collections import defaultdict

import numpy as np

import fastcrf
from fastcrf.corpus.demo_text import demo_sentences

B, M, E, S = range(4)
WELL_FORMED = fastcrf.Constraints.from_scheme(["B", "M", "E", "S"], "BMES")
NGRAMS = [(first, first + size) for size in (1, 2, 3, 4) for first in range(-size, 2)]
EPOCHS, BATCH_SIZE, LEARNING_RATE = 6, 32, 0.2

ngram_ids: defaultdict[tuple[int, str], int] = defaultdict(lambda: len(ngram_ids))


def encode(sentence: str) -> tuple[np.ndarray, np.ndarray]:
    """Each character's n-gram numbers, and its tag."""
    words = sentence.split()
    text = "^^^^" + "".join(words) + "$$$$"
    ngrams = [
        [ngram_ids[first, text[at + first : at + last]] for first, last in NGRAMS]
        for at in range(4, len(text) - 4)
    ]
    tags = [[B, *[M] * (len(word) - 2), E] if len(word) > 1 else [S] for word in words]
    return np.array(ngrams), np.concatenate(tags)


def pack(examples: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray, list[int]]:
    ngrams, tags = zip(*examples, strict=True)
    return np.concatenate(ngrams), np.concatenate(tags), [len(each) for each in tags]


def train(examples: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, fastcrf.LinearChain]:
    weights, transitions = np.zeros((len(ngram_ids), 4)), np.zeros((4, 4))
    weight_squares, transition_squares = weights + 1e-3, transitions + 1e-3
    rng = np.random.default_rng(0)
    for epoch in range(1, EPOCHS + 1):
        total = 0.0
        for batch in np.array_split(rng.permutation(len(examples)), len(examples) // BATCH_SIZE):
            ngrams, tags, lengths = pack([examples[index] for index in batch])
            chain = fastcrf.LinearChain(transitions, constraints=WELL_FORMED)
            losses, gradients = chain.nll_and_grad(weights[ngrams].sum(1), tags, lengths=lengths)
            total += losses.sum()

            rows, positions = np.unique(ngrams.ravel(), return_inverse=True)
            by_ngram = gradients.emissions.repeat(len(NGRAMS), axis=0)
            by_row = np.stack([np.bincount(positions, column) for column in by_ngram.T], axis=1)
            weight_squares[rows] += by_row**2
            weights[rows] -= LEARNING_RATE * by_row / np.sqrt(weight_squares[rows])
            transition_squares += gradients.transitions**2
            transitions -= LEARNING_RATE * gradients.transitions / np.sqrt(transition_squares)
        print(f"epoch {epoch}: loss {total / len(examples):.3f} a sentence")
    return weights, fastcrf.LinearChain(transitions, constraints=WELL_FORMED)


def main() -> None:
    started = time.perf_counter()
    sentences = demo_sentences()
    examples = [encode(sentence) for sentence in sentences]
    weights, chain = train([example for index, example in enumerate(examples) if index % 10])

    ngrams, tags, lengths = pack(examples[::10])
    predicted = chain.viterbi(weights[ngrams].sum(1), lengths=lengths).tags
    print(f"\nheld-out accuracy: {np.mean(predicted == tags):.2%} of {len(tags):,} characters")
    for sentence, path in zip(
        sentences[:40:10], np.split(predicted, np.cumsum(lengths)), strict=False
    ):
        text = sentence.replace(" ", "")
        restored = "".join(c + " " * (tag in (E, S)) for c, tag in zip(text, path, strict=True))
        print(f"\n  {text}\n  {restored.strip()}")
    print(f"\ndone in {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
