"""Against the programs themselves. `make test-peers` runs these."""

import random

import pytest

import fastcrf
from fastcrf.cli import main
from tests.corpora import CHUNK_TEMPLATES
from tests.peers import cases
from tests.peers.programs import last_column, run, tagging_command, training_command

pytestmark = pytest.mark.slow


@pytest.fixture
def assert_same_tags(capsysbinary):
    def check(peer, model, data, *options):
        expected = last_column(run(tagging_command(peer, model, data)).stdout)
        for path in model.parent.glob(f"{model.name}*"):  # and CRF++'s text
            assert main(["tag", str(path), str(data), *options]) == 0
            assert last_column(capsysbinary.readouterr().out) == expected
        assert len(set(expected)) > 1

    return check


@pytest.mark.parametrize("edges", ["", "B01:%x[0,1]\nB02:%x[-1,1]/%x[0,1]\n"], ids=["U", "U and B"])
@pytest.mark.parametrize(("peer", "options"), [("wapiti", "-i 20"), ("crfpp", "-t -f 3 -m 20")])
def test_chunking(assert_same_tags, corpora, tmp_path, peer, options, edges):
    (templates := tmp_path / "templates").write_text(CHUNK_TEMPLATES + edges)
    folder, model = corpora / "conll2000", tmp_path / "model"
    run(training_command(peer, templates, folder / "train.txt", model, options))
    assert_same_tags(peer, model, folder / "test.txt")


def test_grobids_dates(assert_same_tags, corpora):
    folder = corpora / "wapiti_models"
    assert_same_tags("wapiti", folder / "grobid-date.wapiti", folder / "grobid-date-input.txt")


@pytest.mark.parametrize(
    ("name", "width"), [("anystyle-parser.mod", 20), ("grobid-date.wapiti", 17)]
)
def test_a_published_model_on_cells_from_its_own_attributes(
    assert_same_tags, corpora, tmp_path, name, width
):
    model, rng = fastcrf.load(path := corpora / "wapiti_models" / name), random.Random(0)
    cells = [["?"] for _ in range(width)]
    for line in model.templates.split("\n"):
        if line.count("%") == 1:
            start, column = line.partition("%")[0], int(line.strip("]").rpartition(",")[2])
            cells[column] += [
                a.removeprefix(start) for a in model.attributes if a.startswith(start)
            ]
    rows = (
        " ".join(map(rng.choice, cells)) + "\n" * rng.choice([1] * 15 + [2]) for _ in range(20_000)
    )
    (data := tmp_path / "data").write_text("".join(rows), "utf-8")
    assert_same_tags("wapiti", path, data)


def random_patterns(rng):
    def macro():
        place = f"{rng.choice(['0', '0', '-1', ' 2', '-7', '@1', '@-2', '@0'])},{rng.choice('001')}"
        atoms = rng.choices([".", ".", r"\d", r"\l", r"\U", r"\p", r"\w", "e", "(", r"\."], k=3)
        body = "".join(atom + rng.choice(["", "?", "*"]) for atom in atoms[: rng.randint(1, 3)])
        regex = f',"{rng.choice(["", "^"])}{body}{rng.choice(["", "$"])}"'
        kind = rng.choice("xXtTmmmM")
        return f"%{kind}[{place}{regex * (kind not in 'xX')}]"

    lines = [f"{rng.choice('uuUb*')}{n % 7}:{macro()}/{macro() * (n % 2)}" for n in range(12)]
    return "\n".join([*lines, rng.choice("b*u"), ""])


@pytest.mark.parametrize("seed", range(100))
def test_random_patterns(assert_same_tags, tmp_path, seed):
    case = cases.Case("wapiti", random_patterns(random.Random(seed)), "-1 0 -2 0.1 -i 8")
    cases.train(case, tmp_path / "model", cases.ingredients(seed, 60))
    (tmp_path / "data").write_bytes(cases.as_file(cases.ingredients(-1, 200, cases.MORE), case))
    assert_same_tags("wapiti", tmp_path / "model", tmp_path / "data")
