import gzip
import re

import pytest

import fastcrf
from fastcrf.dask import _sources, train
from fastcrf.dask._tasks import task
from tests.dask.helpers import assert_same_optimum, bag_of, sentences
from tests.samples import assert_same_weights, weights_of

TEMPLATES = "U0:%x[0,0]\nU1:%x[-1,1]\nB\n"


def columns(seed):
    return "".join(
        "".join(f"{t['word']} {t['rare']} {label}\n" for t, label in zip(x, y, strict=True)) + "\n"
        for x, y in sentences(seed)
    )


def write(folder, *texts):
    paths = [folder / f"part{number}.txt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return paths


def read_all(paths, **options):
    parts = [fastcrf.read_corpus(path, **options) for path in paths]
    return [[item for part in each for item in part] for each in zip(*parts, strict=True)]


def test_files_give_the_model_of_one_machine(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which the workers know nothing of
    (tmp_path / "zipped.txt.gz").write_bytes(gzip.compress(columns(2).encode()))
    paths = [*write(tmp_path, columns(0), "a b LAST\r\n"), "zipped.txt.gz"]
    X, y = read_all(paths)
    model = train(paths, client=client, templates=TEMPLATES, min_freq=2)
    expected = fastcrf.train(X, y, templates=TEMPLATES, min_freq=2)
    assert_same_optimum(model, expected)
    model.save("model.crf")
    assert fastcrf.load("model.crf").predict(X) == expected.predict(X)


def test_one_file_takes_reading_options_and_a_warm_start_inherits_them(client, tmp_path):
    (path,) = write(tmp_path, (columns(0) + "é r1 O\n").encode("latin-1"))
    reading = {"encoding": "latin-1", "columns": 2, "label": 3}
    X, y = read_all([path], **reading)
    model = train(path, client=client, max_iterations=2, **reading)
    assert_same_optimum(model, fastcrf.train(X, y, templates="words", max_iterations=2))
    again = train(path, client=client, max_iterations=2, encoding="latin-1", warm_start=model)
    assert_same_optimum(again, fastcrf.train(X, y, warm_start=model, max_iterations=2))


def test_a_bag_of_text_takes_templates(client, tmp_path):
    X, y = read_all(write(tmp_path, columns(0)))
    pairs, options = list(zip(X, y, strict=True)), {"templates": "U:%x[0,1]", "max_iterations": 3}
    model = train(bag_of([[], pairs[:7], pairs[7:]]), client=client, **options)
    assert_same_optimum(model, fastcrf.train(X, y, **options))
    assert not model.transition_features


def test_crfsuite_files_keep_their_weights(client, tmp_path):
    paths = write(tmp_path, "@weight:3\nA\tx\nB\ty:2\n\n@weight:0\nC\tz\n", "B\tx\ty\nB\tw\n")
    X, y, weights = read_all(paths, format="crfsuite", return_weights=True)
    model = train(paths, client=client, format="crfsuite")
    assert_same_optimum(model, fastcrf.train(X, y, sample_weight=weights))


@pytest.mark.parametrize(
    ("text", "options", "line", "message"),
    [
        ("a b O\n\n\na b O\nragged O\n", {}, 5, "expected 3 columns"),
        (b"a b O\n\xe9 b O\n", {}, 2, "this is not utf-8"),
        ("", {}, 1, "the file is empty"),
        ("a b O\n\na b O\na b Z\n", {"labels": ["O", "B-X", "I-X"]}, 4, "label 'Z' is not"),
        ("# id = 1\n\na b O\n\na b O\na b I-X\n", {"constraints": "BIO"}, 6, "the constraints"),
        ("\na O\n", {}, 2, ".*column"),
    ],
)
def test_bad_input_names_its_file_and_line(client, tmp_path, text, options, line, message):
    paths = write(tmp_path, columns(0), text, columns(1))
    with pytest.raises(ValueError, match=f"^{re.escape(str(paths[1]))}:{line}: {message}"):
        train(paths, client=client, **options)


def test_crfsuites_format_does_not_mix_with_text(client, tmp_path):
    (tmp_path / "other.crfsuite").write_text("O\tx\n")
    with pytest.raises(ValueError, match=r"other\.crfsuite:1: CRFsuite's format cannot be mixed"):
        train([*write(tmp_path, columns(0)), tmp_path / "other.crfsuite"], client=client)


def test_a_file_that_workers_cannot_open_is_named(client, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.txt"):
        train(tmp_path / "missing.txt", client=client)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(_sources, "SMALLEST_PART", 200)
    monkeypatch.setattr(_sources, "LARGEST_PART", 400)


@pytest.mark.usefixtures("small_parts")
def test_one_file_is_read_in_parts_as_one_machine_reads_it(client, tmp_path, monkeypatch):
    rows = [f"{n},{word},{label}\n" for n in range(60) for word, label in [("a", "O"), (n, "B-X")]]
    rows[101] = "50,b,0\n"
    (path,), options = write(tmp_path, "id,w,t\n" + "".join(rows)), {"format": "csv", "sequence": 1}
    pieces = []
    monkeypatch.setattr(
        _sources, "task", lambda *a, **k: pieces.append(k.get("piece")) or task(*a, **k)
    )
    with pytest.warns(UserWarning, match=":103: the label '0' breaks"):
        X, y = read_all([path], **options)
    with pytest.warns(UserWarning, match=":103: the label '0' breaks"):
        model = train(path, client=client, **options)
    assert len(list(filter(None, pieces))) > 1
    assert_same_optimum(model, fastcrf.train(X, y, templates="words"))


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("ragged\n", {}, "expected 2 columns"),
        ("c I-X\n", {"constraints": "BIO"}, "the constraints"),
    ],
)
def test_bad_input_in_a_later_part_has_its_line(client, tmp_path, row, options, message):
    (path,) = write(tmp_path, "a B-X\nb O\n\n" * 100 + row)
    with pytest.raises(ValueError, match=f":301: {message}"):
        train(path, client=client, **options)


def test_each_file_has_its_labels_in_another(client, tmp_path):
    a, b, *labels = write(tmp_path, "a b\nc\n", "d e\n", "X Y\nX\n", "Y Y\n")
    expected = fastcrf.train(
        [["a", "b"], ["c"], ["d", "e"]], [[*"XY"], ["X"], [*"YY"]], templates="words"
    )
    assert_same_optimum(train([a, b], client=client, labels_from=labels), expected)


def test_workers_get_the_lexicons_and_the_vectors(client, tmp_path):
    pairs = [([t["word"] for t in x], y) for x, y in sentences(0)]
    options = {"lexicons": {"x": ["w4 w8", "w5"]}, "vectors": {"w1": [1, 2], "w9": [3, -1]}}
    model = train(bag_of([pairs[:9], [], pairs[9:]]), client=client, **options)
    expected = fastcrf.train(*zip(*pairs, strict=True), **options)
    assert model.history[-1].loss == pytest.approx(expected.history[-1].loss, rel=1e-4)
    assert_same_weights(weights_of(model), weights_of(expected), 0.02)

    paths = write(
        tmp_path,
        '{"text": "w4 w8, w1", "label": [[0, 5, "X"]]}',
        '{"text": "w9 w5", "label": [[3, 5, "X"]]}',
    )
    model = train(paths, client=client, **options)
    assert_same_weights(
        weights_of(model), weights_of(fastcrf.train(*read_all(paths), **options)), 0.02
    )
    assert model.extract(["w4 w8, w1"])[0][0].text == "w4 w8"
