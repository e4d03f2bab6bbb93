from typing import Any

from fastcrf._native.encoding.encoder import Encoder
from fastcrf._native.encoding.regex import Regex
from fastcrf._native.encoding.rows import Rows

FUNCTIONS: dict[str, int]
CONDITIONS: dict[str, int]

class Expander:
    def __init__(
        self, views: list[Any], pieces: list[Any], markers: list[str], regexes: list[Regex],
        used: int, fewest: int, most: int,
    ) -> None: ...  # fmt: skip
    def takes(self, rows: Rows) -> bool: ...
    def columns_of(self, tokens: list[Any], encoder: Encoder) -> list[list[Any]]: ...
    def expand(self, columns: list[list[Any]] | Rows, encoder: Encoder) -> None: ...
