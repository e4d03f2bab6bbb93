"""The CRF as a Keras layer."""

from typing import Any, Self

import keras
from keras import ops

from fastcrf.chain.arrays import SOFT_LABELS, check_num_tags
from fastcrf.chain.constraints import Constraints, check_fit
from fastcrf.keras import _portable
from fastcrf.keras._backends import native

_SCORES = "transitions", "start", "end"


@keras.saving.register_keras_serializable("fastcrf")
class CRF(keras.layers.Layer):
    """A linear-chain CRF. Called on emissions ``(B, T, K)``, it gives the best tags ``(B, T)``.

    Tags have no gradient: it learns through `nll`, as in a `CRFModel`.

    Parameters
    ----------
    num_tags : int, optional
        The number of tags, K. By default, that of the first emissions.
    constraints : Constraints, optional
        Forbids paths, in the loss and in the tags.

    Attributes
    ----------
    transitions : (K, K) weight
        ``transitions[i, j]`` scores tag j after tag i.
    start, end : (K,) weights
        All three start at 0.

    Notes
    -----
    It takes the mask that Keras hands on, as from ``Embedding(mask_zero=True)``, or else a `mask`
    ``(B, T)``. A token that is masked off is removed, and its tag is -100.
    """

    def __init__(
        self, num_tags: int | None = None, *, constraints: Constraints | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # it computes in at least float32
        self.num_tags, self.constraints = num_tags, constraints
        self.supports_masking = True
        self.supports_jit = keras.backend.backend() != "tensorflow"  # whose XLA cannot call back
        if num_tags is not None:
            self.build((None, None, num_tags))

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self._check_shape(input_shape)
        if self.built:
            return
        self.num_tags = num_tags = input_shape[-1]
        check_num_tags(num_tags)
        if self.constraints is not None:
            check_fit(self.constraints, num_tags)
        self.transitions, self.start, self.end = (
            self.add_weight((num_tags,) * axes, "zeros", autocast=False, name=name)
            for name, axes in zip(_SCORES, (2, 1, 1), strict=True)
        )

    def call(self, emissions: Any, mask: Any = None, training: bool | None = None) -> Any:
        if training and self.trainable:
            raise ValueError(
                "the CRF gives tags, which have no gradient, so no compiled loss can train it; fit "
                "a fastcrf.keras.CRFModel(network), or minimise this layer's nll"
            )
        if not native.may_be_exported(emissions):
            return self._native_tags(emissions, mask)
        scores, options = self._arguments(emissions, mask)
        return _portable.viterbi(*scores, **options)

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()) and not self.built:  # as after a model's `build`, which runs nothing
            self.build((None, None, len(store["1"])))
        super().load_own_variables(store)

    def nll(self, emissions: Any, tags: Any, mask: Any = None) -> Any:
        """Each sequence's loss, ``log Z - score``, ``(B,)``.

        Parameters
        ----------
        emissions : (B, T, K) tensor
        tags : (B, T) tensor of int, or (B, T, K) tensor of bool
            A path for each sequence, in which -100 removes a token, or partial labels: the
            candidate tags at each token.
        mask : (B, T) tensor, optional
        """
        (emissions, *chain), options = self._arguments(emissions, mask)
        return native.nll(emissions, as_tags(tags), *chain, **options)

    def _native_tags(self, emissions: Any, mask: Any = None) -> Any:
        scores, options = self._arguments(emissions, mask)
        return ops.cast(native.viterbi(*scores, **options)[0], "int32")

    def _arguments(self, emissions: Any, mask: Any) -> tuple[list[Any], dict[str, Any]]:
        """The emissions and the chain's scores in one dtype, and what is passed by keyword."""
        mask = mask_of(emissions) if mask is None else mask
        emissions = ops.convert_to_tensor(emissions)
        self.build(tuple(emissions.shape))
        dtype = keras.backend.result_type(emissions.dtype, self.variable_dtype, "float32")
        scores = [ops.cast(x, dtype) for x in (emissions, self.transitions, self.start, self.end)]
        mask = ops.ones_like(emissions[:, :, 0], "bool") if mask is None else ops.cast(mask, "bool")
        return scores, {"mask": mask, "constraints": self.constraints}

    def _check_shape(self, shape: tuple[int | None, ...]) -> None:
        if len(shape) != 3 or shape[2] is None or shape[2] != (self.num_tags or shape[2]):
            raise ValueError(
                f"emissions must have shape (B, T, {self.num_tags or 'K'}), got {tuple(shape)}; "
                "end the network with a Dense layer that has a unit for each tag"
            )

    def compute_output_spec(self, emissions: Any, *_: Any, **__: Any) -> Any:
        return keras.KerasTensor(self.compute_output_shape(emissions.shape), "int32")

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        self._check_shape(input_shape)
        return tuple(input_shape[:2])

    def get_config(self) -> dict[str, Any]:
        allowed = self.constraints and {
            name: getattr(self.constraints, name).tolist() for name in _SCORES
        }
        return {**super().get_config(), "num_tags": self.num_tags, "constraints": allowed}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options = dict(config)
        allowed = options.pop("constraints")
        return cls(constraints=allowed and Constraints(**allowed), **options)


def as_tags(given: Any) -> Any:
    """(B, T) integers, or candidates. Keras's users often have floats, or a last axis of 1."""
    tags = ops.convert_to_tensor(given)
    if len(tags.shape) == 3 and keras.backend.standardize_dtype(tags.dtype) == "bool":
        return tags
    if tuple(tags.shape[2:]) == (1,):
        tags = tags[:, :, 0]
    if len(tags.shape) != 2:
        remedy = f"; {SOFT_LABELS}" if len(tags.shape) == 3 else ""
        raise ValueError(f"tags must have shape (B, T), got {tuple(tags.shape)}{remedy}")
    whole = ops.cast(tags, "int32")
    if keras.backend.is_float_dtype(tags.dtype):  # the layer refuses -1, and says where
        return ops.where(ops.equal(ops.cast(whole, tags.dtype), tags), whole, -1)
    return whole


class _MaskOf(keras.layers.Layer):
    """Keras tells a tensor's mask only to a layer."""

    def __init__(self) -> None:
        super().__init__(autocast=False, name="mask_of")
        self.supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return mask

    def compute_mask(self, inputs: Any, mask: Any) -> None:
        return None


mask_of = _MaskOf()
