"""How well a model's labels match the true ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from fastcrf.chain.schemes import is_entity_tag, marks_only_starts, strays
from fastcrf.cli.output import table
from fastcrf.corpus.choice import is_number
from fastcrf.corpus.conllu import pairs_in
from fastcrf.corpus.lines import display_name
from fastcrf.encoding.errors import brief
from fastcrf.evaluation.scheme_choice import mark_spans
from fastcrf.evaluation.spans import EntityScores, entity_scores
from fastcrf.model.model import Model, layout_of

_MEASURES = ["precision", "recall", "f1"]


def check_labels(known: Sequence[Any], truths: list[list[Any]], path: str) -> None:
    """Scores of 0 are more likely to come from the wrong column than from a bad model."""
    met = dict.fromkeys(chain.from_iterable(truths))
    if set(map(str, known)).isdisjoint(map(str, met)):
        remedy = "choose their column with --label"
        if _are_numbers(met) or _are_numbers(known):
            remedy = "name the numbers with --label-names, or " + remedy
        raise ValueError(
            f"{display_name(path)} has the labels {brief(list(met))}, and the model "
            f"{brief(list(known))}; {remedy}"
        )


def _are_numbers(labels: Iterable[Any]) -> bool:
    return all(is_number(str(label)) for label in labels if label is not None)


def finds_spans(model: Model) -> bool:
    """Whether its labels are those of a scheme: bare letters count only if they were seen to be."""
    labels = model.labels
    is_plain = model.chain.constraints is None and all(len(str(each)) == 1 for each in labels)
    return mark_spans(labels) and not is_plain


def why_no_entities(model: Model, truths: list[list[Any]]) -> str:
    """For a `score` that has none."""
    labels, file = model.labels, layout_of(model).file
    if finds_spans(model):
        met = dict.fromkeys(chain.from_iterable(truths))
        odd = [each for each in met if each is not None and not mark_spans([*labels, each])]
        reason = f"the true label {brief(odd[0])} fits no tag scheme" if odd else ""
        return f"warning: spans are not scored, as {reason or 'some true labels are unknown'}"
    pairs = (pair for label in labels for pair in pairs_in(str(label)).items())
    key = next((key for key, value in pairs if value != "O" and is_entity_tag(value)), None)
    if _are_numbers(labels):
        reason = "the labels are numbers; if they stand for tags, name them with --label-names"
    elif marks_only_starts(labels):
        reason = "I- opens a field in these labels, where a tag scheme has B- to open and I- within"
    elif odd := strays(labels):
        reason = (
            f"the model's label {brief(odd[0])} breaks the tag scheme; correct it, and train again"
        )
    elif key and file and file.format == "conllu":
        reason = f"the tags are inside the labels; train with --label {file.label[0]}.{key}"
    else:
        reason = f"the labels, {brief(labels)}, follow no tag scheme such as BIO"
    return f"no entity scores, as {reason}"


def score(model: Model, truths: list[list[Any]], guesses: list[list[Any]]) -> dict[str, Any]:
    """Fractions and counts. Tokens of unknown label are left out."""
    pairs = Counter(zip(chain.from_iterable(truths), chain.from_iterable(guesses), strict=True))
    known = {pair: count for pair, count in pairs.items() if pair[0] is not None}
    right = sum(count for (true, guess), count in known.items() if str(true) == str(guess))
    result: dict[str, Any] = {
        "sequences": len(truths),
        "tokens": sum(known.values()),
        "accuracy": right / max(sum(known.values()), 1),
    }
    if finds_spans(model) and mark_spans([*model.labels, *(true for true, _ in pairs)]):
        overall = entity_scores(truths, guesses)
        by_type = {kind: _as_dict(each) for kind, each in overall.by_type.items()}
        result |= _as_dict(overall) | {"by_type": by_type}
    return result


def as_text(result: dict[str, Any]) -> str:
    counts = [[name, f"{result[name]:,}"] for name in ("sequences", "tokens")]
    text = table([*counts, ["accuracy", f"{result['accuracy']:.2%}"]], "<>")
    if "f1" not in result:
        return text
    types = result["by_type"] if list(result["by_type"]) != [""] else {}
    rows = [
        [name, *(f"{each[measure]:.2%}" for measure in _MEASURES), f"{each['support']:,}"]
        for name, each in [*types.items(), ("all spans", result)]
    ]
    return text + "\n\n" + table([["", "precision", "recall", "F1", "support"], *rows], "<>>>>")


def _as_dict(scores: EntityScores) -> dict[str, Any]:
    return {name: getattr(scores, name) for name in [*_MEASURES, "support"]}
