"""The public corpora under FASTCRF_CORPORA, as tests and benchmarks use them."""

import gzip
import itertools
import json
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastcrf.evaluation.spans import entity_scores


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


def read_columns(path):
    """Sentences as lists of rows, from a CoNLL or CoNLL-U file."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        blocks = file.read().strip().split("\n\n")
    if ".conllu" not in path.name:
        return [[line.split() for line in block.split("\n")] for block in blocks]
    sentences = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    return [[row for row in rows if row[0].isdigit()] for rows in sentences]


CHUNK_WINDOWS = [
    *(("w", 0, (offset,)) for offset in range(-2, 3)),
    ("w", 0, (-1, 0)),
    ("w", 0, (0, 1)),
    *(("pos", 1, tuple(range(i, i + n))) for n in (1, 2, 3) for i in range(-2, 4 - n)),
]


CHUNK_TEMPLATES = "B\n" + "".join(
    f"U{number:02}:{'/'.join(f'%x[{offset},{column}]' for offset in offsets)}\n"
    for number, (_, column, offsets) in enumerate(CHUNK_WINDOWS)
)
CITATION_TEMPLATES = """\
U00:%x[0,0]
U01:%x[0,1]
U02:%x[-1,1]
U03:%x[1,1]
U04:%x[0,2]
U05:%x[-1,2]
U06:%x[0,3]
U07:%x[1,3]
U08:%x[-1,2]/%x[0,3]
B
"""
CITATION_EDGES = "B01:%x[-1,2]\nB02:%x[0,3]\n"


def chunk_attributes(rows):
    """Words and runs of POS tags around each token, as lists of names."""
    tokens = [[] for _ in rows]
    for t, names in enumerate(tokens):
        for name, column, offsets in CHUNK_WINDOWS:
            if t + offsets[0] >= 0 and t + offsets[-1] < len(rows):
                text = "|".join(rows[t + offset][column] for offset in offsets)
                names.append(f"{name}[{offsets[0]}:{offsets[-1]}]={text}")
    tokens[0].append("__BOS__")
    tokens[-1].append("__EOS__")
    return tokens


def word_attributes(words):
    """Each word's form and its neighbours, as dicts."""
    lower = ["<s>", *(word.lower() for word in words), "</s>"]
    return [
        {
            "bias": 1.0,
            "lower": lower[t + 1],
            "suffix3": word[-3:],
            "suffix2": word[-2:],
            "isupper": word.isupper(),
            "istitle": word.istitle(),
            "isdigit": word.isdigit(),
            "previous": lower[t],
            "next": lower[t + 2],
        }
        for t, word in enumerate(words)
    ]


def read_chunks(folder, part):
    sentences = read_columns(folder / "conll2000" / f"{part}.txt")
    return list(map(chunk_attributes, sentences)), [[row[2] for row in rows] for rows in sentences]


def read_ewt(folder, part, label):
    name = f"en_ewt-ud-{part}.conllu" + ".gz" * (part == "train")
    sentences = read_columns(folder / "ud_english_ewt" / name)
    X = [word_attributes([row[1] for row in rows]) for rows in sentences]
    return X, [list(map(label, rows)) for rows in sentences]


def read_pos(folder, part):
    return read_ewt(folder, part, lambda row: row[4])


def small(part):
    """For a corpus whose development set stands in for a training set."""
    return {"train": "dev"}.get(part, part)


def read_morphology(folder, part):
    return read_ewt(folder, small(part), lambda row: f"{row[3]}|{row[5]}")


def read_supertags(folder, part):
    return read_ewt(folder, small(part), lambda row: f"{row[3]}|{row[5]}|{row[7]}")


def read_upos(folder, part):
    return read_ewt(folder, part, lambda row: row[3])


def read_words(path, word, label):
    """From tab-separated columns. Lines with fewer are comments, or end a sentence if blank."""
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").split("\n")]
    runs = itertools.groupby(rows, key=lambda row: len(row) > label and row[label] != "")
    sentences = [list(run) for is_sentence, run in runs if is_sentence]
    X = [word_attributes([row[word] for row in rows]) for rows in sentences]
    return X, [[row[label] for row in rows] for rows in sentences]


def read_wnut(folder, part):
    name = {"train": "wnut17train.conll", "test": "emerging.test.annotated"}[part]
    return read_words(folder / "wnut17" / name, 0, 1)


