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
    header: bool | None = None,
    sequence: int | str | None = None,
    comment: str | None = None,
    separator: str | None = None,
    labels_from: str | os.PathLike[str] | None = None,
    label_names: Sequence[str] | None = None,
    tokenizer: str | None = None,
    return_weights: bool = False,
) -> tuple[list[Any], ...]:
    """Read a labelled corpus as the `X` and `y` that `fastcrf.train` takes.

    Parameters
    ----------
    path : path
        It is unzipped if its name ends in ``.gz``.
    format : str, optional
        One of columns, csv, conllu, jsonl, json, tagged (``word/TAG``), parallel (words, a tab and
        labels), spans (an annotation tool's export), crfsuite and text. By default, what the file's
        name or its start shows.
    columns, label : int, str or a list of them, optional
        The token's columns, its text first, and the label's: numbers from 1, or from -1 at the
        end; a header's names, in any case; CoNLL-U's names such as ``"MISC.name"``; or JSON keys.
        By default the label is the last column and the token is those before it; in CoNLL-U, they
        are UPOS and FORM. A label from several columns is joined with ``|``.
    encoding : str
        That of the file.
    segment : bool
        Split the words into characters, and label those B, M, E and S.
    header : bool, optional
        Whether the first row names the columns. By default it does in CSV, unless it reads as a
        row, and wherever a column is chosen by its name. Later copies of it are skipped.
    sequence : int or str, optional
        The column that names each row's sequence, which then does not end at a blank line. A
        blank cell continues the one above.
    comment : str, optional
        Lines that start so are left out.
    separator : str, optional
        The character between CSV's cells, or before the tag in ``word/TAG``. ``"tab"`` is a tab.
    labels_from : path, optional
        A file with the labels, line for line: of a sentence a line, or of a token a line.
    label_names : list of str, optional
        The names of the labels 0, 1, 2 and so on. The label -100 is then unknown.
    tokenizer : {"words", "characters", "spaces"}, optional
        How to cut the texts of spans, whose tokens get BIO labels. Pass any but the default,
        ``"words"``, to `fastcrf.train` too.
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

    Warns
    -----
    UserWarning
        If what was read does not look like tokens and their labels, with the options that help.

    Examples
    --------
    >>> from pathlib import Path
    >>> path = Path("train.conll")
    >>> _ = path.write_text("Ada NNP B-PER\\nsings VBZ O\\n")
    >>> read_corpus(path)
    ([[('Ada', 'NNP'), ('sings', 'VBZ')]], [['B-PER', 'O']])
    >>> read_corpus(path, label=2)
    ([['Ada', 'sings']], [['NNP', 'VBZ']])
    """
    # Imported here to keep `import fastcrf` quick.
    from fastcrf.corpus.files import CorpusFile
    from fastcrf.corpus.request import for_each_file, from_keywords

    request = from_keywords(
        format=format, columns=columns, label=label, encoding=encoding, segment=segment,
        header=header, sequence=sequence, comment=comment, separator=separator,
        label_names=label_names, tokenizer=tokenizer,
    )  # fmt: skip
    X, y, weights = [], [], []
    for sentence in CorpusFile(os.fsdecode(path), for_each_file(request, labels_from, 1)[0]):
        if sentence.weight != 1 and not return_weights:
            raise sentence.error(None, "this sequence has a weight; pass return_weights=True")
        if sentence.tokens:
            X.append(sentence.tokens)
            y.append(sentence.labels)
            weights.append(sentence.weight)
    return (X, y, weights) if return_weights else (X, y)
