"""Wapiti's model file."""

from collections.abc import Iterator

from tools.fuzz.models import check_file as check
from tools.fuzz.models import saved_by_peers

__all__ = ["check", "seeds"]


def seeds() -> Iterator[bytes]:
    return saved_by_peers("wapiti*.model")
