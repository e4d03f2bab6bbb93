from fastcrf._native import Array
from fastcrf._native.encoding.vocabulary import Vocabulary

def number_contexts(tokens: object, *arrays: Array) -> Vocabulary: ...
