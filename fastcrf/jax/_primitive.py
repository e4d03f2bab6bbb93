"""Makes a function of a tree of arrays into something that JAX's transformations can follow.

`jax.custom_jvp` and its kin would not do: none has a rule for `vmap` and also allows `grad`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.extend import core
from jax.interpreters import ad, batching, mlir

Rule = Callable[..., Any]


class Primitive:
    """Calls ``compute(inputs, **options)``, which JAX is to treat as one operation.

    Each rule also takes the options. In a tree of tangents or cotangents, None stands for 0.

    Attributes
    ----------
    on_vmap : (inputs, axes) -> the results, mapped along their first axis
    on_jvp : (inputs, tangents) -> the results, and their tangents
    on_transpose : (inputs, cotangents of the results) -> those of the linear inputs, in order
        These inputs are `ad.UndefinedPrimal`.
    """

    on_vmap: Rule
    on_jvp: Rule
    on_transpose: Rule

    def __init__(self, compute: Rule) -> None:
        self._compute = compute
        self._primitive = primitive = core.Primitive(f"fastcrf_{compute.__name__.lstrip('_')}")
        primitive.multiple_results = True
        primitive.def_impl(self._evaluate)  # type: ignore[no-untyped-call]
        primitive.def_abstract_eval(lambda *_, types, **__: types)  # type: ignore[no-untyped-call]
        mlir.register_lowering(primitive, mlir.lower_fun(self._evaluate))
        batching.primitive_batchers[primitive] = self._vmap
        ad.primitive_jvps[primitive] = self._jvp
        ad.primitive_transposes[primitive] = self._transpose

    def __call__(self, inputs: Any, **options: Any) -> Any:
        program, shapes = jax.make_jaxpr(partial(self._compute, **options), return_shape=True)(
            inputs
        )
        trees: Any = jax.tree.structure(inputs), jax.tree.structure(shapes)
        leaves, types = jax.tree.leaves(inputs), tuple(program.out_avals)
        results = self._primitive.bind(*leaves, trees=trees, types=types, **options)  # type: ignore[no-untyped-call]
        return trees[1].unflatten(results)

    def _evaluate(self, *leaves: Any, trees: Any, types: Any, **options: Any) -> list[Any]:
        return jax.tree.leaves(self._compute(trees[0].unflatten(leaves), **options))

    def _vmap(self, leaves: Any, axes: Any, *, trees: Any, types: Any, **options: Any) -> Any:
        results = self.on_vmap(trees[0].unflatten(leaves), trees[0].unflatten(axes), **options)
        return jax.tree.leaves(results), [0] * len(types)

    def _jvp(self, leaves: Any, tangents: Any, *, trees: Any, types: Any, **options: Any) -> Any:
        tangents = trees[0].unflatten(_none_for_zeros(tangents))
        results, tangents = self.on_jvp(trees[0].unflatten(leaves), tangents, **options)
        pairs = zip(trees[1].flatten_up_to(tangents), types, strict=True)
        return jax.tree.leaves(results), [
            ad.Zero(kind.to_tangent_aval()) if each is None else each for each, kind in pairs
        ]

    def _transpose(self, given: Any, *leaves: Any, trees: Any, types: Any, **options: Any) -> Any:
        cotangents = trees[1].unflatten(_none_for_zeros(given))
        if not jax.tree.leaves(cotangents):
            return [None] * len(leaves)
        found = self.on_transpose(trees[0].unflatten(leaves), cotangents, **options)
        linear = iter(jax.tree.leaves(found))
        return [next(linear) if type(leaf) is ad.UndefinedPrimal else None for leaf in leaves]

    def transform_as(self, definition: Rule) -> None:
        """Have `vmap` and derivatives see the same function in terms that they know."""
        self.on_vmap = lambda inputs, axes, **options: jax.vmap(
            partial(definition, **options), (axes,)
        )(inputs)
        self.on_jvp = lambda inputs, tangents, **options: jvp(
            partial(definition, **options), inputs, tangents
        )


def jvp(function: Rule, inputs: Any, tangents: Any) -> Any:
    """`jax.jvp`, along just the inputs whose tangent is not None."""
    tree: Any
    leaves, tree = jax.tree.flatten(inputs)
    moving = {i: each for i, each in enumerate(tree.flatten_up_to(tangents)) if each is not None}

    def of_moving(moved: dict[int, Any]) -> Any:
        return function(tree.unflatten(moved.get(i, leaf) for i, leaf in enumerate(leaves)))

    return jax.jvp(of_moving, ({i: leaves[i] for i in moving},), (moving,))


def _none_for_zeros(tangents: Any) -> list[Any]:
    return [None if type(each) is ad.Zero else each for each in tangents]
