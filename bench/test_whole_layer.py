"""Edges, the marginals' backward pass, vmap, and the fixed cost of a step, on one thread."""

import jax
import numpy as np
import pytest
import torch

import fastcrf.jax
from bench import layer_peers as peers
from bench.layer_workloads import random_batch, shape_name
from bench.test_frameworks import assert_same_losses, jax_nll, on_host
from fastcrf.torch import CRF, functional

shapes = pytest.mark.parametrize("shape", [(32, 128, 17), (64, 64, 45)], ids=shape_name)


def torch_nll(emissions, transitions, start, end, edges, tags, mask):
    return functional.nll(emissions, tags, transitions, start, end, mask=mask, edges=edges).sum()


@shapes
@pytest.mark.parametrize("face", ["NumPy", "PyTorch", "JAX"])
def test_edges(race, shape, face):
    batch = random_batch(*shape)
    edges = np.random.default_rng(1).standard_normal((*shape, shape[2]), np.float32)

    def in_numpy():
        losses, gradients = batch.loss(edges=edges)
        return losses.sum(), gradients.edges

    faces = {
        "NumPy": in_numpy,
        "PyTorch": peers.torch_step(batch, torch_nll, edges),
        "JAX": peers.jitted_gradients(jax_nll, batch, edges),
    }
    contenders = {"fastcrf": faces[face]}
    if face != "JAX":
        contenders["PyTorch loop"] = peers.torch_step(batch, peers.loop_nll, edges)
    if face != "PyTorch":
        for name, way in peers.JAX_RECURSIONS.items():
            contenders[name] = peers.jax_loss(batch, way, edges)
    targets = dict.fromkeys(peers.JAX_RECURSIONS, 4) | {"PyTorch loop": 10}
    assert_same_losses(race(f"{face} loss with edges {shape_name(shape)}", contenders, targets))


@shapes
def test_marginals_backward(race, shape):
    """The backward pass starts from a given gradient, so that no other operation is timed."""
    batch = random_batch(*shape)
    crf, emissions, _, mask = peers.torch_inputs(batch, CRF)
    chain = crf.transitions, crf.start_transitions, crf.end_transitions
    upstream = torch.randn(shape, generator=torch.Generator().manual_seed(0))

    theirs, _, tags, _ = peers.torch_inputs(batch)
    theirs.transitions, theirs.start_transitions, theirs.end_transitions = chain
    observed = torch.nn.functional.one_hot(tags, shape[2]) * mask[..., None]

    def from_pytorch_crf():
        likelihood = theirs(emissions, tags, mask)
        return observed - torch.autograd.grad(likelihood, emissions, create_graph=True)[0]

    def with_backward(find):
        def call():
            marginals = find()
            return marginals, *torch.autograd.grad(marginals, [emissions, *chain], upstream)

        return call

    contenders = {
        "fastcrf": with_backward(lambda: crf.marginals(emissions, mask)),
        "PyTorch loop": with_backward(lambda: peers.loop_marginals(emissions, *chain, None, mask)),
        "pytorch-crf's loop": with_backward(from_pytorch_crf),
        "fastcrf's loss": peers.torch_loss(batch, CRF),
    }
    row = f"PyTorch marginals and backward {shape_name(shape)}"
    targets = {"PyTorch loop": 50, "pytorch-crf's loop": 50, "fastcrf's loss": 1 / 3}
    ours, *loops, _ = race(row, contenders, targets).values()
    for loop in loops:
        for pair in zip(ours, loop, strict=True):
            np.testing.assert_allclose(*map(on_host, pair), rtol=1e-3, atol=3e-3)


@shapes
@pytest.mark.parametrize("work", ["loss", "Viterbi", "each sequence's gradients"])
def test_jax_vmap(race, shape, work):
    """The last has no equal without vmap: it gives B gradients of the chain for the batch's one."""
    inputs, axes = peers.jax_inputs(random_batch(*shape)), (0, None, None, None, None, 0, 0)

    def viterbi(emissions, transitions, start, end, edges, tags, mask):
        return fastcrf.jax.viterbi(emissions, transitions, start, end, mask=mask)

    def gradients(loss):
        return jax.grad(loss, range(4))

    def jitted(function):
        compiled = jax.jit(function)
        return lambda: jax.block_until_ready(compiled(*inputs))[0]

    mapped, batched = {
        "loss": [gradients(lambda *x: jax.vmap(jax_nll, axes)(*x).sum()), gradients(jax_nll)],
        "Viterbi": [jax.vmap(viterbi, axes), viterbi],
        "each sequence's gradients": [jax.vmap(gradients(jax_nll), axes), gradients(jax_nll)],
    }[work]
    contenders = {"vmap": jitted(mapped), "the batch itself": jitted(batched)}
    row = f"JAX vmap, {work} {shape_name(shape)}"
    np.testing.assert_allclose(*race(row, contenders, {"the batch itself": 1 / 1.3}).values())


class Bare(torch.autograd.Function):
    """Takes what the layer takes and gives a gradient for each score, but computes nothing."""

    @staticmethod
    def forward(ctx, emissions, transitions, start, end, tags, mask):
        ctx.save_for_backward(emissions, transitions, start, end)
        return emissions.new_zeros(())

    @staticmethod
    def backward(ctx, factor):
        return *map(torch.empty_like, ctx.saved_tensors), None, None


def test_the_fixed_cost_of_a_torch_step(race):
    batch = random_batch(1, 30, 9)
    crf, emissions, tags, mask = peers.torch_inputs(batch, CRF)
    leaves = emissions, crf.transitions, crf.start_transitions, crf.end_transitions

    def step(loss):
        def call():
            for leaf in leaves:
                leaf.grad = None
            loss().backward()
            return emissions.grad

        return call

    contenders = {
        "fastcrf": step(lambda: crf.nll(emissions, tags, mask)),
        "a bare autograd.Function": step(lambda: Bare.apply(*leaves, tags, mask)),
    }
    found = race("PyTorch step 1 x 30 x 9", contenders, {"a bare autograd.Function": 1 / 1.7})
    np.testing.assert_allclose(found["fastcrf"], batch.loss()[1].emissions)
