"""A token classifier of transformers, with a CRF on its scores."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import AutoModelForTokenClassification, PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput, find_adapter_config_file

from fastcrf.chain.batch import IGNORE, ForbiddenPath
from fastcrf.chain.constraints import Constraints
from fastcrf.torch import CRF
from fastcrf.transformers import _custom_code
from fastcrf.transformers._config import CRFConfig, settle_labels
from fastcrf.transformers._signature import naming_the_networks_inputs

# The options of `from_pretrained` that say where a model's files are.
HUB_OPTIONS = "cache_dir", "local_files_only", "proxies", "revision", "subfolder", "token"


@dataclass
class CRFOutput(ModelOutput):
    """What calling a `.CRFForTokenClassification` gives.

    Attributes
    ----------
    loss : () tensor, if there are labels
    tags : (B, T) tensor, in eval mode, if there are labels or a word_mask
        The best path, with -100 at the tokens that are not in the chain.
    emissions : (B, T, K) tensor
        The token classifier's scores, which are also `logits`. Their argmax ignores the CRF.
    """

    loss: Tensor | None = None
    tags: Tensor | None = None
    emissions: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None

    @property
    def logits(self) -> Tensor | None:
        return self.emissions

    def __getitem__(self, key: Any) -> Any:
        if key == "logits":  # as transformers' own code asks for them
            raise ValueError(
                "transformers' pipeline and label_smoothing_factor read the logits, and would "
                "bypass the CRF; use fastcrf.transformers.pipeline, and no smoothing. If the "
                "classifier's own scores are what you want, they are in .emissions"
            )
        return super().__getitem__(key)


class CRFForTokenClassification(PreTrainedModel):
    """Any model that `AutoModelForTokenClassification` takes, with a CRF on top.

    Make one with `from_pretrained`.

    Attributes
    ----------
    network : PreTrainedModel
        The token classifier: an encoder and its head.
    crf : fastcrf.torch.CRF
        Batch-first, with the constraints of ``config.scheme``.
    """

    config_class = CRFConfig
    accepts_loss_kwargs = True
    """Has ``Trainer`` pass `num_items_in_batch`."""
    _keep_in_fp32_modules_strict: ClassVar[list[str]] = ["crf"]
    # The network says for itself whether it has these.
    supports_gradient_checkpointing = True
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True

    def __init__(self, config: CRFConfig, *, network: PreTrainedModel | None = None) -> None:
        if not isinstance(config, CRFConfig):
            raise TypeError(
                f"expected the config of a saved CRFForTokenClassification, got a "
                f"{type(config).__name__}; to start from an encoder, pass that to from_pretrained"
            )
        settle_labels(config)
        # A choice of attention is the user's. Without one, the network makes its own.
        attention = config._attn_implementation
        super().__init__(config)
        if network is None:
            network = AutoModelForTokenClassification.from_config(
                config.text_config, attn_implementation=attention
            )
        self.network, config.text_config = network, network.config
        allowed = Constraints.from_scheme(config.id2label, config.scheme) if config.scheme else None
        self.crf = CRF(config.num_labels, batch_first=True, constraints=allowed)
        self.post_init()

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | PathLike[str], **options: Any
    ) -> Self:
        """Open a saved model of this class, or start one from an encoder or a token classifier.

        A classifier keeps its head. A new CRF's scores are 0, so at first it only adds the scheme.

        Parameters
        ----------
        pretrained_model_name_or_path : str or path
            A name on the Hub, or a folder.
        id2label : mapping from tag to label, optional
            By default, that of the checkpoint.
        scheme : {"auto", "BIO", "IOB1", "BIOES", "BILOU", "BMES"} or None
            The label sequences that are allowed; None allows all. By default it is the saved
            scheme, or else "auto": the one that the labels' prefixes show, if they show one.
        **options
            As in transformers' own `from_pretrained`.
        """
        name = pretrained_model_name_or_path
        where = {key: options[key] for key in HUB_OPTIONS if key in options}
        if find_adapter_config_file(name, **where):  # which would fit no weight's name
            raise ValueError(
                f"{name} holds a PEFT adapter; open its base with this class, and pass that to "
                "peft.PeftModel.from_pretrained. Or save it after merge_and_unload()"
            )
        saved, _ = PreTrainedConfig.get_config_dict(name, **where)
        if saved.get("model_type") == CRFConfig.model_type:
            _custom_code.load(saved["text_config"], name, options.get("trust_remote_code"), where)
            return super().from_pretrained(name, **_for_a_saved_model(options, saved))

        scheme = options.pop("scheme", "auto")
        found = AutoModelForTokenClassification.from_pretrained(name, **options)
        network, *report = found if options.get("output_loading_info") else [found]
        inner, attention = network.config, network.config._attn_implementation
        config = CRFConfig(
            text_config=inner, scheme=scheme, id2label=inner.id2label, dtype=network.dtype,
            name_or_path=inner.name_or_path, attn_implementation=attention,
        )  # fmt: skip
        model = cls(config, network=network).eval()
        model.crf.to(network.device)
        if places := getattr(network, "hf_device_map", None):  # so that `Trainer` leaves it there
            model.hf_device_map = {f"network.{part}".rstrip("."): places[part] for part in places}
        return (model, *report) if report else model  # type: ignore[return-value]

    def save_pretrained(self, save_directory: str | PathLike[str], **options: Any) -> None:
        """As in transformers. Only this class opens the folder again."""
        _custom_code.save(self.network, save_directory)
        super().save_pretrained(save_directory, **options)

    @property
    def base_model(self) -> nn.Module:
        """The encoder, without the head."""
        return self.network.base_model

    def _init_weights(self, module: nn.Module) -> None:
        """For weights that no checkpoint has. Those of the network are its own affair."""
        if isinstance(module, CRF):
            for scores in module.parameters():
                nn.init.zeros_(scores)

    @naming_the_networks_inputs
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        *,
        word_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **inputs: Any,
    ) -> CRFOutput:
        """Run the network and the CRF, and give a `.CRFOutput`.

        Parameters
        ----------
        word_mask : (B, T) tensor, optional
            The tokens that are in the chain, usually each word's first subword. By default, those
            that have a label.
        labels : (B, T) tensor, optional
            With -100 at the other subwords, the special tokens and the padding.
        num_items_in_batch : int, optional
            What the summed loss is divided by. By default, the number of labelled tokens.
        **inputs
            For the network.
        """
        is_decoded = not self.training and (labels is not None or word_mask is not None)
        if torch.compiler.is_exporting() and labels is None and not is_decoded:
            raise ValueError("export with a word_mask, after model.eval(), or the CRF is left out")
        if labels is None and self.training and torch.is_grad_enabled():
            raise ValueError(
                "the CRF is trained by its own loss, so it needs the labels, which Trainer "
                "withholds if it has a label_smoothing_factor or a compute_loss_func; leave those "
                "out. To predict, call model.eval() first"
            )
        as_tuple = inputs.pop("return_dict", None) is False
        found = self.network(
            input_ids=input_ids, attention_mask=attention_mask, return_dict=True, **inputs
        )
        emissions, loss, tags = found.logits, None, None
        if word_mask is None and labels is not None:
            word_mask = labels != IGNORE
        if word_mask is not None and attention_mask is not None and attention_mask.dim() == 2:
            word_mask = word_mask.logical_and(attention_mask)
        if labels is not None:
            loss = self._loss(emissions, labels, word_mask, num_items_in_batch)
        if is_decoded:
            tags = self.crf.viterbi(emissions, word_mask).tags
        output = CRFOutput(
            loss, tags, emissions, found.get("hidden_states"), found.get("attentions")
        )
        return output.to_tuple() if as_tuple else output

    def _loss(
        self, emissions: Tensor, labels: Tensor, mask: Tensor | None, count: Tensor | int | None
    ) -> Tensor:
        try:
            loss = self.crf.nll(emissions, labels, mask, "token_mean" if count is None else "sum")
        except ForbiddenPath as error:
            raise ValueError(
                f"the labels break the {self.config.scheme} scheme, as I-PER after O breaks BIO; "
                f"mend them, or pass from_pretrained another scheme= or None. Counting subwords, "
                f"{error}"
            ) from None
        if count is None:
            return loss
        return loss / torch.as_tensor(count, device=emissions.device).clamp(min=1)


def _for_a_saved_model(options: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    """The options of `from_pretrained`, with those of the network's config sent on to that."""
    names = {*saved["text_config"], "output_attentions", "output_hidden_states"} - set(saved)
    own = {name: value for name, value in options.items() if name not in names}
    if inner := {name: value for name, value in options.items() if name in names}:
        own["text_config"] = inner
    if "id2label" in options:
        own.setdefault("scheme", saved.get("scheme") or "auto")
    return own


AutoModelForTokenClassification.register(CRFConfig, CRFForTokenClassification)
