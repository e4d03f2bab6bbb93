"""Networks whose code comes with their checkpoint, as `trust_remote_code` allows.

transformers saves and finds such code only for the outermost model, which here is the CRF's.
"""

import os
from typing import Any

from transformers import (
    CONFIG_MAPPING,
    AutoConfig,
    AutoModelForTokenClassification,
    PreTrainedModel,
)
from transformers.dynamic_module_utils import custom_object_save, get_class_from_dynamic_module


def save(network: PreTrainedModel, folder: Any) -> None:
    for part in network.config, network:
        if part._auto_class is not None:
            os.makedirs(folder, exist_ok=True)
            custom_object_save(part, folder, network.config)


def load(config: dict[str, Any], name: Any, is_trusted: bool | None, where: dict[str, Any]) -> None:
    """Make the network's classes known to transformers, unless they are."""
    if config["model_type"] in CONFIG_MAPPING or "auto_map" not in config:
        return
    if not is_trusted:
        raise ValueError(f"{name} has code of its own; to run it, pass trust_remote_code=True")
    config_class, model_class = (
        get_class_from_dynamic_module(config["auto_map"][auto.__name__], name, **where)
        for auto in (AutoConfig, AutoModelForTokenClassification)
    )
    config_class.register_for_auto_class()
    model_class.register_for_auto_class(AutoModelForTokenClassification)
    AutoConfig.register(config["model_type"], config_class)
    AutoModelForTokenClassification.register(config_class, model_class, exist_ok=True)
