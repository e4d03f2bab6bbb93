"""Tag schemes: how labels such as ``B-PER`` mark spans."""

from typing import NamedTuple


class Scheme(NamedTuple):
    """A scheme as roles of prefixes. ``O``, outside every span, belongs to all schemes."""

    name: str
    opens: str  # may start a sequence, or follow a complete span
    continues: str  # may follow a token in `extendable` of the same type
    extendable: str
    unfinished: str  # must be continued


_SCHEMES = {
    scheme.name: scheme
    for scheme in [
        Scheme("BIO", opens="B", continues="I", extendable="BI", unfinished=""),
        # In IOB1, B parts two adjacent spans of one type, so it may come only after that type.
        Scheme("IOB1", opens="I", continues="BI", extendable="BI", unfinished=""),
        Scheme("BIOES", opens="BS", continues="IE", extendable="BI", unfinished="BI"),
        Scheme("BILOU", opens="BU", continues="IL", extendable="BI", unfinished="BI"),
        Scheme("BMES", opens="BS", continues="ME", extendable="BM", unfinished="BM"),
    ]
}
_ALIASES = {"IOB2": "BIO", "IOBES": "BIOES", "BIOUL": "BILOU", "BMEOS": "BMES"}


def get_scheme(name: str) -> Scheme:
    if not isinstance(name, str):
        raise TypeError(f"a scheme's name must be a string, got {name!r}")
    key = _ALIASES.get(name.upper(), name.upper())
    if key not in _SCHEMES:
        raise ValueError(f"scheme must be one of {', '.join(_SCHEMES)}, got {name!r}")
    return _SCHEMES[key]


def split_label(label: object, scheme: Scheme) -> tuple[str, str]:
    """The prefix and the type: ("B", "PER") for B-PER or B_PER, and ("B", "") for a bare B."""
    if not isinstance(label, str):
        raise TypeError(f"labels in the {scheme.name} scheme must be strings, got {label!r}")
    prefixes = list(dict.fromkeys(scheme.opens + scheme.continues))
    if label == "O" or (label[:1] in prefixes and label[1:2] in ("", "-", "_")):
        return label[0], label[2:]
    raise ValueError(
        f"label {label!r} is not in the {scheme.name} scheme: expected O, or one of "
        f"{', '.join(prefixes)} with an optional -TYPE"
    )
