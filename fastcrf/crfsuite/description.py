"""A model as `Tagger.info` and `Tagger.dump` show it."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastcrf._escaping import on_one_line
from fastcrf.encoding.targets import Label
from fastcrf.model import crfsuite_format
from fastcrf.model.model import Model, contents_of


@dataclass(repr=False)
class Description:
    """The first three have strings as values, as in python-crfsuite: numbers for the names."""

    header: dict[str, str]  # empty for a model that CRFsuite's format cannot hold
    labels: dict[Label, str]
    attributes: dict[str, str]
    transitions: dict[tuple[Label, Label], float]
    state_features: dict[tuple[str, Label], float]
    edge_features: dict[tuple[str, Label, Label], float]  # which no model of CRFsuite has


def describe(model: Model) -> Description:
    header, contents = {}, contents_of(model)
    if crfsuite_format.obstacle(contents) is None:
        for name, value in crfsuite_format.plan(contents)._asdict().items():
            number = "0x{:X}" if name.startswith("off_") else "{}"
            header[name] = value.decode() if isinstance(value, bytes) else number.format(value)
    return Description(
        header,
        {label: str(tag) for tag, label in enumerate(model.labels)},
        {name: str(number) for number, name in enumerate(model.attributes)},
        model.transition_features,
        model.state_features,
        model.edge_features,
    )


def lines(model: Description) -> Iterator[str]:
    """The text of CRFsuite's dump, with control characters escaped so that an entry is a line."""
    sections = {
        "FILEHEADER": (f"{name}: {value}" for name, value in model.header.items()),
        "LABELS": (f"{tag:>5}: {label}" for label, tag in model.labels.items()),
        "ATTRIBUTES": (f"{number:>5}: {name}" for name, number in model.attributes.items()),
        "TRANSITIONS": (f"(1) {a} --> {b}: {w:f}" for (a, b), w in model.transitions.items()),
        "STATE_FEATURES": (f"(0) {a} --> {b}: {w:f}" for (a, b), w in model.state_features.items()),
    }
    if edges := model.edge_features.items():
        sections["EDGE_FEATURES"] = (f"(2) {a}: {b} --> {c}: {w:f}" for (a, b, c), w in edges)
    for title, entries in sections.items():
        yield f"{title} = {{\n"
        yield from (f"  {on_one_line(entry)}\n" for entry in entries)
        yield "}\n\n"
