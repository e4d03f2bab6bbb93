"""The rules by which PyTorch differentiates the layer's operators, in reverse and in forward mode.

Each rule is made of those operators, so it can be differentiated in turn.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastcrf.chain.autodiff import NO_MORE_DERIVATIVES
from fastcrf.torch._operators import gradients, marginals, nbest, objective, sample, viterbi
from fastcrf.torch._wrapping import Named, Saved

_SCORES = ("emissions", "table", "edges")
_ALONG = tuple(f"along_{name}" for name in _SCORES)

Triple = Sequence[Tensor | None]  # for the three scores


@torch.library.custom_op("fastcrf::refuse", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,))
def _refuse(gradient: Tensor, message: str) -> Tensor:
    """0 if `gradient` is, and otherwise an error.

    A backward function cannot simply raise: `torch.compile` traces it, and later feeds it zeros,
    even for a result that the loss never uses.
    """
    if gradient.any():
        raise NotImplementedError(message)
    return gradient.new_zeros(())


_refuse.register_fake(lambda gradient, message: gradient.new_empty(()))
_refuse.register_vmap(lambda _, __, gradient, message: (_refuse(gradient, message), None))


def _common(arguments: Named) -> Named:
    """Those that say which sequences and scores a call was about."""
    names = (*_SCORES, "allowed", "mask", "tags", "quantity")
    return {name: arguments[name] for name in names if name in arguments}


def _by_name(found: Triple, names: Sequence[str] = _SCORES) -> Named:
    return dict(zip(names, found, strict=True))


def _sum_of(one: Named, other: Named) -> Named:
    return one | other | {name: one[name] + other[name] for name in one.keys() & other.keys()}


def weighted_gradients(arguments: Named, weights: Tensor) -> Named:
    """Of ``sum(weights * values)``. The table's is a weighted sum, so it takes the recursions."""
    return _by_name(gradients(**_common(arguments), weights=weights)[1:])


def _hessian_times(arguments: Named, direction: Triple, with_pairs: bool = False) -> Triple:
    """With the weights, and the layout of the table, that `gradients` had in these arguments."""
    options = {name: arguments[name] for name in ("weights", "separate") if name in arguments}
    along = _by_name(direction, _ALONG)
    if (table := along["along_table"]) is not None and options.get("separate") and table.dim() == 2:
        along["along_table"] = table.expand(arguments["emissions"].shape[0], -1, -1)
    found: Triple = gradients(**_common(arguments), **options, **along, with_pairs=with_pairs)[1:]
    return found


def _slopes(arguments: Named, direction: Triple) -> Tensor:
    """How fast each sequence's value changes along a direction, (B,)."""
    found = gradients(**_common(arguments), separate=True, with_pairs=direction[2] is not None)
    pairs = zip(found[1:], direction, strict=True)
    terms: list[Tensor] = [(g * v).sum(tuple(range(1, g.dim()))) for g, v in pairs if v is not None]
    return sum(terms[1:], terms[0])


def _rates(tangents: Named, names: Sequence[str] = _SCORES) -> Triple:
    return [tangents.get(name) for name in names]


objective.on_backward = lambda saved, weights: weighted_gradients(saved.arguments, weights)
objective.on_jvp = lambda saved, tangents: _slopes(saved.arguments, _rates(tangents))


def _has_direction(arguments: Named) -> bool:
    return any(arguments[name] is not None for name in _ALONG)


def _is_last_derivative(arguments: Named) -> bool:
    return arguments["quantity"] == "entropy" or _has_direction(arguments)


