"""CRFsuite's model file."""

from collections.abc import Iterator

from tools.fuzz.models import check_file as check
from tools.fuzz.models import saved, trained

__all__ = ["check", "seeds"]


def seeds() -> Iterator[bytes]:
    yield saved(trained(), format="crfsuite")
    yield saved(trained([[["a"]]], [["A"]]), format="crfsuite")
