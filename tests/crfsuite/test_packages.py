"""Two published parsers, with their own models, and fastcrf standing in for python-crfsuite."""

import importlib.util
import random
import sys
from pathlib import Path

import pytest

import fastcrf
from fastcrf import crfsuite

# Each input draws one choice for each place. Choices are separated by bars, and may be empty.
PARTS = {
    "usaddress": [
        "||||Acme Widgets Inc.,|c/o Front Desk|Attn: Billing,|Northeast corner of|Building 7,",
        "1|42|350|1600|12345|221B|100 1/2|7-9|One|N165 W2123|PO Box 88|RR 2 Box 15|",
        "||N|S.|East|SW|Old|Avenue|Calle|County Road|US Highway",
        "Main|Oak|5th|101|Lake Shore|Peña|St. Charles|O'Neill|Broadway|Elm & Pine|K",
        "St|St.|Street,|Ave|Blvd.|Rd|Drive|Pkwy|Ct,|Way NW|",
        "|||Apt 4|Suite 200,|#12|Unit B|Fl. 3|(rear)|Lot 19",
        "Chicago,|New York|San José,|St. Louis|Winston-Salem,|Salt Lake City|",
        "IL|NY|Calif.|Texas|N.C.|DC|",
        "60601|10001-2345|02134|99501 USA|",
    ],
    "probablepeople": [
        "|||Mr.|Mrs|Dr.|Rev|The|Mr. and Mrs.|Estate of|Friends of",
        "Avery|Jordan|Zoë|J.|Mary-Kate|Wei|Smith,|Acme|First National|3 Rivers|A&B|",
        '||Q.|Lee|"Skip"|(Bud)|and Robin|de la|van|Plumbing|Community',
        "Example|O'Sample|García|Nguyen|Stone-Brook|McTest|Bank|Holdings|Partners|& Sons",
        "||Jr.|III|, PhD|M.D.|Esq|Inc.|LLC|Co., Ltd.|of Ohio|dba Quick Fix|Local 42",
    ],
}


def varied(parts, count):
    rng, texts = random.Random(0), set()
    while len(texts) < count:
        words = [word for part in parts if (word := rng.choice(part.split("|")))]
        if rng.random() < 0.1:
            rng.shuffle(words)
        texts.add(rng.choice([str, str, str.upper, str.lower])(" ".join(words)))
    return sorted(texts)


@pytest.mark.parametrize("name", PARTS)
def test_a_thousand_parses_are_the_same(name, monkeypatch):
    original = pytest.importorskip(name)
    monkeypatch.setitem(sys.modules, "pycrfsuite", crfsuite)
    switched = importlib.util.module_from_spec(original.__spec__)
    original.__spec__.loader.exec_module(switched)
    assert switched.pycrfsuite is crfsuite is not original.pycrfsuite

    texts = varied(PARTS[name], 1000)
    expected = list(map(original.parse, texts))
    assert list(map(switched.parse, texts)) == expected
    assert len({label for parse in expected for _, label in parse}) > 15
    for kind in ["person", "company"] if name == "probablepeople" else []:
        assert all(switched.parse(text, kind) == original.parse(text, kind) for text in texts[::5])


@pytest.mark.parametrize("name", PARTS)
def test_their_models_are_written_back_byte_for_byte(name, tmp_path):
    paths = list(Path(pytest.importorskip(name).__file__).parent.glob("*.crfsuite"))
    assert paths
    for path in paths:
        fastcrf.load(path).save(tmp_path / "model", format="crfsuite")
        assert (tmp_path / "model").read_bytes() == path.read_bytes()
