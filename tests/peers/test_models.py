"""The models of Wapiti and CRF++ tag as they do in those programs."""

import pickle
import re

import pytest

import fastcrf
from tests.peers.cases import CASES, SAVED, ingredients


def tagged_by_the_peer(name):
    text = (SAVED / f"{name}.out").read_text(CASES[name].encoding)
    rows = [[line.split() for line in block.split("\n")] for block in text.strip().split("\n\n")]
    return [[tuple(r[:-1]) for r in each] for each in rows], [
        [r[-1] for r in each] for each in rows
    ]


def load(name):
    return fastcrf.load(SAVED / f"{name}.model", encoding=CASES[name].encoding)


def load_bytes(data, tmp_path, **options):
    (tmp_path / "model").write_bytes(data)
    return fastcrf.load(tmp_path / "model", **options)


def weights_of(model):
    return model.state_features, model.edge_features, model.transition_features


@pytest.mark.parametrize("name", CASES)
def test_a_model_gives_the_programs_tags_and_so_do_its_copies(name, tmp_path):
    (X, y), model = tagged_by_the_peer(name), load(name)
    assert len({label for labels in y for label in labels}) == 4
    model.save(tmp_path / "copy")
    for each in [model, fastcrf.load(tmp_path / "copy"), pickle.loads(pickle.dumps(model))]:
        assert each.predict(X) == y
        assert weights_of(each) == weights_of(model)


def test_crfpps_text_has_the_weights_of_its_binary_file():
    """They are also read here by the format's rules."""
    _, labels, _, names, weights = (SAVED / "crfpp.model.txt").read_text("utf-8").split("\n\n")
    labels, weights = labels.split("\n"), list(map(float, weights.split()))
    offsets = {name: int(at) for at, name in (line.split(" ", 1) for line in names.split("\n"))}
    model = fastcrf.load(SAVED / "crfpp.model.txt")
    assert weights_of(model) == weights_of(load("crfpp"))
    assert model.labels == labels
    assert model.state_features["U0:Crème", labels[2]] == pytest.approx(
        weights[offsets["U0:Crème"] + 2]
    )
    assert model.edge_features["B2:d ", labels[1], labels[3]] == pytest.approx(
        weights[offsets["B2:d "] + 1 * 4 + 3]
    )
    assert model.chain.transitions.ravel() == pytest.approx(weights[offsets["B"] :][:16])


def as_decimal(data, form):
    return re.sub(rb"(?m)(?<==)-?0x.*$", lambda m: form % float.fromhex(m[0].decode()), data)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data + b"\n\n",
        lambda data: as_decimal(data, b"%r"),
        lambda data: as_decimal(data, b"%.17e"),
        lambda data: data.replace(b"#mdl#2#", b"#mdl#", 1).replace(b"/1/0\n", b"/1\n", 1),
    ],
    ids=["windows", "blank lines", "decimal", "exponents", "old headers"],
)
def test_the_other_spellings_of_a_wapiti_model_have_the_same_weights(rewrite, tmp_path):
    data = (SAVED / "wapiti.model").read_bytes()
    assert rewrite(data) != data
    assert weights_of(load_bytes(rewrite(data), tmp_path)) == weights_of(load("wapiti"))


def test_crfpps_text_from_windows_has_the_same_weights(tmp_path):
    data = (SAVED / "crfpp.model.txt").read_bytes().replace(b"\n", b"\r\n")
    assert weights_of(load_bytes(data, tmp_path)) == weights_of(load("crfpp"))


def test_ties_go_to_the_first_label_of_the_file(tmp_path):
    text = b"#mdl#2#0\n#rdr#1/0/0\n8:u%x[0,0],\n#qrk#2\n1:Z,\n1:A,\n#qrk#0\n"
    assert load_bytes(text, tmp_path).predict([["a", "b"] * 50]) == [["Z"] * 100]


@pytest.mark.parametrize(("name", "kind"), [("wapiti-memm", "MEMM"), ("wapiti-me", "--me")])
def test_other_kinds_of_model_are_refused_by_name(name, kind):
    with pytest.raises(ValueError, match=f"{kind}.*not supported"):
        fastcrf.load(SAVED / f"{name}.model")


@pytest.mark.parametrize("name", ["crfpp-gb18030", "wapiti-gb18030"])
def test_a_model_in_another_encoding_asks_for_its_name(name):
    path = SAVED / f"{name}.model"
    with pytest.warns(UserWarning, match="not trained on UTF-8.*encoding="):
        fastcrf.load(path)
    assert any(each.endswith(":fraîche") for each in load(name).attributes)
    for encoding, message in [("klingon", "no text encoding called"), ("utf-16", "can train on")]:
        with pytest.raises(ValueError, match=f"^(?!.*corrupt).*{message}"):
            fastcrf.load(path, encoding=encoding)


def test_a_model_in_utf8_stays_so_despite_a_stray_byte_and_the_files_encoding(tmp_path):
    X, y = tagged_by_the_peer("wapiti")
    data = (SAVED / "wapiti.model").read_bytes()
    stray = data.replace(b"u:far=_x-#/_x+#", b"u:far=_x-#/_x+\xe9")
    assert stray != data
    assert load_bytes(data, tmp_path, encoding="latin-1").predict(X) == y
    assert "u:word=crème" in load_bytes(stray, tmp_path, encoding="latin-1").attributes


def test_a_limit_is_not_called_damage(tmp_path):
    labels = b"".join(b"4:%04d,\n" % tag for tag in range(4097))
    with pytest.raises(ValueError, match="model: a model may have 4,096 labels"):
        load_bytes(b"#mdl#2#0\n#rdr#0/0/0\n#qrk#4097\n" + labels + b"#qrk#0\n", tmp_path)


@pytest.mark.parametrize("name", ["crfpp", "wapiti", "wapiti-gb18030"])
def test_a_warm_start_goes_on_from_the_programs_weights(name):
    model, rows = load(name), ingredients(0, 40)
    X, y = [[r[:2] for r in each] for each in rows], [[r[2] for r in each] for each in rows]
    tags = [list(map(model.labels.index, labels)) for labels in y]
    scored = zip(model.emissions(X), tags, model.edges(X), strict=True)
    loss = sum(model.chain.nll(scores, path, edges=edges) for scores, path, edges in scored)
    better = fastcrf.train(X, y, warm_start=model, c2=0, max_iterations=1)
    assert 0.3 * loss < better.history[-1].loss < loss
    assert better.templates == model.templates
    assert set(model.edge_features) <= set(better.edge_features)


def test_crfsuites_format_cannot_hold_their_templates_or_edges(tmp_path):
    for name, reason in [("crfpp", "templates"), ("wapiti-attributes", "edge features")]:
        with pytest.raises(ValueError, match=reason):
            load(name).save(tmp_path / "model", format="crfsuite")