def read_wnut_with_vectors(folder, part):
    with gzip.open(folder / "word_vectors" / "wnut17.vec.gz", "rt", encoding="utf-8") as file:
        rows = [line.rstrip("\n").split(" ") for line in file][1:]
    vectors = {row[0].lower(): np.array(row[1:], np.float32) for row in rows}
    X, y = read_wnut(folder, part)
    for token in itertools.chain.from_iterable(X):
        token["vector"] = vectors.get(token["lower"], np.zeros(100, np.float32))
    return X, y


def read_uner(folder, part):
    return read_words(folder / "uner_english_ewt" / f"en_ewt-ud-{small(part)}.iob2", 1, 2)


def read_citations(folder, part):
    sentences = read_columns(folder / "citations" / f"{part}.txt")
    places = [(0, 0), (0, 1), (-1, 1), (1, 1), (0, 2), (-1, 2), (0, 3), (1, 3)]
    X = [
        [
            [f"{i},{j}={rows[t + i][j] if 0 <= t + i < len(rows) else ''}" for i, j in places]
            for t in range(len(rows))
        ]
        for rows in sentences
    ]
    return X, [[row[-1] for row in rows] for rows in sentences]


def read_chinese(folder, part):
    """Characters, with their place in a word and its part of speech as the label."""
    name = f"zh_gsdsimp-ud-{small(part)}.conllu"
    X, y = [], []
    for rows in read_columns(folder / "ud_chinese_gsdsimp" / name):
        X.append(character_attributes("".join(row[1] for row in rows)))
        y.append([f"{'BI'[i > 0]}-{row[3]}" for row in rows for i in range(len(row[1]))])
    return X, y


def read_segmentation(folder, part):
    X, y = read_chinese(folder, part)
    return X, [[label[0] for label in labels] for labels in y]


def character_attributes(text):
    """Nine short attributes for each character, as dicts."""
    padded = f"^^{text}$$"
    return [
        {
            "bias": 1.0,
            **{f"c{offset}": padded[t + offset] for offset in range(-2, 3)},
            "c-1c0": padded[t - 1 : t + 1],
            "c0c1": padded[t : t + 2],
            "c-1c1": padded[t - 1] + padded[t + 1],
        }
        for t in range(2, len(text) + 2)
    ]


class Workload(NamedTuple):
    """A training task, with the objective and the held-out result that CRFsuite reaches."""

    read: Callable
    options: dict
    objective: float
    result: float

    def score(self, truth, predicted):
        if self.read is read_chunks:
            return 100 * entity_scores(truth, predicted).f1
        return 100 * np.mean(np.concatenate(truth) == np.concatenate(predicted))

    @property
    def tolerance(self):
        """How far above CRFsuite's an objective may be: further if that one had not converged."""
        return 5e-3 if "max_iterations" in self.options else 1e-4


ALL_TRANSITIONS = {"all_possible_transitions": True}
WORKLOADS = {
    "chunking": Workload(read_chunks, {"c2": 1}, 13_139.36, 93.61),
    "pos": Workload(
        read_pos, {"c1": 0.1, "c2": 0.1, "max_iterations": 100, **ALL_TRANSITIONS}, 22_568.65, 93.42
    ),
    "morphology": Workload(
        read_morphology, {"c2": 1, "max_iterations": 30, **ALL_TRANSITIONS}, 16_459.33, 84.36
    ),
    "supertags": Workload(read_supertags, {"c2": 1, "max_iterations": 15}, 44_334.50, 61.84),
    "chinese": Workload(
        read_chinese,
        {"c1": 0.1, "c2": 0.1, "max_iterations": 100, **ALL_TRANSITIONS},
        3_788.99,
        75.87,
    ),
    "ocr": Workload(
        read_ocr, {"c2": 1, "all_possible_states": True, **ALL_TRANSITIONS}, 10_102.71, 85.84
    ),
}


def write_as_spans(corpus, target):
    """Universal NER as doccano would export it, with the texts of its `# text` lines."""
    records = []
    for block in corpus.read_text("utf-8").strip().split("\n\n"):
        (text,) = re.findall("^# text = (.*)", block, re.MULTILINE)
        end, spans = 0, []
        for _, word, label, *_ in (row.split("\t") for row in block.split("\n") if row[0] != "#"):
            start = text.index(word, end)
            end = start + len(word)
            if label.startswith("B-"):
                spans.append([start, end, label[2:]])
            elif label != "O":
                spans[-1][1] = end
        records.append({"text": text, "label": spans})
    target.write_text("".join(json.dumps(each) + "\n" for each in records))
    return records
