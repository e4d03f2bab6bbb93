"""A Keras model that trains a network and a CRF together."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

import keras
from keras import ops

from fastcrf._warnings import warn
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.constraints import Constraints
from fastcrf.keras import _networks
from fastcrf.keras._layer import CRF, as_tags, mask_of

# Keras calls a model in the same way to evaluate it, to predict and to export it.
_step: ContextVar[str | None] = ContextVar("step", default=None)

_PARTS = "network", "crf"
_HEEDS_MASKS = keras.metrics.MeanMetricWrapper  # as those given by name or as functions become
_masking = keras.layers.Masking()


@keras.saving.register_keras_serializable("fastcrf")
class CRFModel(keras.Model):
    """A network with a CRF on top: `compile` it without a loss, `fit` it, and `predict` tags.

    Parameters
    ----------
    network : keras.Model or layer
        From the inputs to emissions ``(B, T, K)``, with no softmax. Their mask is the CRF's,
        unless the network returns a pair of the emissions and a mask ``(B, T)``.
    constraints : Constraints, optional

    Attributes
    ----------
    network : keras.Model or layer
    crf : CRF

    Notes
    -----
    `y` is as the tags of `CRF.nll`. The loss is the mean over the sequences, each times its
    `sample_weight`. Metrics see the decoded tags, one-hot, at the tokens that have a label.
    Called with ``training=True`` the model gives a dict with its "emissions" and "mask", and
    otherwise tags.
    """

    def __init__(
        self, network: keras.Layer, *, constraints: Constraints | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.network = network
        self.crf = CRF(constraints=constraints, name="crf", dtype=self.dtype_policy)
        self.supports_masking = True
        _networks.let_masks_through(network)
        if _networks.ends_with_softmax(network):
            warn("the network ends with a softmax, which leaves the CRF little to go on; remove it")
        if outputs := getattr(network, "outputs", None):
            self.crf.build(outputs[0].shape)
            self.built = True

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, *, metrics: Any = None, **kwargs: Any
    ) -> None:
        """As in Keras, but with no `loss`."""
        if loss not in (None, _given_losses):
            raise ValueError(f"a CRFModel has the CRF's loss; compile it without loss={loss!r}")
        for each in keras.tree.flatten(metrics):
            if isinstance(each, keras.Metric) and not isinstance(each, _HEEDS_MASKS):
                raise ValueError(
                    f"the metric {each.name} would count the padding; pass it in weighted_metrics, "
                    "where removed tokens have the weight 0"
                )
        super().compile(optimizer, _given_losses, metrics=metrics, **kwargs)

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

    def export(
        self, filepath: Any, format: str = "tf_saved_model", verbose: bool | None = None,
        input_signature: Any = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        """As in Keras. The signature is by default that of the network's inputs."""
        if keras.backend.backend() == "torch":
            raise ValueError("on PyTorch, export a CRFModel with torch.onnx.export")
        signature = input_signature or _networks.input_signature(self.network)
        super().export(filepath, format, verbose, signature, **kwargs)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        emissions, mask = self._emissions_and_mask(inputs, training)
        if training or _step.get() == "test":
            # On JAX, `compute_metrics` could not decode: it is not given the weights.
            has_metrics = len(self.metrics) > 1  # besides the loss
            tags = {"tags": self.crf._native_tags(emissions, mask)} if has_metrics else {}
            return {"emissions": emissions, "mask": mask, **tags}
        if _step.get() == "predict":
            return self.crf._native_tags(emissions, mask)
        return self.crf(emissions, mask=mask)

    def _emissions_and_mask(self, inputs: Any, training: bool | None) -> tuple[Any, Any]:
        found = self.network(inputs, training=training)
        is_pair = isinstance(found, list | tuple) and len(found) == 2 and len(found[1].shape) == 2
        if not is_pair and keras.tree.is_nested(found):
            raise ValueError("the network must return emissions, or those and a mask (B, T)")
        emissions, mask = found if is_pair else (found, mask_of(found))
        if not self.crf.built:  # so this call has only just made the network's layers
            self.crf.build(tuple(emissions.shape))
            _networks.let_masks_through(self.network)
        elif not is_pair and _networks.has_lost_its_mask(self.network, mask):
            warn(
                "the network loses its mask on the way, so the CRF takes padding for tokens; have "
                "it return a pair, as in (emissions, keras.ops.not_equal(tokens, 0))"
            )
        return emissions, mask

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
        found = y_pred if isinstance(y_pred, dict) else _in_step("test", self, (x,))
        losses = self.crf.nll(found["emissions"], y, found["mask"])
        return super().compute_loss(x, ops.zeros_like(losses), losses, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if len(self.metrics) == 1:
            return self.get_metrics_result()
        if len((y := as_tags(y)).shape) != 2:
            raise ValueError(f"metrics need one tag for each token, and y has shape {y.shape}")
        tags = y_pred["tags"] if isinstance(y_pred, dict) else y_pred
        tags = ops.where(ops.equal(y, IGNORE), IGNORE, tags)
        # That is all 0 at a removed token, which then has a mask that the metrics heed.
        chosen = _masking(ops.one_hot(tags, self.crf.num_tags))
        weights = ops.cast(ops.not_equal(tags, IGNORE), "int32")
        if sample_weight is not None:
            weights = ops.multiply(weights, ops.reshape(sample_weight, (-1, 1)))
        return super().compute_metrics(x, ops.maximum(y, 0), chosen, weights)

    def get_config(self) -> dict[str, Any]:
        parts = {"network": self.network, "crf": self.crf}
        return {**keras.Layer.get_config(self), **keras.saving.serialize_keras_object(parts)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        network, crf = (keras.saving.deserialize_keras_object(config.pop(x)) for x in _PARTS)
        model = cls(network, constraints=crf.constraints, **config)
        model.crf.trainable = crf.trainable
        if crf.built:
            model.crf.build((None, None, crf.num_tags))
            model.built |= isinstance(network, keras.Sequential)  # which gets its outputs later
        return model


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
