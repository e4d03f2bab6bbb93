"""Ctrl-C during imports."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ctrl_c_put_off() -> Iterator[None]:
    """Act on Ctrl-C only after the block.

    A KeyboardInterrupt inside an import may come out as another error, with a traceback, or be
    swallowed: NumPy's compiled modules turn it into an ImportError.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # which no signal reaches
        return
    received: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if received:
        signal.raise_signal(signal.SIGINT)
