"""The lexicons and word vectors that a caller gives a fit, and the templates that use them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice, repeat
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastcrf.chain.arrays import as_numbers
from fastcrf.corpus.knowledge_files import read_lexicon, read_vectors
from fastcrf.encoding import lexicon, presets
from fastcrf.encoding.errors import as_list, brief, is_frame
from fastcrf.encoding.knowledge import Knowledge
from fastcrf.encoding.lexicon import Lexicon
from fastcrf.encoding.templates import Syntax, parse
from fastcrf.encoding.word_vectors import BLOCK, Block, WordVectors
from fastcrf.model.saving import PathLike

Lexicons = Mapping[str, Iterable[str] | Mapping[str, str | int] | PathLike]
Vectors = Mapping[str, ArrayLike] | PathLike


def check_lexicons(lexicons: object) -> None:
    if not isinstance(lexicons, Mapping | None):
        raise TypeError(
            f"lexicons must give each one a name, as in {{'city': [...]}}, got {brief(lexicons)}"
        )


def gather(
    lexicons: Lexicons | None, vectors: Vectors | None, inherited: Knowledge | None, *,
    by_characters: bool, verbose: bool,
) -> Knowledge | None:  # fmt: skip
    """What is given takes the place of what a warm start has under the same name."""
    if not lexicons and vectors is None:
        return inherited
    inherited = inherited or Knowledge()
    new = {name: _lexicon(name, given, by_characters) for name, given in (lexicons or {}).items()}
    table = inherited.vectors if vectors is None else _vectors(vectors, verbose)
    return Knowledge(inherited.lexicons | new, table)


def with_lines_for(knowledge: Knowledge | None, templates: str, syntax: Syntax) -> str:
    """The templates, and the usual lines for whatever they do not name."""
    parsed, knowledge = parse(templates, syntax), knowledge or Knowledge()
    named = {name for _, name in parsed.lookups}
    lines = [
        presets.lexicon_lines(*each) for each in knowledge.lexicons.items() if each[0] not in named
    ]
    if knowledge.vectors and not parsed.vector_lines:
        lines.append(presets.VECTORS)
    return templates.removesuffix("\n") + "\n" + "".join(lines) if lines else templates


@contextmanager
def _errors_about(argument: str, given: object) -> Iterator[None]:
    """Name the file or else the argument, unless the error has a file and a line already."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if hasattr(error, "finding"):
            raise
        source = os.fspath(given) if isinstance(given, str | os.PathLike) else argument
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{source}: {error}") from None


def _lexicon(name: object, given: Any, by_characters: bool) -> Lexicon:
    if not (isinstance(name, str) and lexicon.NAME.fullmatch(name)):
        raise ValueError(
            f"a lexicon's name must be up to 60 letters, digits, _, - or ., got {brief(name)}"
        )
    with _errors_about(f"lexicons[{name!r}]", given):
        is_path = isinstance(given, str | os.PathLike)
        pairs = read_lexicon(os.fspath(given)) if is_path else _entries_of(given)
        return Lexicon.of(pairs, by_characters=by_characters)


def _entries_of(given: Any) -> Iterator[tuple[str, str | None]]:
    if isinstance(given, bytes) or is_frame(given) or not isinstance(given, Iterable):
        raise TypeError(f"expected a list of phrases, a dict or a path, got {brief(given)}")
    table: Any = given
    is_table = isinstance(given, Mapping)
    if hasattr(given, "iloc"):  # a Series is one if it has words for its index
        is_table = all(isinstance(key, str) for key in table.index)
    for entry, value in table.items() if is_table else zip(as_list(given), repeat(None)):
        if not isinstance(entry, str):
            raise TypeError(f"an entry must be a string, got {brief(entry)}")
        if not is_table:
            yield entry, None
        elif isinstance(value, str | Integral) and str(value):
            yield entry, str(value)
        else:
            raise TypeError(
                f"a value is a category, so it must be a name or an integer, got {brief(value)} "
                f"for {brief(entry)}"
            )


def _vectors(given: Any, verbose: bool) -> WordVectors:
    from tqdm import tqdm

    bar = tqdm(desc="reading vectors", unit=" words", unit_scale=True, disable=not verbose)

    def shown(blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            bar.update(len(block[0]))
            yield block

    with bar, _errors_about("vectors", given):
        if isinstance(given, str | os.PathLike):
            return WordVectors.of(shown(read_vectors(os.fspath(given), bar.reset)))
        if not isinstance(given, Mapping):
            raise TypeError(f"expected a path, or a dict of words and vectors, got {brief(given)}")
        bar.reset(len(given))
        return WordVectors.of(shown(_blocks_of(given)))


def _blocks_of(vectors: Mapping[Any, ArrayLike]) -> Iterator[Block]:
    items, shape = iter(vectors.items()), None
    while block := list(islice(items, BLOCK)):
        rows = []
        for word, vector in block:
            if not isinstance(word, str):
                raise TypeError(f"a word must be a string, got {brief(word)}")
            rows.append(row := as_numbers(vector, f"the vector of {brief(word)}"))
            if row.shape != (shape := shape or (row.size,)):
                raise ValueError(
                    f"the vector of {brief(word)} must have shape {shape}, got {row.shape}"
                )
        yield [word for word, _ in block], np.array(rows, np.float64)
