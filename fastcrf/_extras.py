"""Names the extra to install when an adapter's framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, more: str = "") -> Iterator[None]:
    """Wrap an adapter's imports of the packages that `extra` installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. Install it with: pip install 'fastcrf[{extra}]'{more}", name=error.name
        ) from error
