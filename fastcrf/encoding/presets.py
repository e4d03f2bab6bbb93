"""Ready-made templates. A model keeps the text it was trained with, so most may change."""

from fastcrf.encoding.lexicon import Lexicon

WORDS = """\
Ubias
# The word
Uword:%x[0,0]
Ulower:%x[0,0|lower]
Ushape:%x[0,0|shape]
Uprefix1:%x[0,0|prefix1]
Uprefix2:%x[0,0|lower|prefix2]
Uprefix3:%x[0,0|lower|prefix3]
Uprefix4:%x[0,0|lower|prefix4]
Usuffix1:%x[0,0|lower|suffix1]
Usuffix2:%x[0,0|lower|suffix2]
Usuffix3:%x[0,0|lower|suffix3]
Usuffix4:%x[0,0|lower|suffix4]
# Its neighbours
Ulower[-2]:%x[-2,0|lower]
Ulower[-1]:%x[-1,0|lower]
Ulower[1]:%x[1,0|lower]
Ulower[2]:%x[2,0|lower]
Ulower[-1,0]:%x[-1,0|lower]/%x[0,0|lower]
Ulower[0,1]:%x[0,0|lower]/%x[1,0|lower]
Usuffix3[-1]:%x[-1,0|lower|suffix3]
Usuffix3[1]:%x[1,0|lower|suffix3]
Ushape[-1,0]:%x[-1,0|shape]/%x[0,0|shape]
Ushape[0,1]:%x[0,0|shape]/%x[1,0|shape]
# Each further column, such as a part of speech
Ucolumn[-2]:%x[-2,*]
Ucolumn[-1]:%x[-1,*]
Ucolumn[0]:%x[0,*]
Ucolumn[1]:%x[1,*]
Ucolumn[2]:%x[2,*]
Ucolumn[-2,-1]:%x[-2,*]/%x[-1,*]
Ucolumn[-1,0]:%x[-1,*]/%x[0,*]
Ucolumn[0,1]:%x[0,*]/%x[1,*]
Ucolumn[1,2]:%x[1,*]/%x[2,*]
Ucolumn[-2,-1,0]:%x[-2,*]/%x[-1,*]/%x[0,*]
Ucolumn[-1,0,1]:%x[-1,*]/%x[0,*]/%x[1,*]
Ucolumn[0,1,2]:%x[0,*]/%x[1,*]/%x[2,*]
Ulower+column[-1]:%x[0,0|lower]/%x[-1,*]
Ulower+column[0]:%x[0,0|lower]/%x[0,*]
Ulower+column[1]:%x[0,0|lower]/%x[1,*]
Ulower[-1]+column:%x[-1,0|lower]/%x[0,*]
Ulower[1]+column:%x[1,0|lower]/%x[0,*]
B
"""

# This text must not change: `Layout.text_tokenizer` knows saved models of characters by it.
CHARACTERS = """\
Ubias
# Runs of one to three characters
U[-2]:%x[-2,0]
U[-1]:%x[-1,0]
U[0]:%x[0,0]
U[1]:%x[1,0]
U[2]:%x[2,0]
U[-2,-1]:%x[-2,0]%x[-1,0]
U[-1,0]:%x[-1,0]%x[0,0]
U[0,1]:%x[0,0]%x[1,0]
U[1,2]:%x[1,0]%x[2,0]
U[-1,1]:%x[-1,0]%x[1,0]
U[-2,-1,0]:%x[-2,0]%x[-1,0]%x[0,0]
U[-1,0,1]:%x[-1,0]%x[0,0]%x[1,0]
U[0,1,2]:%x[0,0]%x[1,0]%x[2,0]
# Their classes
Ushape[0]:%x[0,0|shape]
Ushape[-1,0,1]:%x[-1,0|shape]%x[0,0|shape]%x[1,0|shape]
# Each further column
Ucolumn[-1]:%x[-1,*]
Ucolumn[0]:%x[0,*]
Ucolumn[1]:%x[1,*]
B
"""

PRESETS = {"words": WORDS, "characters": CHARACTERS}

VECTORS = """\
# The word's vector, and the mean of its neighbours'
Uvector:%x[0,0|vector]
Uvector[around]:%x[-2,0|vector]%x[-1,0|vector]%x[1,0|vector]%x[2,0|vector]
"""


def lexicon_lines(name: str, lexicon: Lexicon) -> str:
    """Like `VECTORS`, they are added to templates that do not name it."""

    def at(row: int, functions: str = "") -> str:
        return f"%x[{row},0|lexicon:{name}{functions}]"

    lines = [f"U@{name}[{row}]:{at(row)}" for row in (-1, 0, 1)]
    if lexicon.is_list:
        lines.append(f"U@{name}[0,1]:{at(0)}/{at(1)}")
        lines.append(f"U@{name}+shape:{at(0)}/%x[0,0|shape]")
    for size in (4, 6, 10) if lexicon.has_paths else ():
        lines += [f"U@{name}{size}[{row}]:{at(row, f'|prefix{size}')}" for row in (-1, 0, 1)]
    return "\n".join([f"# The lexicon {name}", *lines, ""])
