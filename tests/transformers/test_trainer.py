"""The head under transformers' Trainer."""

import numpy as np
import pytest
import torch
from transformers import DataCollatorForTokenClassification, Trainer, TrainingArguments

from fastcrf.transformers import CRFForTokenClassification, pipeline
from tests.transformers import tiny

IS_RENAMED = hasattr(TrainingArguments, "activation_checkpointing")
CHECKPOINTING = "activation_checkpointing" if IS_RENAMED else "gradient_checkpointing"


@pytest.fixture
def trainer(encoder, tmp_path):
    def make(extras=None, **options):
        torch.manual_seed(0)
        model = CRFForTokenClassification.from_pretrained(encoder, id2label=tiny.ID2LABEL)
        defaults = {"per_device_train_batch_size": 4, "learning_rate": 0.02, "max_steps": 2}
        arguments = TrainingArguments(
            tmp_path, use_cpu=True, disable_tqdm=True, **defaults | options
        )
        return Trainer(
            model, arguments, DataCollatorForTokenClassification(tiny.tokenizer()), tiny.examples(),
            tiny.examples(), tiny.tokenizer(), **extras or {},
        )  # fmt: skip

    return make


def weights_after(trainer, **options):
    trainer.train(**options)
    return trainer.model.state_dict()


def test_it_learns_and_is_scored_on_decoded_tags(trainer, tmp_path):
    def accuracy(found):
        return {"accuracy": np.mean(found.predictions == found.label_ids)}

    fit = trainer({"compute_metrics": accuracy}, max_steps=40, per_device_eval_batch_size=3)
    assert fit.evaluate()["eval_accuracy"] < 0.9
    assert weights_after(fit)["crf.transitions"][1, 2] > 0.1
    assert fit.evaluate()["eval_accuracy"] == 1
    fit.save_model(tmp_path / "saved")
    found = pipeline(tmp_path / "saved")("Ann Jordanson left New York")
    assert [(each["entity_group"], each["word"]) for each in found] == [
        ("PER", "Ann Jordanson"),
        ("LOC", "New York"),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 4},
        {CHECKPOINTING: True},
    ],
    ids=["accumulation", "checkpointing"],
)
def test_saving_memory_changes_no_step(trainer, options):
    plain = {"optim": "sgd", "learning_rate": 0.5, "max_grad_norm": 0}
    expected = weights_after(trainer(**plain))
    torch.testing.assert_close(weights_after(trainer(**plain, **options)), expected)


def test_a_fit_resumes_from_its_checkpoint(trainer, tmp_path):
    whole = weights_after(trainer(max_steps=4, save_steps=2))
    resumed = weights_after(trainer(max_steps=4), resume_from_checkpoint=tmp_path / "checkpoint-2")
    torch.testing.assert_close(resumed, whole)


def test_the_networks_own_columns_reach_it(trainer):
    fit, seen = trainer(max_steps=1), set()
    fit.model.network.register_forward_pre_hook(
        lambda *call: seen.update(call[2]), with_kwargs=True
    )
    fit.train()
    assert "token_type_ids" in seen


def test_settings_that_would_bypass_the_crf_are_refused(trainer):
    smoothing = trainer(label_smoothing_factor=0.1)
    own_loss = trainer({"compute_loss_func": lambda found, *_, **__: found.logits.sum()})
    for run in [smoothing.train, smoothing.evaluate, own_loss.train]:
        with pytest.raises(ValueError, match="label_smoothing_factor"):
            run()
