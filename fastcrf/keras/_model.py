"""A Keras model that trains a network and a CRF together."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

import keras
from keras import ops

from fastcrf._warnings import warn
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints
from fastcrf.keras._layer import CRF

# Keras calls a model in the same way to evaluate it, to predict and to export it.
_step: ContextVar[str | None] = ContextVar("step", default=None)


@keras.saving.register_keras_serializable("fastcrf")
class CRFModel(keras.Model):
    """A network with a CRF on top: `compile` it without a loss, `fit` it, and `predict` tags.

    Parameters
    ----------
    network : keras.Model or layer
        From the inputs to emissions ``(B, T, K)``, with no softmax. Its mask is the CRF's.
    constraints : Constraints, optional

    Attributes
    ----------
    network
    crf : CRF

    Notes
    -----
    `y` is as the tags of `CRF.nll`. The loss is the mean over the sequences, each times its
    `sample_weight`. Metrics see the decoded tags, one-hot, at the tokens that have a label.
    Called with ``training=True`` the model gives a dict with its "emissions", and otherwise tags.
    """

    def __init__(
        self, network: keras.Layer, *, constraints: Constraints | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.network, self.crf = network, CRF(constraints=constraints, name="crf")
        self.supports_masking = True
        _let_masks_through(network)
        if _ends_with_softmax(network):
            warn("the network ends with a softmax, which leaves the CRF little to go on; remove it")

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        """As in Keras, but with no `loss`."""
        if loss not in (None, _given_losses):
            raise ValueError(f"a CRFModel has the CRF's loss; compile it without loss={loss!r}")
        super().compile(optimizer, _given_losses, *args, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """As Keras does, which it declines to do for a model with its own `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None and self.built:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, class_weight: Any = None, **kwargs: Any) -> Any:
        """As in Keras, but with no `class_weight`."""
        if class_weight is not None:
            raise ValueError("a CRF's loss is of whole sequences, so it can have no class_weight")
        return super().fit(*args, **kwargs)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        emissions = self.network(inputs, training=training)
        self.crf.build(tuple(emissions.shape))
        if training or _step.get() == "test":
            # On JAX, `compute_metrics` could not decode: it is not given the weights.
            has_metrics = len(self.metrics) > 1  # besides the loss
            tags = {"tags": self.crf._native_tags(emissions)} if has_metrics else {}
            return {"emissions": emissions, **tags}
        return self.crf._native_tags(emissions) if _step.get() else self.crf(emissions)

    def test_step(self, *args: Any) -> Any:
        return _in_step("test", super().test_step, args)

    def predict_step(self, *args: Any) -> Any:
        return _in_step("predict", super().predict_step, args)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None,
        training: bool = True,
    ) -> Any:  # fmt: skip
        if y is None:
            raise ValueError("the CRF's loss needs the tags, as y")
        _check_weights(sample_weight)
        emissions = y_pred["emissions"] if isinstance(y_pred, dict) else self.network(x)
        losses = self.crf.nll(emissions, y)
        return super().compute_loss(x, ops.zeros_like(losses), losses, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if len(self.metrics) == 1:
            return self.get_metrics_result()
        _check_weights(sample_weight)
        if len(y.shape) != 2:
            raise ValueError(f"metrics need one tag for each token, and y has shape {y.shape}")
        tags = y_pred["tags"] if isinstance(y_pred, dict) else y_pred
        tags = ops.where(ops.equal(y, IGNORE), IGNORE, tags)
        # That is all 0 at a removed token, which then has a mask that the metrics heed.
        chosen = _masking(ops.one_hot(tags, self.crf.num_tags))
        if sample_weight is not None:
            sample_weight = ops.reshape(sample_weight, (-1, 1)) * ops.ones_like(y, "float32")
        return super().compute_metrics(x, ops.maximum(y, 0), chosen, sample_weight)

    def get_config(self) -> dict[str, Any]:
        parts = {"network": self.network, "crf": self.crf}
        return {**keras.Layer.get_config(self), **keras.saving.serialize_keras_object(parts)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        network, crf = (keras.saving.deserialize_keras_object(config.pop(x)) for x in _PARTS)
        model = cls(network, constraints=crf.constraints, **config)
        if crf.built:
            model.crf.build((None, None, crf.num_tags))
        return model


_PARTS = "network", "crf"
_masking = keras.layers.Masking()


@keras.saving.register_keras_serializable("fastcrf", "given_losses")
def _given_losses(_: Any, losses: Any) -> Any:
    """So that Keras weights and averages them, and adds any regularisers, as with any loss."""
    return losses


def _in_step(name: str, step: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    token = _step.set(name)
    try:
        return step(*args)
    finally:
        _step.reset(token)


def _check_weights(weights: Any) -> None:
    if weights is not None and tuple(weights.shape[1:]) not in [(), (1,)]:
        raise ValueError(
            f"a CRF's loss is of whole sequences, so sample_weight must have shape (B,), got "
            f"{tuple(weights.shape)}; to leave a token out, give it the tag -100"
        )


def _let_masks_through(network: Any) -> None:
    """In Keras 3.16 these drop the mask that they compute, and padding would join the chain."""
    dropping = keras.layers.RNN, keras.layers.Bidirectional, keras.layers.TimeDistributed
    for layer in network._flatten_layers():
        if isinstance(layer, dropping):
            layer.supports_masking = True


def _ends_with_softmax(layer: Any) -> bool:
    if isinstance(layer, keras.Sequential) or getattr(layer, "outputs", None):
        return bool(layer.layers) and _ends_with_softmax(layer.layers[-1])
    layer = getattr(layer, "layer", layer)  # as in TimeDistributed
    activation = getattr(layer, "activation", None)
    return isinstance(layer, keras.layers.Softmax) or activation is keras.activations.softmax
