"""Real English text that needs no download."""

import re
from pydoc_data.topics import topics


def demo_sentences() -> list[str]:
    """The distinct prose sentences of Python's own help pages."""
    text = " ".join(" ".join(topics.values()).split())
    sentences = re.split(r"(?<=[.:?]) (?=[A-Z])", text)
    prose = [each for each in sentences if not re.search(r">>>|::=|\*\*\*|===|---|\|", each)]
    return list(dict.fromkeys(prose))
