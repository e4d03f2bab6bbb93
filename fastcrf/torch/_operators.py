"""The layer's operations on tensors, their shapes, and how `vmap` folds into their batch.

Each takes batch-first float32 or float64 `emissions`, the `table` of `fastcrf.chain.autodiff`,
the `allowed` entries of that table, a `mask` or in its place (B,) lengths, and `edges`. It computes
on the host and returns its results on the emissions' device. _derivatives.py has their other rules.

Exported programs refer to these operators by name and signature. So neither may change, but for new
last arguments that have a default.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastcrf.chain.autodiff import Array, Problem, table_of
from fastcrf.torch._devices import to_arrays, to_tensors
from fastcrf.torch._wrapping import Named, Operator, library


def problem_of(emissions: Array, table: Array, allowed: Array | None, *others: Any) -> Problem:
    """`others` are the edges, the mask and any tags."""
    return Problem(
        emissions, table if allowed is None else np.where(allowed, table, -np.inf), *others
    )


def _operator(
    empty_results: Callable[..., Any], results_to_save: Callable[[Any], Any] = lambda _: ()
) -> Callable[[Callable[..., Any]], Operator[Any]]:
    def decorate(function: Callable[..., Any]) -> Operator[Any]:
        operator = Operator(function, empty_results, results_to_save)
        operator.on_vmap = partial(_fold, operator)
        return operator

    return decorate


def _fold(operator: Operator[Any], arguments: Named, axes: Named, count: int) -> Any:
    """The rule for `vmap`: one call on all the elements' sequences, if they share their table.

    Samples are the exception, since an element's must follow from its own seed.
    """
    stacked = {
        name: each.expand(count, *each.shape) if axes[name] is None else each.movedim(axes[name], 0)
        for name, each in arguments.items()
        if isinstance(each, Tensor) and not (name in ("table", "allowed") and axes[name] is None)
    }
    if "table" in stacked or "seed" in stacked:
        elements = [{name: each[i] for name, each in stacked.items()} for i in range(count)]
        found = [operator(**arguments | element) for element in elements]
        if isinstance(found[0], tuple):
            return tuple(map(torch.stack, zip(*found, strict=True)))
        return torch.stack(found)

    # Each element has its own sums, so it takes each sequence's own terms to tell them apart.
    size, has_sums = stacked["emissions"].shape[1], arguments.get("separate") is False
    if has_sums and "along_table" in stacked:
        stacked["along_table"] = stacked["along_table"][:, None].expand(-1, size, -1, -1)
    merged: Named = {name: each.flatten(0, 1) for name, each in stacked.items()}
    results = operator(**arguments | merged | ({"separate": True} if has_sums else {}))
    if isinstance(results, Tensor):
        return torch.unflatten(results, 0, (count, size))
    results = [each.unflatten(0, (count, size)) for each in results]
    if has_sums:
        results[0], results[2] = results[0].sum(1), results[2].sum(1)
    return tuple(results)


@_operator(lambda emissions, **_: emissions.new_empty(emissions.shape[:1]))
def objective(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None,
    tags: Tensor | None, edges: Tensor | None = None, quantity: str | None = None,
) -> Tensor:  # fmt: skip
    """Each sequence's value of a quantity, (B,)."""
    problem = problem_of(*to_arrays([emissions, table, allowed, edges, mask, tags]))
    values: Tensor = to_tensors([problem.values(quantity or _implied_by(tags))], emissions)[0]
    return values


def _implied_by(tags: Tensor | None) -> str:
    return "log_partition" if tags is None else "nll"


def _empty_gradients(
    emissions: Tensor, edges: Any, separate: bool, with_pairs: bool, **_: Any
) -> Any:
    (size, length, K), new = emissions.shape, emissions.new_empty
    each = (size,) if separate else ()
    by_edge = new((size, length, K, K if with_pairs or edges is not None else 0))
    return new(each), new(emissions.shape), new((*each, K + 2, K)), by_edge


