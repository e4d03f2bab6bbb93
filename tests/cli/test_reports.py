"""eval, inspect, demo and --plot."""

import json
import re
from pathlib import Path

import pytest

import fastcrf
from fastcrf.encoding.presets import WORDS

# The model finds Ada Byron, Paris, Bob and New York.
TRUTH = (
    "Ada B-PER\nByron O\nvisited O\nParis B-LOC\n\nBob B-ORG\nleft B-ORG\nNew B-LOC\nYork I-LOC\n"
)


def test_eval_counts_tokens_and_whole_entities(trained):
    result = json.loads(trained("eval words truth --json", truth=TRUTH).out)
    by_type = result.pop("by_type")
    assert result == pytest.approx(
        {"sequences": 2, "tokens": 8, "accuracy": 5 / 8, "support": 5}
        | {"precision": 2 / 4, "recall": 2 / 5, "f1": 4 / 9}
    )
    assert {kind: each["f1"] for kind, each in by_type.items()} == {"LOC": 1, "ORG": 0, "PER": 0}
    assert re.search(r"all spans +50.00% +40.00% +44.44% +5", trained("eval words truth").out)


def test_eval_has_no_entities_without_a_scheme(command):
    command("train train.txt -o model --label 2")
    result = json.loads(command("eval model train.txt --json").out)
    assert result == {"sequences": 6, "tokens": 24, "accuracy": 1}


def test_eval_leaves_unknown_labels_out(trained):
    truth = '{"tokens": ["Bob", "left"], "labels": ["B-PER", null]}'
    result = trained("eval words truth --json", truth=truth)
    scores = json.loads(result.out)
    assert [scores[name] for name in ("tokens", "accuracy", "support", "f1")] == [1, 1, 1, 1]


def test_eval_refuses_the_wrong_column(trained):
    assert "with --label" in trained("eval words train.txt --label 2", status=1).err


def test_inspect_lists_the_strongest_weights(trained):
    model, out = fastcrf.load("both"), trained("inspect both --top 3").out
    assert "5: B-PER I-PER O B-LOC I-LOC" in out
    assert "constraints=BIO" in out
    rows = [
        row.split() for row in out.split("strongest features\n")[1].split("\n\n")[0].split("\n")
    ]
    sizes = [abs(model.state_features[name, label]) for _, label, name in rows]
    assert sizes == sorted(map(abs, model.state_features.values()), reverse=True)[:3]
    (before, after), weight = max(model.transition_features.items(), key=lambda item: item[1])
    assert re.search(rf"most favoured transitions\n\+{weight:.3f} +{before} +-> +{after}", out)


def test_inspect_prints_templates_to_edit(trained):
    assert trained("inspect both --templates").out == WORDS


def test_inspect_shows_control_characters_as_text(command):
    command("train data -o model", data="a \x1b[2J\nb O\n")
    assert "\x1b" not in command("inspect model").out


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("train train.txt -o model --dev train.txt", "development accuracy"),
        ("tag both train.txt", "Byron"),
        ("inspect both", "Transitions"),
        ("inspect both --figure features --label O", "Strongest features"),
        ("inspect both --figure training", "objective"),
    ],
)
def test_plots_are_saved(trained, line, title):
    trained(f"{line} --plot picture.svg")
    assert re.search(f"<text [^>]*>{title}", Path("picture.svg").read_text())


def test_the_demo_restores_a_sentence(command):
    out = command("demo this function returns a new list -o model").out
    assert float(re.search(r"accuracy +([\d.]+)%", out)[1]) > 98
    # The training text differs between Pythons, and with it the model's doubtful choices.
    assert re.search(r"thisfunctionreturnsanewlist\n  this function returns a new ?list\n$", out)
    assert (
        command("tag model input --text", input="theobjectisaclass").out
        == "the object is a class\n"
    )
