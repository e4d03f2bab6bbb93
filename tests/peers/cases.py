"""Small models that Wapiti and CRF++ trained on made-up lists of ingredients, with their output.

`python -m tests.peers.cases` writes the folder `saved` afresh; see `programs.py` for what it needs.
"""

import random
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.peers.programs import run, tagging_command, training_command

SAVED = Path(__file__).with_name("saved")

WORDS = {
    "amount": "1 2 12 1/2 2-3 ½ a",
    "unit": "cup cups g TBSP Tsp. oz (dry)",
    "food": "flour Crème fraîche eggs cup Tomatoes [ # -DOCSTART- a",
    "note": "sifted chopped, Fresh (dry) 2 à",
}
MORE = {"amount": "7 0.25", "unit": "mL", "food": "Äpfel 豆腐 x#y _B-1 _x+1", "note": "ÉMINCÉ ?"}

CRFPP = """\
# The last line has a space at its end, which CRF++ keeps.
U0:%x[0,0]
U1:%x[-2,1]/%x[1,1]
U%x[-1,1]
U%x[1,1]
U
B
B1:%x[0,1]
B2:%x[-1,1] \n"""
WAPITI = r"""
U:word=%X[ 0,0]  # a comment
u:far=%x[-6,1]/%X[+5,1]
u:ends=%x[@1,1]/%x[@-1,1]
*:class=%x[0,1]
*:start=%m[0,0,"^.?.?"]
u:end=%M[0,0,".?.?\l?$"]
u:lazy=%m[0,0,"\d*\p"]
b:has=%t[-1,0,"\u"]%T[0,0,"^\W*$"]
*
b
"""


class Case(NamedTuple):
    peer: str
    templates: str | None
    options: str
    encoding: str = "utf-8"


CASES = {
    "crfpp": Case("crfpp", CRFPP, "-t -f 2"),
    "crfpp-l1": Case("crfpp", "U0:%x[0,0]\nU1:%x[1,1]\n", "-a CRF-L1"),
    "crfpp-gb18030": Case("crfpp", "U0:%x[0,0]\nB\n", "-m 9", "gb18030"),
    "wapiti": Case("wapiti", WAPITI, "-1 0.3 -i 20"),
    "wapiti-compact": Case("wapiti", CRFPP, "-c -a rprop -i 9"),
    "wapiti-maxent": Case("wapiti", "u:%x[0,0]\nu:%x[1,1]\nb\n", "-c -T maxent -i 9"),
    "wapiti-gb18030": Case("wapiti", 'u:%x[0,0]\nu%m[0,0,"^.?.?"]\nb\n', "-c -i 9", "gb18030"),
    "wapiti-attributes": Case("wapiti", None, "-c -i 9"),
}
REFUSED = {
    "wapiti-memm": Case("wapiti", "u:%x[0,1]\nb\n", "-c -T memm -i 2"),
    "wapiti-me": Case("wapiti", "u:%x[0,1]\n", "-c --me -i 2"),
}


def ingredients(seed, count, more=None):
    """Sequences of rows: a word, its class and its label."""
    rng = random.Random(seed)
    words = {
        label: f"{text} {(more or {}).get(label, '')}".split() for label, text in WORDS.items()
    }

    def row(label):
        word = rng.choice(words[label if rng.random() < 0.8 else rng.choice(list(words))])
        kind = "d" if word[0].isdigit() else "X" if word[0].isupper() else "x"
        return word, kind if word[0].isalnum() else "p", label

    return [
        [row(label) for label in words for _ in range(rng.choice([0, 1, 1, 2]))] or [row("food")]
        for _ in range(count)
    ]


def as_file(sequences, case):
    def line(word, kind, label):
        if case.templates:
            return f"{word} {kind}\t{label}\n"
        return f"u{word} *{kind} {'b ' * (kind != 'x')}{label}\n"

    text = "".join("".join(line(*row) for row in rows) + "\n" for rows in sequences)
    return text.encode(case.encoding)


def train(case, model, sequences):
    with tempfile.TemporaryDirectory() as folder:
        templates, data = Path(folder, "templates"), Path(folder, "data")
        templates.write_text(case.templates or "")
        data.write_bytes(as_file(sequences, case))
        run(training_command(case.peer, case.templates and templates, data, model, case.options))


def unlabelled(text):
    return b"\n".join(line.rsplit(None, 1)[0] if line else b"" for line in text.split(b"\n"))


def tag(case, model, sequences):
    """The program's output: its input, which lacks the true labels, and its own."""
    with tempfile.TemporaryDirectory() as folder:
        (data := Path(folder, "data")).write_bytes(unlabelled(as_file(sequences, case)))
        return run(tagging_command(case.peer, model, data)).stdout


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    for name, case in (CASES | REFUSED).items():
        train(case, model := SAVED / f"{name}.model", ingredients(0, 40))
        if name in CASES:
            (SAVED / f"{name}.out").write_bytes(tag(case, model, ingredients(1, 40, MORE)))
