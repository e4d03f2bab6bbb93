from fastcrf._native import Array

class CompiledAttributes:
    def __init__(
        self, tokens: object, features: object, chosen: Array, dense: Array, token_bounds: Array,
        width: int, first_slots: Array, is_row: Array, num_rows: int, num_pairs: int,
    ) -> None: ...  # fmt: skip
