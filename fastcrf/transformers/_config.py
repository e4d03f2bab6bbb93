"""What config.json holds: the scheme, the labels, and inside it the token classifier's config.

Its `model_type` is fastcrf's own. So transformers, which would otherwise open the classifier and
drop the CRF, opens a saved model whole or not at all.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from fastcrf._warnings import warn
from fastcrf.chain.constraints import Constraints, in_tag_order, unreachable_tags
from fastcrf.chain.schemes import LENIENT, get_scheme, is_entity_tag, split_label
from fastcrf.encoding.errors import brief
from fastcrf.evaluation.scheme_choice import possible_schemes


class CRFConfig(PreTrainedConfig):
    model_type = "fastcrf"
    # Under this name, transformers finds the vocabulary's size and the special tokens there.
    sub_configs: ClassVar[dict[str, Any]] = {"text_config": AutoConfig}
    has_no_defaults_at_init = True
    # `Trainer` takes every other output for a prediction, which leaves the tags.
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["emissions", "hidden_states", "attentions"]

    def __init__(
        self, *, text_config: Any = None, scheme: str | None = "auto", **kwargs: Any
    ) -> None:
        if isinstance(text_config, dict):
            text_config = AutoConfig.for_model(**text_config)
        self.text_config, self.scheme = text_config, scheme
        super().__init__(**kwargs)


def settle_labels(config: CRFConfig) -> None:
    """Make all that follows from `id2label` agree with it, once options have changed that."""
    labels = list(in_tag_order({int(tag): label for tag, label in config.id2label.items()}))
    for each in config, config.text_config:
        each.id2label = dict(enumerate(labels))
        each.label2id = {label: tag for tag, label in enumerate(labels)}
    config.scheme = _scheme_for(labels, config.scheme)


def _scheme_for(labels: Sequence[str], given: str | None) -> str | None:
    if given == "auto":
        return _evident_scheme(labels)
    if given is not None and labels[0] == "LABEL_0":
        raise ValueError(f"the scheme {given} needs the labels' names; pass them as id2label=")
    return None if given is None else get_scheme(given).name


def _evident_scheme(labels: Sequence[str]) -> str | None:
    tags = [label for label in labels if label != "O" and is_entity_tag(label)]
    has_starts = any(split_label(tag, LENIENT)[0] == "B" for tag in tags)
    for name in possible_schemes(labels) if tags else []:
        is_doubtful = name == "IOB1" and has_starts  # as these may be BIO's, with a B missing
        if not (is_doubtful or unreachable_tags(Constraints.from_scheme(labels, name))):
            return name
    if tags:
        warn(
            f"the labels {brief(labels)} do not show their scheme, so any sequence of them is "
            "allowed; pass scheme= with its name, or None"
        )
    return None


AutoConfig.register(CRFConfig.model_type, CRFConfig)