def _gradients_backward(saved: Saved, factor: Tensor | None, *direction: Tensor | None) -> Named:
    arguments, found = saved.arguments, Named()
    direction = *direction[:2], direction[2] if saved.results[3].shape[3] else None
    if factor is not None:  # no caller has both weights and a use for the values
        found = _scaled(saved.results[1:], factor)
    if all(each is None for each in direction):
        return found

    # It is linear in the weights and in the direction, and the Hessian is symmetric.
    if saved.needs("weights") and not _has_direction(arguments):
        found["weights"] = _slopes(arguments, direction)
    if any(map(saved.needs, _ALONG)):
        with_pairs = arguments["along_edges"] is not None
        found |= _by_name(_hessian_times(arguments, direction, with_pairs), _ALONG)
    if not _is_last_derivative(arguments):
        return _sum_of(found, _by_name(_hessian_times(arguments, direction)))
    beyond = (*_SCORES, "weights") if _has_direction(arguments) else _SCORES
    if names := list(filter(saved.needs, beyond)):
        zero = sum(_refuse(each, NO_MORE_DERIVATIVES) for each in direction if each is not None)
        found = _sum_of(found, {name: zero + torch.zeros_like(arguments[name]) for name in names})
    return found


def _scaled(found: Sequence[Tensor], factor: Tensor) -> Named:
    """The results of `gradients`, times one factor or, if they are separate, each sequence's."""
    by_token, by_table, by_edge = found
    if factor.dim() == 0:
        return _by_name([factor * by_token, factor * by_table, factor * by_edge])
    factor = factor[:, None, None]
    return _by_name([factor * by_token, (factor * by_table).sum(0), factor[..., None] * by_edge])


def _gradients_jvp(saved: Saved, tangents: Named) -> tuple[Tensor, ...]:
    arguments, first, terms = saved.arguments, torch.zeros_like(saved.results[0]), []
    if tangents.keys() & _SCORES:
        if _is_last_derivative(arguments):
            raise NotImplementedError(NO_MORE_DERIVATIVES)
        slopes = _slopes(arguments, _rates(tangents))
        first = slopes if arguments["separate"] else slopes.sum()
        terms.append(_hessian_times(arguments, _rates(tangents), arguments["with_pairs"]))
    # It is linear in the direction, and in the weights.
    if tangents.keys() & _ALONG:
        terms.append(_hessian_times(arguments, _rates(tangents, _ALONG), arguments["with_pairs"]))
    if "weights" in tangents:
        terms.append(gradients(**arguments | {"weights": tangents["weights"]})[1:])
    return first, *(sum(each[1:], each[0]) for each in zip(*terms, strict=True))


gradients.on_backward, gradients.on_jvp = _gradients_backward, _gradients_jvp


# The marginals are the gradient of log Z.


def marginals_gradients(arguments: Named, gradient: Tensor) -> Named:
    """From that of the tokens' marginals, or of the pairs'."""
    direction = (gradient, None, None) if gradient.dim() == 3 else (None, None, gradient)
    return _by_name(_hessian_times(arguments, direction))


def _marginals_jvp(saved: Saved, tangents: Named) -> Tensor | None:
    of_pairs = saved.arguments["of_pairs"]
    return _hessian_times(saved.arguments, _rates(tangents), of_pairs)[2 if of_pairs else 0]


marginals.on_backward = lambda saved, gradient: marginals_gradients(saved.arguments, gradient)
marginals.on_jvp = _marginals_jvp


# The scores of the best paths change as those of any other given paths.


def _as_given(saved: Saved) -> list[Named]:
    """The arguments for scoring the paths of each rank."""
    paths = saved.results[0]
    ranks = paths.unbind(1) if paths.dim() == 3 else [paths]
    return [saved.arguments | {"tags": tags, "quantity": "score"} for tags in ranks]


def _paths_backward(saved: Saved, _: None, weights: Tensor) -> Named:
    found = Named()
    for rank, arguments in enumerate(_as_given(saved)):
        own = weights[:, rank] if weights.dim() == 2 else weights
        found = _sum_of(found, weighted_gradients(arguments, own))
    return found


def _paths_jvp(saved: Saved, tangents: Named) -> tuple[None, Tensor]:
    slopes = [_slopes(arguments, _rates(tangents)) for arguments in _as_given(saved)]
    return None, torch.stack(slopes, 1) if "n" in saved.arguments else slopes[0]


viterbi.on_backward = nbest.on_backward = _paths_backward
viterbi.on_jvp = nbest.on_jvp = _paths_jvp
sample.on_backward, sample.on_jvp = lambda *_: {}, lambda *_: None
