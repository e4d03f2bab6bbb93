"""Wapiti's dialect of regular expressions. See docs/reference/templates.md."""

import re
import string

from fastcrf._native.encoding.regex import MAX_ATOMS, Regex

_CLASSES = {
    b"a": string.ascii_letters,
    b"d": string.digits,
    b"l": string.ascii_lowercase,
    b"p": string.punctuation,
    b"s": string.whitespace,
    b"u": string.ascii_uppercase,
    b"w": string.ascii_letters + string.digits,
}
_ATOM = re.compile(rb"(\\.|.)([?*]?)", re.DOTALL)


def compile_regex(pattern: bytes, *, overcounts: bool = False) -> Regex:
    atoms = _ATOM.findall(pattern.removeprefix(b"^"))
    if at_end := atoms[-1:] == [(b"$", b"")]:
        del atoms[-1]
    if any(atom in (b"?", b"*") for atom, _ in atoms):
        raise ValueError(r"a ? or * must follow one character or class; write \? or \* for itself")
    if len(atoms) > MAX_ATOMS:
        raise ValueError(f"a regex may have at most {MAX_ATOMS} bytes and classes")
    return Regex(
        b"".join(_table(atom) for atom, _ in atoms),
        b"".join(repeat or b" " for _, repeat in atoms),
        at_start=pattern.startswith(b"^"), at_end=at_end, overcounts=overcounts,
    )  # fmt: skip


def _table(atom: bytes) -> bytearray:
    """For each byte, whether the atom matches it."""
    if atom == b".":
        listed, is_negated = b"", True
    elif members := _CLASSES.get(atom[1:].lower()):
        listed, is_negated = members.encode(), atom.isupper()
    else:
        listed, is_negated = atom[-1:], False
    table = bytearray([is_negated]) * 256
    for byte in listed:
        table[byte] = not is_negated
    return table
