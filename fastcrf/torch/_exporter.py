"""Tells PyTorch's ONNX exporter how to write `viterbi`."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch

from fastcrf._extras import needs_extra
from fastcrf._warnings import warn

_LIBRARY = "torch.onnx._internal.exporter._torchlib"  # private, so any release may move it
_TRANSLATIONS, _REGISTRY = f"{_LIBRARY}.ops", f"{_LIBRARY}._torchlib_registry"


def onnx_translations() -> dict[Any, Callable[..., Any]]:
    """The `custom_translation_table` with which `torch.onnx.export` can write `viterbi`.

    The exporter usually finds this by itself, in a way that PyTorch does not promise to keep.
    """
    with needs_extra("onnx"):
        from fastcrf.torch._onnx import viterbi
    return {torch.ops.fastcrf.viterbi.default: viterbi}


def join_the_exporter() -> None:
    """Now if it is loaded, or else when it loads: that takes a second, and few programs export.

    It reads its translations before it traces a network, so a traced call would be too late.
    """
    if _TRANSLATIONS in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _ImportWatcher())


class _ImportWatcher:
    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        """Finds nothing, so that every import goes on as it would have."""
        if name == _TRANSLATIONS:
            _register()


def _register() -> None:
    try:
        for operator, function in onnx_translations().items():
            import_module(_REGISTRY).onnx_impl(operator, trace_only=True)(function)
    except Exception as error:  # which must not break the export of a network with no CRF
        warn(
            f"fastcrf could not join the ONNX exporter ({error!r}); to export a CRF, pass "
            "custom_translation_table=fastcrf.torch.onnx_translations()"
        )
