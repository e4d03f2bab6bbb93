"""Files of lexicons and of vectors. An input's first byte chooses which, and the file's name."""

import pickle
import warnings
from collections.abc import Iterator
from pathlib import Path

import fastcrf

KINDS = [("lexicons", "a.txt"), ("lexicons", "a.csv"), ("vectors", "a.vec")]
FILES = [
    "New York\nSt. Louis\nhttp:\nhttp:/\n北京\n",
    "01\tAda\t7\n1\tsings\t2\n",
    'a,"b c"\nAda,X\n',
    "2 2\nada -0.5 1e-3 \n. . 2 3\n",
]


def seeds() -> Iterator[bytes]:
    for kind in range(len(KINDS)):
        for text in FILES:
            yield bytes([kind]) + text.encode()


def check(data: bytes) -> None:
    """A file is refused with ValueError, or it gives a model that survives a copy."""
    option, name = KINDS[data[:1].ljust(1)[0] % len(KINDS)]
    (path := Path(name)).write_bytes(data[1:])
    warnings.filterwarnings("ignore", "the first line of|.*no training token")
    given = {option: path if option == "vectors" else {"x": path}}
    try:
        model = fastcrf.train(
            [["Ada", "New", "York"]], [["a", "b", "b"]], max_iterations=1, **given
        )
    except ValueError as error:
        if name not in str(error):
            raise
        return
    text = data.decode(errors="surrogateescape")
    (entities,) = model.extract([text])
    assert pickle.loads(pickle.dumps(model)).extract([text]) == [entities]
    assert all(text[each.start : each.end] == each.text for each in entities)
