"""The CRF as a Keras 3 layer and model, on the TensorFlow, JAX and PyTorch back ends."""

from fastcrf._extras import needs_extra

with needs_extra("keras", ", and a back end; KERAS_BACKEND names it, unless it is tensorflow"):
    from fastcrf.keras._layer import CRF
    from fastcrf.keras._model import CRFModel

__all__ = ["CRF", "CRFModel"]
