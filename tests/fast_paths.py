"""Says which kernels answered. They all give the same numbers, so nothing else can."""

from collections import Counter

from fastcrf._native import engine


def kernel_use(call, *arguments, **options):
    """What a call adds to each count of `engine.kernel_use`, without the zeros."""
    before = Counter(engine.kernel_use())
    call(*arguments, **options)
    return dict(Counter(engine.kernel_use()) - before)