@_operator(_empty_gradients, results_to_save=tuple)
def gradients(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None,
    tags: Tensor | None = None, edges: Tensor | None = None, quantity: str | None = None,
    weights: Tensor | None = None, separate: bool = False, with_pairs: bool = False,
    along_emissions: Tensor | None = None, along_table: Tensor | None = None,
    along_edges: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """`Problem.gradients`, whose direction is the last three arguments.

    The first result is the values' plain sum, unless they are `separate`. The last is the edges',
    which without edges is empty, unless `with_pairs` asks for it as if they were 0.
    """
    given = [emissions, table, allowed, edges, mask, tags]
    arrays = to_arrays([*given, weights, along_emissions, along_table, along_edges])
    problem, (factors, *along) = problem_of(*arrays[: len(given)]), arrays[len(given) :]
    direction = None if all(each is None for each in along) else tuple(along)
    out = problem.room_for_gradients(separate, with_pairs or edges is not None)
    values, (by_token, by_part, by_edge) = problem.gradients(
        quantity or _implied_by(tags), factors, direction, separate=separate, out=out
    )
    by_edge = np.empty((*by_token.shape, 0)) if by_edge is None else by_edge
    first = values if separate else np.asarray(values.sum())
    return tuple(to_tensors([first, by_token, table_of(by_part), by_edge], emissions))


def _total_objective(*args: Any) -> tuple[Tensor, ...]:
    """`gradients`, as programs that are already exported may call it."""
    return tuple(torch.ops.fastcrf.gradients(*args[:5], None, None, args[5])[:3])


library.define(  # type: ignore[no-untyped-call]
    "total_objective(Tensor emissions, Tensor table, Tensor? allowed, Tensor? mask, Tensor? tags, "
    "Tensor? weights) -> (Tensor, Tensor, Tensor)"
)
library.impl("total_objective", _total_objective, "CompositeImplicitAutograd")  # type: ignore[no-untyped-call]


def _empty_marginals(emissions: Tensor, of_pairs: bool, **_: Any) -> Tensor:
    return emissions.new_empty((*emissions.shape, emissions.shape[2])[: 4 if of_pairs else 3])


@_operator(_empty_marginals)
def marginals(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None,
    edges: Tensor | None = None, of_pairs: bool = False, gives_nan: bool = False,
) -> Tensor:  # fmt: skip
    problem = problem_of(*to_arrays([emissions, table, allowed, edges, mask]))
    out = problem.batch.empty_per_pair() if of_pairs else problem.batch.empty_per_emission()
    problem.marginals(out, gives_nan)
    result: Tensor = to_tensors([out], emissions)[0]
    return result


def _empty_paths(emissions: Tensor, n: int | None = None, **_: Any) -> tuple[Tensor, Tensor]:
    shape = emissions.shape[:1] if n is None else (emissions.shape[0], n)
    tags = emissions.new_empty((*shape, emissions.shape[1]), dtype=torch.int64)
    return tags, emissions.new_empty(shape)


def _copy_of_tags(paths: tuple[Tensor, Tensor]) -> list[Tensor]:
    """Callers often write to the tags. A compiler would drop a copy of the same type."""
    return [paths[0].to(torch.int16)]


@_operator(_empty_paths, _copy_of_tags)
def viterbi(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None,
    edges: Tensor | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    problem = problem_of(*to_arrays([emissions, table, allowed, edges, mask]))
    return tuple(to_tensors(problem.best_paths(None), emissions))


@_operator(_empty_paths, _copy_of_tags)
def nbest(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None, n: int,
    edges: Tensor | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    problem = problem_of(*to_arrays([emissions, table, allowed, edges, mask]))
    return tuple(to_tensors(problem.best_paths(n), emissions))


@_operator(lambda **arguments: _empty_paths(**arguments)[0])
def sample(
    emissions: Tensor, table: Tensor, allowed: Tensor | None, mask: Tensor | None, n: int,
    seed: Tensor, edges: Tensor | None = None,
) -> Tensor:  # fmt: skip
    problem = problem_of(*to_arrays([emissions, table, allowed, edges, mask]))
    uniforms = np.random.default_rng(int(seed)).random(problem.batch.paths_shape(n))
    paths: Tensor = to_tensors([problem.sample(uniforms)], emissions)[0]
    return paths
