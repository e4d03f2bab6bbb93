"""Corpus files."""

import os
from collections.abc import Sequence
from typing import Any

Choice = int | str | Sequence[int | str] | None


def read_corpus(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    columns: Choice = None,
    label: Choice = None,
    encoding: str = "utf-8",
    segment: bool = False,
    return_weights: bool = False,
) -> tuple[list[Any], ...]:
    """Read a labelled corpus as the `X` and `y` that `fastcrf.train` takes.

    Parameters
    ----------
    path : path
        It is unzipped if its name ends in ``.gz``.
    format : {"columns", "conllu", "jsonl", "crfsuite", "text"}, optional
        By default, what the file's name or its first row shows.
    columns, label : int, str or a list of them, optional
        The token's columns, its text first, and the label's: numbers from 1, CoNLL-U's names or
        JSON keys. By default the label is the last column and the token is those before it; in
        CoNLL-U, they are UPOS and FORM. A label from several columns is joined with ``|``.
    encoding : str
    segment : bool
        Split the words into characters, and label those B, M, E and S.
    return_weights : bool
        Also return each sequence's weight, which CRFsuite's format can give.

    Returns
    -------
    X : list of lists of tokens
        A token is a string, or a tuple if it has several columns: train with ``templates=``.
        In CRFsuite's format it is its attributes.
    y : list of lists of labels

    Raises
    ------
    ValueError
        With the file, the line and the remedy, if a row cannot be read as it was meant.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "train.conll"
    >>> _ = path.write_text("Ada NNP B-PER\\nsings VBZ O\\n")
    >>> read_corpus(path)
    ([[('Ada', 'NNP'), ('sings', 'VBZ')]], [['B-PER', 'O']])
    >>> read_corpus(path, label=2)
    ([['Ada', 'sings']], [['NNP', 'VBZ']])
    """
    # Imported here to keep `import fastcrf` quick.
    from fastcrf.corpus.files import read_file
    from fastcrf.corpus.sentence import Request

    request = Request(format, as_names(columns), as_names(label), encoding, segment)
    X, y, weights = [], [], []
    for sentence in read_file(os.fsdecode(path), request):
        if sentence.weight != 1 and not return_weights:
            raise sentence.error(None, "this sequence has a weight; pass return_weights=True")
        if sentence.tokens:
            X.append(sentence.tokens)
            y.append(sentence.labels)
            weights.append(sentence.weight)
    return (X, y, weights) if return_weights else (X, y)


def as_names(choice: Choice) -> tuple[str, ...]:
    if choice is None:
        return ()
    several = isinstance(choice, Sequence) and not isinstance(choice, str)
    return tuple(map(str, choice if several else [choice]))  # type: ignore[arg-type]
