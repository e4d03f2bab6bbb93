"""Exports a PyTorch module, and runs the result in onnxruntime."""

import onnx
import onnxruntime
import pytest
import torch

# About PyTorch's own calls, and about inputs whose axes have the same names.
EXPORTERS_WARNINGS = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:# The axis name"
)


def exported(module, example, dynamic_shapes=None, **options):
    """A function on NumPy arrays."""
    model = torch.onnx.export(
        module.eval(), tuple(map(torch.as_tensor, example)), dynamic_shapes=dynamic_shapes,
        verbose=False, **options,
    ).model_proto  # fmt: skip
    onnx.checker.check_model(model, full_check=True)
    assert not model.functions
    assert {node.domain for node in model.graph.node} == {""}  # so it needs nothing of fastcrf's
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))
