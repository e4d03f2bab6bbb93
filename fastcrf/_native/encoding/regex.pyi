MAX_ATOMS: int

class Regex:
    def __init__(
        self, tables: bytes, repeats: bytes, *, at_start: bool, at_end: bool, overcounts: bool
    ) -> None: ...
    def search(self, text: bytes) -> tuple[int, int] | None: ...
