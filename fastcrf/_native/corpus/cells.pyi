from collections.abc import Sequence
from typing import Any

def columns_of(
    lines: list[str],
    separator: str,
    width: int,
    chosen: Sequence[int],
    not_rows: tuple[str, ...],
    as_rows: bool = False,
) -> list[Any] | None: ...
def blank_places(lines: list[str]) -> list[int]: ...
def are_padded(lines: list[str]) -> bool: ...
