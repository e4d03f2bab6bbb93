"""Looks inside the user's network for what would leave the CRF badly trained."""

from typing import Any

import keras
from keras import layers


def let_masks_through(network: Any) -> None:
    """In Keras 3.16 these drop the mask that they compute, and padding would join the chain."""
    for layer in network._flatten_layers():
        if isinstance(layer, layers.RNN | layers.Bidirectional | layers.TimeDistributed):
            layer.supports_masking = True


def has_lost_its_mask(network: Any, mask: Any) -> bool:
    """Whether it marks the padding, but the `mask` of its output does not."""
    parts = network._flatten_layers()
    if mask is None:
        return any(isinstance(x, layers.Masking) or getattr(x, "mask_zero", False) for x in parts)
    return any(map(_unmasks, parts))


def _unmasks(layer: Any) -> bool:
    """A concatenation keeps every token if one of its inputs has no mask."""
    inputs = getattr(layer, "input", []) if isinstance(layer, layers.Concatenate) else []
    return len({getattr(each, "_keras_mask", None) is None for each in inputs}) == 2


def ends_with_softmax(layer: Any) -> bool:
    if isinstance(layer, keras.Sequential) or getattr(layer, "outputs", None):
        return bool(layer.layers) and ends_with_softmax(layer.layers[-1])
    layer = getattr(layer, "layer", layer)  # as in TimeDistributed
    activation = getattr(layer, "activation", None)
    return isinstance(layer, layers.Softmax) or activation is keras.activations.softmax


def input_signature(network: Any) -> list[Any] | None:
    """That of its `Input`s, if it has any."""
    if not getattr(network, "inputs", None):
        return None
    inputs = network.inputs[0] if isinstance(network, keras.Sequential) else network.input
    return [
        keras.tree.map_structure(lambda x: keras.InputSpec(x.dtype, x.shape, name=x.name), inputs)
    ]
