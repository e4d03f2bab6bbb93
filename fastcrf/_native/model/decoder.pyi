from typing import Any

from fastcrf._native import Array
from fastcrf._native.chain.prepared import PreparedChain
from fastcrf._native.encoding.encoder import Encoder

class Decoder:
    def __init__(
        self, chain: PreparedChain, features: Any, weights: Array, labels: Any
    ) -> None: ...
    def decode(
        self, X: list[Any], encoder: Encoder
    ) -> tuple[list[list[Any]], int, bytearray] | None: ...
