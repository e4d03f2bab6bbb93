"""The public corpora under FASTCRF_CORPORA, as tests and benchmarks use them."""

import gzip
import itertools

import numpy as np


def read_ocr(folder, part):
    """Words as (T, 129) arrays of pixels and a bias, and their letters, numbered from 0."""
    with gzip.open(folder / "ocr_letters" / f"{part}_struct.txt.gz", "rt") as file:
        rows = [line.split() for line in file]
    X, y = [], []
    for _, group in itertools.groupby(rows, key=lambda row: row[1]):
        word = list(group)
        pixels = np.zeros((len(word), 129), np.float32)
        pixels[:, 128] = 1
        for t, row in enumerate(word):
            pixels[t, [int(field.partition(":")[0]) - 1 for field in row[2:]]] = 1
        X.append(pixels)
        y.append([int(row[0]) - 1 for row in word])
    return X, y
