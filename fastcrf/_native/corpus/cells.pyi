from collections.abc import Sequence

def columns_of(
    lines: list[str], separator: str, width: int, chosen: Sequence[int], not_rows: tuple[str, ...]
) -> list[list[str]] | None: ...
