from fastcrf._native import Array
from fastcrf._native.chain.prepared import InstructionSet

def matrix_product(isa: InstructionSet, left: Array, right: Array) -> Array: ...
