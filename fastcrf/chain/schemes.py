"""Tag schemes: how labels such as ``B-PER`` mark spans."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple


class Scheme(NamedTuple):
    """A scheme as roles of prefixes. ``O``, outside every span, belongs to all schemes."""

    name: str
    opens: str  # may start a sequence, or follow a complete span
    continues: str  # may follow a token in `extendable` of the same type
    extendable: str
    unfinished: str  # must be continued


SCHEMES = {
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

# Every scheme's prefixes together. This is how the CoNLL evaluation script reads labels: any label
# but O is part of some span, so an I that follows O opens one.
LENIENT = Scheme("BIO, BIOES, BILOU or BMES", "BSU", "IMEL", extendable="BIM", unfinished="")

_PREFIX = f"[{LENIENT.opens}{LENIENT.continues}]"
_ENTITY_TAG = re.compile(f"O|{_PREFIX}[-_].+|.+[-_]{_PREFIX}")


def get_scheme(name: str) -> Scheme:
    if not isinstance(name, str):
        raise TypeError(f"a scheme's name must be a string, got {name!r}")
    key = _ALIASES.get(name.upper(), name.upper())
    if key not in SCHEMES:
        raise ValueError(f"scheme must be one of {', '.join(SCHEMES)}, got {name!r}")
    return SCHEMES[key]


def split_label(label: object, scheme: Scheme) -> tuple[str, str]:
    """The prefix and the type: ("B", "PER") for B-PER, B_PER or PER-B, and ("B", "") for B."""
    if not isinstance(label, str):
        raise TypeError(f"labels in the {scheme.name} scheme must be strings, got {label!r}")
    prefixes = list(dict.fromkeys(scheme.opens + scheme.continues))
    if label == "O" or (label[:1] in prefixes and label[1:2] in ("", "-", "_")):
        return label[0], label[2:]
    if len(label) > 2 and label[-1] in prefixes and label[-2] in "-_":
        return label[-1], label[:-2]
    raise ValueError(
        f"label {label!r} is not in the {scheme.name} scheme: expected O, or one of "
        f"{', '.join(prefixes)} with an optional -TYPE"
    )


def is_suffix_tag(tag: str, scheme: Scheme) -> bool:
    """Whether it has its type first, as PER-B has, and L-B unless L is one of the prefixes."""
    return split_label(tag, scheme)[1] != tag[2:]


def is_entity_tag(label: object) -> bool:
    """Whether it is O, or has a prefix and a type. A bare B could be anything."""
    return isinstance(label, str) and _ENTITY_TAG.fullmatch(label) is not None


def are_span_labels(labels: Sequence[Any], scheme: Scheme = LENIENT) -> bool:
    """Whether each label is O or has one of the scheme's prefixes, and some are not O."""
    try:
        parts = {label: split_label(label, scheme) for label in labels}
    except (TypeError, ValueError):
        return False
    # Beside PER-B, the label M-B has the type M, and would be misread as an M of type B.
    orders = {is_suffix_tag(label, scheme) for label, (_, kind) in parts.items() if kind}
    return len(orders) < 2 and any(prefix != "O" for prefix, _ in parts.values())


def follow_a_scheme(labels: Collection[Any]) -> bool:
    """Whether they are plainly meant as tags, where `are_span_labels` says if they can be read so.

    Bare letters such as S, M and L could be sizes, so they need a B or an I among them.
    """
    try:
        roles = [split_label(label, LENIENT) for label in labels]
    except (TypeError, ValueError):
        return False
    return any(prefix in "BI" or kind for prefix, kind in roles)


def are_a_schemes_prefixes(labels: Collection[Any]) -> bool:
    """Whether they are all of one scheme's and nothing else but O, as B M E S are."""
    return any(set(labels) - {"O"} == {*each.opens, *each.continues} for each in SCHEMES.values())


def roles_of(labels: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each label's prefix and type. One that is not a tag is an I of its own type, so that a run of
    it is a span."""
    if follow_a_scheme(labels):
        schemes = LENIENT, *SCHEMES.values()
        scheme = next((each for each in schemes if are_span_labels(labels, each)), LENIENT)
        return [split_label(label, scheme) for label in labels]
    has_starts = marks_only_starts(labels)
    has_tags = not has_starts and any(str(each).startswith(("B-", "I-")) for each in labels)

    def role_of(label: Any) -> tuple[str, Any]:
        if label == "O" or (has_tags and is_entity_tag(label)):
            return split_label(label, LENIENT)
        return ("B", label[2:]) if has_starts and label.startswith("I-") else ("I", label)

    return list(map(role_of, labels))


def strays(labels: Collection[Any]) -> list[Any]:
    """The few of these distinct labels that keep the many others from following a scheme."""
    bare = list(LENIENT.opens + LENIENT.continues)
    tags = {label for label in labels if label in bare or is_entity_tag(label)}
    others = [label for label in labels if label not in tags and label is not None]
    is_scheme = len(tags) > 2 or any(len(tag) > 1 for tag in tags)
    is_few = len(others) <= min(3, len(tags) // 2)
    return others if is_scheme and is_few and not marks_only_starts(labels) else []


def marks_only_starts(labels: Collection[Any]) -> bool:
    """Whether they are like GROBID's, where I-<title> opens a field and <title> continues it."""
    starts = {label[2:] for label in labels if str(label).startswith("I-")}
    others = {label for label in labels if not str(label).startswith("I-")}
    return bool(others) and others <= starts


def in_reading_order(labels: Sequence[Any], tags: Iterable[Any]) -> list[int]:
    """Alphabetical, except that the labels of one type of span stay together."""
    roles = roles_of(labels)

    def key(tag: int) -> tuple[str, float, str]:
        prefix, kind = roles[tag]
        if not isinstance(kind, str):
            return "", kind if isinstance(kind, int) else 0, str(kind)
        return kind, "OBIMELSU".find(prefix), labels[tag]

    return sorted(map(int, tags), key=key)
