"""`Trainer` drops, in silence, a data set's columns that are not named in `forward`'s signature.

Each kind of network has its own, such as `token_type_ids` or `bbox`.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from types import MethodType
from typing import Any

import torch

_Method = Callable[..., Any]


class naming_the_networks_inputs:
    """Decorates a method that passes its ``**inputs`` on to ``self.network``."""

    def __init__(self, method: _Method) -> None:
        self.method = method

    def __get__(self, model: Any, owner: type | None = None) -> _Method:
        if model is None:
            return self.method
        if torch.compiler.is_dynamo_compiling():  # which reads no signature, and warns of a cache
            return partial(self.method, model)
        network: type = type(model.network)
        return MethodType(_with_inputs_of(network, self.method), model)


@cache
def _with_inputs_of(network: Any, method: _Method) -> _Method:
    @wraps(method)
    def named(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **kwargs)

    *own, rest = (signature := inspect.signature(method)).parameters.values()
    added = [
        inspect.Parameter(name, each.KEYWORD_ONLY, default=None)
        for name, each in inspect.signature(network.forward).parameters.items()
        if name not in signature.parameters and each.default is not each.empty
    ]
    vars(named)["__signature__"] = signature.replace(parameters=[*own, *added, rest])
    return named
