"""Tiny random encoders, and a few sentences for them."""

import pytest
import torch
import transformers

LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
ID2LABEL = dict(enumerate(LABELS))
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] ann bob paris met left new york jordan ##son # , . [ ] sep"
# "paris" is a place, or part of a name; "jordanson" is two subwords.
SENTENCES = [
    "ann/B-PER paris/I-PER met/O bob/B-PER",
    "bob/B-PER left/O paris/B-LOC ./O",
    "ann/B-PER jordanson/I-PER left/O new/B-LOC york/I-LOC",
    "#/O met/O jordanson/B-PER ,/O ann/B-PER",
]
WINDOW = 18

PRETRAINED = [pytest.mark.slow, pytest.mark.pretrained]  # for the tests that use real ones instead


def tokenizer():
    vocabulary = {word: number for number, word in enumerate(WORDS.split())}
    return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=True, model_max_length=WINDOW)


def save(folder, model_class, model_type="bert", **options):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(WORDS.split()), num_hidden_layers=1, pad_token_id=0,
        max_position_embeddings=WINDOW, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0,
        **sizes | options,
    )  # fmt: skip
    torch.manual_seed(0)
    model_class.from_config(config).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def examples():
    """Each word's label is at its first subword."""
    encode, found = tokenizer(), []
    for sentence in SENTENCES:
        words, labels = zip(*(pair.split("/") for pair in sentence.split()), strict=True)
        inputs = encode(list(words), is_split_into_words=True)
        ids = inputs.word_ids()
        tags = [
            -100 if word in (None, previous) else LABELS.index(labels[word])
            for previous, word in zip([None, *ids], ids, strict=False)
        ]
        found.append({**inputs, "labels": tags})
    return found


def batch():
    return dict(transformers.DataCollatorForTokenClassification(tokenizer())(examples()))
