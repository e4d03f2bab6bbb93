"""Runs the Python in each page, and the commands of the README and the guides, on small files."""

import gzip
import json
import re
import shlex
import shutil

import pytest

import fastcrf
from fastcrf.cli import main
from tests.pages import blocks, run_page
from tests.peers.cases import SAVED
from tests.processes import ROOT, output
from tests.samples import sentences, tagged

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FRAMEWORKS = ["distributed", "jax", "pandas", "sklearn", "torch", "usaddress"]
# The tests of their frameworks run these, in processes that have imported those already.
RUN_ELSEWHERE = ["keras.md", "onnx.md", "transformers.md"]
WITH_PYTHON = [
    page
    for page in PAGES
    if blocks(page, "python") + blocks(page, "pycon") and page.name not in RUN_ELSEWHERE
]
CLUSTER = """
from distributed import LocalCluster
cluster = LocalCluster(
    n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
)
SCHEDULER = cluster.scheduler_address
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Goes to one with the files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    for place in [tmp_path, tmp_path / "examples/recipes"]:
        shutil.copytree(ROOT / "examples/recipes", place, dirs_exist_ok=True)
    words, y = sentences(40)
    rows = [list(zip(*pair, strict=True)) for pair in zip(words, y, strict=True)]
    text = "".join("".join(f"{word} X {label}\n" for word, label in each) + "\n" for each in rows)
    (tmp_path / "data").mkdir()
    for name in ["train.conll", "dev.conll", "data/a.conll"]:
        (tmp_path / name).write_text(text)
    (tmp_path / "data/b.conll.gz").write_bytes(gzip.compress(text.encode()))
    lines = [json.dumps({"features": x, "labels": t}) for x, t in zip(*tagged(9), strict=True)]
    (tmp_path / "data/a.jsonl").write_text("\n".join(lines))
    texts = list(map(" ".join, words))
    tagger = fastcrf.train(words, y, templates="words")
    spans = [[entity[:3] for entity in entities] for entities in tagger.extract(texts)]
    export = [json.dumps({"text": t, "label": s}) for t, s in zip(texts, spans, strict=True)]
    for name, lines in [
        ("export.jsonl", export),
        ("held-out.jsonl", export[:9]),
        ("letters.txt", texts),
        ("cities.txt", ["New York"]),
    ]:
        (tmp_path / name).write_text("\n".join(lines))
    (tmp_path / "words.vec.gz").write_bytes(gzip.compress(b"ada 1 0\nparis 0 1\n"))
    tagger.save(tmp_path / "ner.crf")
    assert main(shlex.split("train train.csv --sequence line -o recipes.crf")) == 0
    fastcrf.train(*tagged(9)).save(tmp_path / "tagger.crfsuite", format="crfsuite")
    for name in ["crfpp.model", "wapiti.model"]:
        shutil.copy(SAVED / name, tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_a_pages_python_runs(page, folder):
    code = "\n".join(blocks(page, "python") + blocks(page, "pycon"))
    for name in FRAMEWORKS:
        if re.search(rf"(from|import) (fastcrf\.)?{name}", code):
            pytest.importorskip(name)
    if "sys.modules" not in code and "SCHEDULER" not in code:
        run_page(page)
        return
    # These leave stand-ins or a client behind, so they get a process of their own.
    setting = CLUSTER if "SCHEDULER" in code else ""
    code = f"import os; os.chdir({str(folder)!r})\n{setting}\n{code}\nprint('finished')"
    assert output(code).endswith("finished")


@pytest.mark.parametrize(
    ("page", "count", "printed"),
    [
        ("README.md", 3, '"label": "PER"'),
        ("docs/corpus-files.md", 2, "saved ner.crf"),
        ("docs/entities.md", 4, '"label": "PER"'),
        ("docs/features.md", 3, "saved better.crf"),
        ("docs/steering.md", 2, "all spans"),
    ],
)
def test_a_pages_commands_run(folder, capsys, page, count, printed):
    lines = "".join(blocks(ROOT / page, "sh")).splitlines()
    commands = [line.partition(" > ") for line in lines if line.startswith("fastcrf ")]
    assert len(commands) == count
    capsys.readouterr()
    outputs = []
    for command, _, target in commands:
        assert main(shlex.split(command, comments=True)[1:]) == 0
        outputs.append(capsys.readouterr().out)
        if target:
            (folder / target).write_text(outputs[-1])
    assert printed in "".join(outputs)


def test_the_tutorials_commands_print_what_it_shows(folder, capsys):
    """But for the numbers, whose last digits depend on the processor."""
    sessions = blocks(ROOT / "docs/tutorial.md", "console")
    assert len(sessions) == 3
    for session in sessions:
        command, _, shown = session.partition("\n")
        capsys.readouterr()
        assert main(shlex.split(command)[2:]) == 0
        results, notes = capsys.readouterr()
        printed, shown = (re.sub(r"\d+", "0", text) for text in (notes + results, shown))
        assert printed.startswith(shown.removesuffix("...\n"))


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_a_pages_links_lead_somewhere(name):
    """`make docs` checks those of the pages in docs."""
    page = ROOT / name
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
