"""From raw text to entities."""

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import fastcrf
from fastcrf.transformers import CRFForTokenClassification, pipeline
from fastcrf.transformers._windows import windows
from tests.transformers import tiny

# With no context and no positions, a word has the same scores in any window.
SCORES = {
    "ann": [0, 3, 0, 0, 0],
    "jordan": [0, 0, 3, 0, 0],
    "##son": [0, 0, 0, 99, 0],  # which must not count
    "new": [0, 0, 0, 3, 0],
    "york": [0, 0, 0, 2, 4],
}


@pytest.fixture
def lookup(classifier):
    model = CRFForTokenClassification.from_pretrained(classifier)
    table = torch.tensor([SCORES.get(word, [5, 0, 0, 0, 0]) for word in tiny.WORDS.split()]).float()

    def replace_scores(module, args, inputs, found):
        assert not module.training
        found.logits = table[inputs["input_ids"]]

    model.network.register_forward_hook(replace_scores, with_kwargs=True)
    return model


def brief(entities):
    return [(each["entity_group"], each["word"], each["start"], each["end"]) for each in entities]


def test_words_are_decoded_and_placed_by_characters(lookup):
    find = pipeline(lookup.train())
    found = find("😀 Ann \u200b Jordanson,left  New\nYork. York")
    assert brief(found) == [
        ("PER", "Ann \u200b Jordanson", 2, 17),
        ("LOC", "New\nYork", 24, 32),
        ("LOC", "York", 34, 38),  # whose best label alone, I-LOC, may not follow O
    ]
    assert lookup.training
    assert find(iter(["", " ", "\u200b", "ann"]))[:3] == [[], [], []]
    assert find([]) == []


def test_the_score_is_the_spans_probability(lookup):
    ((entity,),) = pipeline(lookup)(["ann"])
    assert list(entity) == ["entity_group", "score", "word", "start", "end"]
    assert entity["score"] == pytest.approx(torch.tensor([0.0, 3, 0]).softmax(0)[1].item())


@pytest.mark.parametrize("max_length", [None, 3, 10])
def test_a_long_text_has_one_path_through_all_its_windows(lookup, max_length):
    sentence = "ann jordanson" + " jordan" * 20 + " met new york . jordan" + "son" * 25 + " . "
    found = pipeline(lookup, max_length=max_length, batch_size=3)([sentence * 3, "ann"])
    once = [("PER", 0, 153), ("LOC", 158, 166)]
    expected = [
        (k, a + n * len(sentence), b + n * len(sentence)) for n in range(3) for k, a, b in once
    ]
    assert [(k, a, b) for k, word, a, b in brief(found[0]) if len(word) != 81] == expected
    assert brief(found[1]) == [("PER", "ann", 0, 3)]


def test_a_batch_gives_what_each_text_gives_alone(model):
    texts = [
        "ann [SEP] bob left new york . met paris",
        "new york met jordanson , paris left ann " * 5,
        "bob left",
    ]
    tokenizer = tiny.tokenizer()
    tokenizer.padding_side = "left"
    model.network.classifier.bias.data[0] = -99  # so that there are entities
    together = pipeline(model, tokenizer=tokenizer)(texts)
    assert list(map(brief, together)) == [brief(pipeline(model)(text)) for text in texts]
    tokenizer.pad_token = None
    assert list(map(brief, pipeline(model, tokenizer=tokenizer)(texts))) == list(
        map(brief, together)
    )

    words = [token.text for token in fastcrf.tokenize(texts[0])]
    inputs = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    (spans,) = model.crf.spans(model(**inputs).emissions[:, 1:-1], tiny.LABELS)
    assert spans
    assert [each["score"] for each in together[0]] == pytest.approx([s[3] for s in spans], abs=1e-5)


@pytest.mark.parametrize(("adds_spaces", "expected"), [(False, "a Ġa , Ġa"), (True, "Ġa Ġa Ġ, Ġa")])
def test_a_tokenizer_of_bytes_sees_the_spaces_between_words(model, adds_spaces, expected):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "a", ",", "Ġ", "Ġa", "Ġ,"]
    vocabulary, merges = {piece: at for at, piece in enumerate(pieces)}, [("Ġ", "a"), ("Ġ", ",")]
    tokenizer = transformers.RobertaTokenizer(vocabulary, merges, add_prefix_space=adds_spaces)
    seen = []
    model.register_forward_pre_hook(lambda *call: seen.append(call[2]), with_kwargs=True)
    pipeline(model, tokenizer=tokenizer, device=-1)("a a,\na")
    assert [pieces[at] for at in seen[0]["input_ids"][0, 1:-1]] == expected.split()


@given(st.lists(st.integers(0, 6), max_size=60), st.integers(1, 40))
def test_windows_fit_and_score_each_word_once_with_its_context(sizes, room):
    found = list(windows(sizes, room))
    assert [word for window in found for word in window.scored] == list(range(len(sizes)))
    for read, scored in found:
        assert read.start <= scored.start < scored.stop <= read.stop
        assert sum(sizes[read.start : read.stop]) <= room or scored == read[-1:]
        assert read.start == 0 or sum(sizes[read.start - 1 : scored.start]) > room // 8
    assert len(found) <= 1 or sum(sizes) > room


def test_mistakes_are_named(model, classifier, tmp_path):
    stock = transformers.AutoModelForTokenClassification.from_pretrained(classifier)
    for saved in [stock, model]:
        saved.save_pretrained(tmp_path)
        with pytest.raises(ValueError, match="found no tokenizer"):
            pipeline(tmp_path)
    with pytest.raises(TypeError, match="got a BertForTokenClassification"):
        pipeline(stock)
    with pytest.raises(TypeError, match="scheme"):
        pipeline(model, scheme=None)
    with pytest.raises(ValueError, match="over 2 and at most 18, got 19"):
        pipeline(model, max_length=19)
    with pytest.raises(TypeError, match="a text must be a string"):
        pipeline(model)([["ann", "met"]])


def test_a_frozen_encoder_stays_in_eval_mode(lookup):
    lookup.train().base_model.eval()
    pipeline(lookup)("ann")
    assert (lookup.training, lookup.base_model.training) == (True, False)


def test_aggregation_strategy_is_refused_by_name(classifier):
    with pytest.raises(TypeError, match="leave aggregation_strategy out"):
        pipeline(classifier, aggregation_strategy="simple")
