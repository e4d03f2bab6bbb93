"""Where pickles of `Tagger.info` look for its class, when this package stands in."""

from fastcrf.crfsuite.description import Description as ParsedDump

__all__ = ["ParsedDump"]
