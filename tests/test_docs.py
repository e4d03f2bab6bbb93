"""Runs the Python in each page, and the commands of the README and the guides, on small files."""

import gzip
import json
import re
import shlex
import shutil

import pytest

import fastcrf
from fastcrf.cli import main
from tests.pages import blocks
from tests.peers.cases import SAVED
from tests.processes import ROOT, output
from tests.samples import sentences, tagged

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FRAMEWORKS = ["distributed", "jax", "sklearn", "torch", "usaddress"]
# The tests of their frameworks run these, in processes that have imported those already.
RUN_ELSEWHERE = ["keras.md", "onnx.md", "transformers.md"]
WITH_PYTHON = [page for page in PAGES if blocks(page, "python") and page.name not in RUN_ELSEWHERE]


@pytest.fixture
def folder(tmp_path):
    """The files that the pages speak of."""
    words, y = sentences(40)
    rows = [list(zip(*pair, strict=True)) for pair in zip(words, y, strict=True)]
    text = "".join("".join(f"{word} X {label}\n" for word, label in each) + "\n" for each in rows)
    (tmp_path / "data").mkdir()
    for name in ["train.conll", "test.conll", "new.conll", "train.txt", "data/a.conll"]:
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
    chunks = fastcrf.train(*fastcrf.read_corpus(tmp_path / "train.txt"), templates="words")
    chunks.save(tmp_path / "chunk.crf")
    fastcrf.train(*tagged(9)).save(tmp_path / "tagger.crfsuite", format="crfsuite")
    for name in ["crfpp.model", "wapiti.model"]:
        shutil.copy(SAVED / name, tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_a_pages_python_runs(page, folder):
    code = "\n".join(blocks(page, "python"))
    for name in FRAMEWORKS:
        if re.search(rf"^(from|import) (fastcrf\.)?{name}", code, re.MULTILINE):
            pytest.importorskip(name)
    setting = f"""
import os, sys
sys.path.insert(0, os.getcwd())
from tests.samples import tagged
X, y = tagged(9)
os.chdir({str(folder)!r})
"""
    if "SCHEDULER" in code:
        setting += """
from distributed import LocalCluster
cluster = LocalCluster(
    n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
)
SCHEDULER = cluster.scheduler_address
"""
    assert output(f"{setting}\n{code}\nprint('finished')").endswith("finished")


@pytest.mark.parametrize(
    ("page", "count", "printed"),
    [
        ("README.md", 5, "B-PER B-PER"),
        ("docs/entities.md", 4, '"label": "PER"'),
        ("docs/steering.md", 2, "all spans"),
    ],
)
def test_a_pages_commands_run(folder, monkeypatch, capsys, page, count, printed):
    monkeypatch.chdir(folder)
    lines = [line.partition(" > ")[0] for line in "".join(blocks(ROOT / page, "sh")).splitlines()]
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("fastcrf ")]
    assert [main(command) for command in commands] == [0] * count
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
