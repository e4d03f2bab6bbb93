"""The native layer on the back end that Keras is using."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras


class Backend(NamedTuple):
    """The first two have the signatures that `fastcrf.jax` and `fastcrf.torch.functional` share."""

    nll: Callable[..., Any]
    viterbi: Callable[..., Any]
    # Whether a tensor is part of a graph that could be exported, with no way to call fastcrf.
    may_be_exported: Callable[[Any], bool]


def _backend(name: str) -> Backend:
    if name == "torch":
        from fastcrf.torch import functional

        return Backend(functional.nll, functional.viterbi, lambda _: False)  # it has its own ONNX
    if name == "jax":
        import jax

        from fastcrf.jax import nll, viterbi

        return Backend(nll, viterbi, lambda tensor: isinstance(tensor, jax.core.Tracer))
    if name == "tensorflow":
        import tensorflow as tf

        from fastcrf.keras import _tensorflow

        return Backend(_tensorflow.nll, _tensorflow.viterbi, lambda _: not tf.executing_eagerly())
    raise ImportError(f"fastcrf.keras runs on tensorflow, jax or torch, and Keras is using {name}")


native = _backend(keras.backend.backend())
