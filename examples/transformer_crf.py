"""Fine-tune a Hugging Face encoder with a CRF head, to find named entities.

A word's label goes to its first subword. The other subwords, the special tokens and the padding
are labelled -100, which removes them from the chain: transitions join word to word, so the BIO
constraints hold between words, in the loss and in the predictions.

Needs the transformers extra, and corpus files with BIO labels.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

import fastcrf
from fastcrf.transformers import CRFForTokenClassification

ENCODER_RATE, HEAD_RATE = 1e-4, 5e-3  # the head starts from nothing, so it must move faster


def well_formed(labels: list[str]) -> list[str]:
    """Corpora have entities that open with I-, which the constraints would refuse."""
    return [
        "B" + label[1:] if label[0] == "I" and previous[1:] != label[1:] else label
        for previous, label in zip(["O", *labels], labels, strict=False)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--columns", help="the words' column (default: the first)")
    parser.add_argument("--label", help="the labels' column (default: the last)")
    parser.add_argument("--model", default="distilbert/distilbert-base-uncased")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="any other lets Trainer choose a GPU")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a folder for the trained model")
    options = parser.parse_args()

    (X, y), (X_test, y_test) = (
        fastcrf.read_corpus(path, columns=options.columns, label=options.label)
        for path in (options.train, options.test)
    )
    types = sorted({label[2:] for each in y + y_test for label in each if label != "O"})
    labels = ["O", *(f"{prefix}-{name}" for name in types for prefix in "BI")]
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model, add_prefix_space=True)

    def encode(tokens: list[str], token_labels: list[str]) -> dict[str, list[int]]:
        texts = [each if isinstance(each, str) else each[0] for each in tokens]  # no other column
        inputs = tokenizer(texts, is_split_into_words=True, truncation=True)
        word_ids = inputs.word_ids()
        words = sorted(set(word_ids) - {None})  # except any that are cut off or have no subwords
        kept = well_formed([token_labels[word] for word in words])
        tags = [fastcrf.IGNORE] * len(word_ids)
        for word, label in zip(words, kept, strict=True):
            tags[word_ids.index(word)] = labels.index(label)
        return {**inputs, "labels": tags}

    def score(found: transformers.EvalPrediction) -> dict[str, float]:
        """The predictions are decoded tags, with -100 wherever the labels have it."""
        true, predicted = (
            [[labels[tag] for tag in row if tag != fastcrf.IGNORE] for row in rows]
            for rows in (found.label_ids, found.predictions)
        )
        report = fastcrf.evaluate(true, predicted)
        return {"f1": report.f1, "entities": report.support}

    transformers.set_seed(options.seed)
    model = CRFForTokenClassification.from_pretrained(
        options.model, id2label=dict(enumerate(labels)), scheme="BIO"
    )
    encoder = set(model.base_model.parameters())
    head = [each for each in model.parameters() if each not in encoder]
    groups = [{"params": model.base_model.parameters()}, {"params": head, "lr": HEAD_RATE}]

    with TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=options.epochs,
            per_device_train_batch_size=16,
            train_sampling_strategy="group_by_length",  # or most of the time would go on padding
            warmup_steps=0.1,
            max_grad_norm=0.25,  # the loss is a mean over words, so its gradient is small
            logging_strategy="epoch",
            save_strategy="no",
            use_cpu=options.device == "cpu",
            seed=options.seed,
        )
        trainer = transformers.Trainer(
            model,
            arguments,
            transformers.DataCollatorForTokenClassification(tokenizer),
            train_dataset=list(map(encode, X, y)),
            processing_class=tokenizer,
            compute_metrics=score,
            optimizers=(torch.optim.AdamW(groups, ENCODER_RATE, fused=True), None),
        )
        trainer.train()
        scores = trainer.evaluate(list(map(encode, X_test, y_test)))
    print(f"entity F1: {scores['eval_f1']:.2%} of {scores['eval_entities']:,} entities")
    if options.save:
        trainer.save_model(options.save)  # for fastcrf.transformers.pipeline


if __name__ == "__main__":
    main()
