"""What the module and the functions share: batch-first tensors, and each method on them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastcrf._warnings import warn
from fastcrf.chain.arrays import unpack
from fastcrf.chain.autodiff import INTEGER_EMISSIONS
from fastcrf.chain.batch import IGNORE
from fastcrf.chain.linear_chain import path_count
from fastcrf.torch import _operators
from fastcrf.torch._context import (
    is_plain,
    is_recorded,
    is_transformed,
    needs_gradients,
    torchs_threads,
)
from fastcrf.torch._devices import NUMPY_TYPES, moved, on_cpu
from fastcrf.torch._step import Request, eager_marginals, eager_values, suits_a_step
from fastcrf.torch._wrapping import Named


class Paths(NamedTuple):
    """Tag sequences and their scores, as a named tuple.

    Attributes
    ----------
    tags : tensor of int
        With -100 at removed tokens.
    scores : tensor
        Each path's unnormalised score.
    """

    tags: Tensor
    scores: Tensor


class Inputs:
    """Their shapes are checked already. `mask` may be (B,) lengths instead."""

    def __init__(
        self, emissions: Tensor, chain: tuple[Tensor, Tensor, Tensor], edges: Tensor | None,
        allowed: Tensor | None, mask: Tensor | None,
    ) -> None:  # fmt: skip
        self.scores: list[Any] = [emissions, *chain, edges]
        self.allowed = allowed
        if mask is not None and mask.is_floating_point():  # which NumPy may not have a type for
            mask = mask.detach().to(torch.promote_types(mask.dtype, torch.float32))
        self.mask = mask
        for each in self.scores:
            if each is not None and not (each.dtype == torch.float32 and each.is_cpu):
                self._convert()
                break

    def _convert(self) -> None:
        """To the emissions' device, and to one dtype of at least 32 bits."""
        emissions, dtype = self.scores[0], torch.float32
        if not (emissions.is_floating_point() or emissions.is_complex()):
            _warn_of_integers()
        for each in self.scores:
            dtype = dtype if each is None else torch.promote_types(dtype, each.dtype)
        if dtype not in NUMPY_TYPES:
            raise TypeError(f"scores must hold real numbers, got dtype {dtype}")
        self.scores = [None if x is None else moved(x, emissions, dtype) for x in self.scores]

    def values(
        self, quantity: str, tags: Tensor | None = None, sign: int = 1, divisor: int | None = None
    ) -> Tensor:
        """Each sequence's, (B,), or their sum over `divisor`; times the sign."""
        emissions, wants_gradients = self.scores[0], needs_gradients(*self.scores)
        if wants_gradients and is_plain(emissions) and suits_a_step(quantity, divisor, emissions):
            request = Request(quantity, sign, divisor, self.allowed)
            return eager_values(request, *self.scores, self.mask, tags)

        result: Tensor
        arguments = self._arguments() | {"tags": tags, "quantity": quantity}
        if divisor is None:
            result = _operators.objective(**arguments)
        elif wants_gradients:  # which the forward pass can find, as their weights are all equal
            result = _operators.gradients(**arguments)[0]
        else:
            result = _operators.objective(**arguments).sum()
        if divisor is not None:
            result = torch.div(result, divisor)
        return result if sign > 0 else torch.neg(result)

    def marginals(self, of_pairs: bool) -> Tensor:
        wants_gradients = needs_gradients(*self.scores)
        if wants_gradients and is_plain(self.scores[0]) and not of_pairs:
            return eager_marginals(self.allowed, *self.scores, self.mask, None)
        result: Tensor = _operators.marginals(
            **self._arguments(), of_pairs=of_pairs, gives_nan=wants_gradients
        )
        return result

    def viterbi(self) -> Paths:
        return Paths(*_operators.viterbi(**self._arguments()))

    def nbest(self, n: int) -> Paths:
        return Paths(*_operators.nbest(**self._arguments(), n=path_count(n)))

    def sample(self, n: int, generator: torch.Generator | None) -> Tensor:
        if generator is None:
            seed = torch.randint(2**62, (), device="cpu")
        else:
            seed = torch.randint(2**62, (), device=generator.device, generator=generator)
        paths: Tensor = _operators.sample(**self._constants(), n=path_count(n), seed=seed)
        return paths

    def decode(self) -> list[list[int]]:
        tags = _array(_operators.viterbi(**self._for_lists("decode"))[0])
        kept = tags != IGNORE
        return unpack(tags[kept].tolist(), kept.sum(axis=1))

    def spans(self, labels: Any) -> list[Any]:
        find = torch.compiler.disable(_spans) if torch.compiler.is_compiling() else _spans  # type: ignore[no-untyped-call]
        found: list[Any] = find(labels, self._for_lists("spans"))
        return found

    def _arguments(self) -> Named:
        """What every operator takes."""
        emissions, *chain, edges = self.scores
        return {
            "emissions": emissions,
            "table": torch.vstack(chain),
            "allowed": self.allowed,
            "edges": edges,
            "mask": self.mask,
        }

    def _constants(self) -> Named:
        """Likewise, for a result that has no derivatives."""
        self.scores = [None if each is None else each.detach() for each in self.scores]
        return self._arguments()

    def _for_lists(self, method: str) -> Named:
        """Likewise, for a result that stays on the host."""
        if is_recorded():
            raise RuntimeError(
                f"{method} returns Python lists, which a trace or an export would keep as "
                "constants; use viterbi, which returns tensors"
            )
        arguments = self._constants()
        return dict(zip(arguments, on_cpu(list(arguments.values())), strict=True))


def _spans(labels: Any, arguments: Named) -> list[Any]:
    arrays = [
        _array(arguments[name]) for name in ("emissions", "table", "allowed", "edges", "mask")
    ]
    with torchs_threads():
        return _operators.problem_of(*arrays).spans(labels)


def _array(tensor: Tensor | None) -> Any:
    if tensor is None:
        return None
    if not is_transformed():
        return tensor.numpy()
    dtype = str(tensor.dtype).removeprefix("torch.")
    try:
        return np.array(tensor.tolist(), dtype).reshape(tensor.shape)
    except RuntimeError as error:
        raise RuntimeError("decode and spans return Python lists, which vmap cannot map") from error


def _warn_of_integers() -> None:
    warn(INTEGER_EMISSIONS)


# Have torch.compile call it while tracing. This is torch.compiler.assume_constant_result, which
# would import the compiler.
_warn_of_integers._dynamo_marked_constant = True  # type: ignore[attr-defined]
