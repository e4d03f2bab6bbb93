"""Says what was read, so that a person sees a wrong column at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastcrf._escaping import visible
from fastcrf.corpus.findings import Findings
from fastcrf.corpus.lines import display_name
from fastcrf.corpus.request import as_flags
from fastcrf.encoding.errors import counted
from fastcrf.encoding.labelled import Labelled
from fastcrf.encoding.layout import FileLayout, Layout

_MOST_FILES = 5
_MOST_LABELS = 20
_LONGEST = 30  # characters of a token or a label


def about_files(files: Sequence[Findings]) -> list[str]:
    """The first file that has each layout, with its first tokens."""
    lines: list[str] = []
    firsts: dict[FileLayout, Findings] = {}
    for file in files:
        firsts.setdefault(file.layout, file)
    for file in list(firsts.values())[:_MOST_FILES]:
        lines.append(f"{visible(display_name(file.path))}: {_about_layout(file)}")
        pairs = [
            _short(word) + ("" if file.layout.segment else f" [{_short(label)}]")
            for word, label in file.opening
        ]
        lines += ["  " + "  ".join(pairs), *(f"  {visible(hint)}" for hint in file.hints)]
    return lines


def _about_layout(file: Findings) -> str:
    layout = file.layout
    if layout.format == "spans":
        rejected = f"; left out {counted(file.rejected, 'text')} as rejected or not annotated"
        return f"spans format; tokens from the {layout.tokenizer} tokenizer" + (
            rejected if file.rejected else ""
        )
    parts = [f"{layout.format} format" + " with a header" * bool(layout.header and layout.width)]
    if layout.columns:
        parts.append(f"tokens from {_about_columns(layout, layout.columns)}")
    if layout.segment:
        parts.append("labels from where the words end")
    elif file.request.labels_from:
        parts.append(f"labels from {display_name(file.request.labels_from)}")
    elif layout.label:
        parts.append(f"labels from {_about_columns(layout, layout.label)}")
    else:
        parts.append("labels from the first field, and attributes from the others")
    if layout.sequence:
        parts.append(f"sequences from {_about_columns(layout, [layout.sequence])}")
    return visible("; ".join(parts))


def _about_columns(layout: FileLayout, columns: Sequence[str]) -> str:
    if layout.width is None:
        return ", ".join(columns)
    named = [f"{n} ({_short(layout.header[int(n) - 1])})" if layout.header else n for n in columns]
    if len(named) > 6:
        named[3:-1] = ["..."]
    return f"column{'s' * (len(columns) > 1)} {', '.join(named)}"


def about_knowledge(layout: Layout) -> list[str]:
    lines = []
    for name, lexicon in layout.knowledge.lexicons.items() if layout.knowledge else []:
        entry, value = next(iter(lexicon.entries.items()))
        example = _short(entry) + ("" if lexicon.is_list else f" [{_short(value)}]")
        size = counted(len(lexicon.entries), "phrase" if lexicon.is_list else "value")
        lines.append(f"the lexicon {name} has {size}, such as {example}")
    if vectors := layout.knowledge and layout.knowledge.vectors:
        lines.append(
            f"{counted(len(vectors.rows), 'word')} with vectors of {vectors.size:,} numbers"
        )
    return lines


def tag_counts(num_labels: int, data: Labelled) -> Any:
    tags = data.targets.tags
    return np.bincount(tags[tags >= 0], minlength=num_labels)


def about_labels(counts: Mapping[Any, int]) -> str:
    """The most frequent first. Of many, the rarest are shown too, as mistakes are among them."""
    ranked = sorted(counts, key=counts.__getitem__, reverse=True)
    shown = [f"{_short(label)} {counts[label]:,}" for label in ranked]
    if len(shown) > _MOST_LABELS + 5:
        shown[_MOST_LABELS - 5 : -5] = [f"... {len(shown) - _MOST_LABELS:,} more ..."]
    return "  " + ", ".join(shown)


def _short(value: object) -> str:
    text = str(value)
    return visible(text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "...")


def as_options(layout: FileLayout) -> str:
    """Those that a model remembers."""
    options = {
        "format": layout.format,
        "segment": layout.segment,
        "header": bool(layout.header and layout.width),
        **{name: getattr(layout, name) for name in ("columns", "label", "sequence", "comment")},
        "separator": layout.separator,
        "label_names": layout.label_names,
        "encoding": layout.encoding != "utf-8" and layout.encoding,
    }
    return visible(as_flags({name: value for name, value in options.items() if value}))
