"""pytorch-crf, and jitted JAX scans, on one thread. Each function returns a call to time."""

import jax
import jax.numpy as jnp
import torch
import torchcrf
from jax import lax

from bench.timing import one_core

jax.config.update("jax_cpu_enable_async_dispatch", False)  # a hand-over would only slow it
with one_core():
    jax.devices()  # XLA sizes its thread pool by the cores that it may use
torch.set_num_threads(1)


def torch_inputs(workload, layer=torchcrf.CRF, device="cpu"):
    crf = layer(len(workload.start), batch_first=True).to(device)
    crf.load_state_dict(
        {
            "start_transitions": torch.tensor(workload.start),
            "end_transitions": torch.tensor(workload.end),
            "transitions": torch.tensor(workload.transitions),
        }
    )
    arrays = [workload.emissions, workload.tags, workload.mask]
    emissions, tags, mask = (torch.tensor(array, device=device) for array in arrays)
    return crf, emissions.requires_grad_(), tags, mask


def torch_loss(workload, layer=torchcrf.CRF, device="cpu"):
    """The summed loss and its gradient for the emissions, computed with all the others."""
    crf, emissions, tags, mask = torch_inputs(workload, layer, device)
    leaves = [emissions, *crf.parameters()]

    def call():
        loss = -crf(emissions, tags, mask)
        gradients = torch.autograd.grad(loss, leaves)
        return loss.item(), gradients[0]  # item() waits for a GPU to finish

    return call


def torch_viterbi(workload, layer=torchcrf.CRF, device="cpu"):
    crf, emissions, _, mask = torch_inputs(workload, layer, device)
    return torch.no_grad()(lambda: crf.decode(emissions, mask))


def log_sum_exp_per_cell(transitions):
    return lambda alpha: jax.nn.logsumexp(alpha[:, :, None] + transitions, axis=1)


def shifted_matrix_product(transitions):
    shift = lax.stop_gradient(transitions.max())
    factors = jnp.exp(transitions - shift)

    def advance(alpha):
        peak = lax.stop_gradient(alpha.max(axis=1, keepdims=True))
        return jnp.log(jnp.exp(alpha - peak) @ factors) + peak + shift

    return advance


JAX_RECURSIONS = {"JAX, per cell": log_sum_exp_per_cell, "JAX, product": shifted_matrix_product}


def jax_inputs(workload):
    arrays = [workload.emissions, workload.transitions, workload.start, workload.end]
    return [jnp.asarray(array) for array in [*arrays, workload.tags, workload.mask]]


def jax_loss(workload, recursion):
    def loss(emissions, transitions, start, end, tags, mask):
        advance = recursion(transitions)

        def step(alpha, token):
            scores, kept = token
            return jnp.where(kept[:, None], advance(alpha) + scores, alpha), None

        tokens = emissions.swapaxes(0, 1)[1:], mask.T[1:]
        alpha, _ = lax.scan(step, start + emissions[:, 0], tokens)
        emitted = jnp.take_along_axis(emissions, tags[..., None], axis=2)[..., 0]
        moved = transitions[tags[:, :-1], tags[:, 1:]]
        last = jnp.take_along_axis(tags, mask.sum(axis=1, keepdims=True) - 1, axis=1)
        score = (emitted * mask).sum() + (moved * mask[:, 1:]).sum()
        score += start[tags[:, 0]].sum() + end[last].sum()
        return jax.nn.logsumexp(alpha + end, axis=1).sum() - score

    return jitted_gradients(loss, jax_inputs(workload))


def jitted_gradients(loss, inputs):
    compiled = jax.jit(jax.value_and_grad(loss, argnums=(0, 1, 2, 3)))

    def call():
        value, gradients = jax.block_until_ready(compiled(*inputs))
        return value, gradients[0]

    return call


def viterbi_with_pointers(emissions, transitions, start, end, _, mask):
    def step(best, token):
        scores, kept = token
        cells = best[:, :, None] + transitions
        pointers = jnp.where(kept[:, None], cells.argmax(axis=1), jnp.arange(len(start)))
        return jnp.where(kept[:, None], cells.max(axis=1) + scores, best), pointers

    def step_back(tag, pointers):
        return jnp.take_along_axis(pointers, tag[:, None], axis=1)[:, 0], tag

    tokens = emissions.swapaxes(0, 1)[1:], mask.T[1:]
    best, pointers = lax.scan(step, start + emissions[:, 0], tokens)
    first, rest = lax.scan(step_back, (best + end).argmax(axis=1), pointers, reverse=True)
    return jnp.concatenate([first[None], rest]).T


def viterbi_with_scores(emissions, transitions, start, end, _, mask):
    """As fastcrf does it: keep the scores, and find only the winner's predecessors."""

    def step(best, token):
        scores, kept = token
        onward = (best[:, :, None] + transitions).max(axis=1) + scores
        return jnp.where(kept[:, None], onward, best), best

    def step_back(tag, token):
        best, kept = token
        return jnp.where(kept, (best + transitions.T[tag]).argmax(axis=1), tag), tag

    tokens = emissions.swapaxes(0, 1)[1:], mask.T[1:]
    best, earlier = lax.scan(step, start + emissions[:, 0], tokens)
    last = (best + end).argmax(axis=1)
    first, rest = lax.scan(step_back, last, (earlier, mask.T[1:]), reverse=True)
    return jnp.concatenate([first[None], rest]).T


JAX_DECODERS = {"JAX, pointers": viterbi_with_pointers, "JAX, scores": viterbi_with_scores}


def jax_viterbi(workload, decoder):
    compiled, inputs = jax.jit(decoder), jax_inputs(workload)
    return lambda: compiled(*inputs).block_until_ready()
