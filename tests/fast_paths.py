"""Says which kernels answered. They all give the same numbers, so nothing else can."""

from collections import Counter

from fastcrf._native.chain import scheduler


def kernel_use(call, *arguments, **options):
    """What a call adds to each count of `scheduler.kernel_use`, without the zeros."""
    before = Counter(scheduler.kernel_use())
    call(*arguments, **options)
    return dict(Counter(scheduler.kernel_use()) - before)
