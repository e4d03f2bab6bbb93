"""pytorch-crf, a PyTorch loop and jitted JAX scans, on one thread."""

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
    given = [workload.emissions, workload.tags, workload.mask]
    emissions, tags, mask = (torch.tensor(array, device=device) for array in given)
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


def loop_log_partition(emissions, transitions, start, end, edges, mask):
    """The forward algorithm as it is usually written in PyTorch, and as pytorch-crf has it."""
    # `unbind` has one backward pass for all tokens. Indexing would fill a whole gradient for each.
    tokens, kept = emissions.unbind(1), mask.unbind(1)
    steps = [transitions] * len(tokens) if edges is None else (transitions + edges).unbind(1)
    alpha = start + tokens[0]
    for t in range(1, len(tokens)):
        onward = (alpha[:, :, None] + steps[t]).logsumexp(dim=1) + tokens[t]
        alpha = onward.where(kept[t][:, None], alpha)
    return (alpha + end).logsumexp(dim=1).sum()


def loop_nll(emissions, transitions, start, end, edges, tags, mask):
    log_z = loop_log_partition(emissions, transitions, start, end, edges, mask)
    return log_z - gold_score(emissions, transitions, start, end, edges, tags, mask, torch.arange)


def loop_marginals(emissions, *others):
    """As torch-struct finds them: the gradient of log Z."""
    log_z = loop_log_partition(emissions, *others)
    return torch.autograd.grad(log_z, emissions, create_graph=True)[0]


def torch_step(workload, loss, edges=None):
    """The loss, and its gradient for the edges or else the emissions, computed with the others."""
    *scores, tags, mask = (None if x is None else torch.tensor(x) for x in arrays(workload, edges))
    leaves = [each.requires_grad_() for each in scores if each is not None]

    def call():
        value = loss(*scores, tags, mask)
        return value, torch.autograd.grad(value, leaves)[0 if edges is None else 4]

    return call


def arrays(workload, edges):
    chain = workload.transitions, workload.start, workload.end
    return workload.emissions, *chain, edges, workload.tags, workload.mask


def gold_score(emissions, transitions, start, end, edges, tags, mask, arange):
    """In either framework."""
    b, t = arange(tags.shape[0])[:, None], arange(tags.shape[1])
    moved = transitions[tags[:, :-1], tags[:, 1:]]
    if edges is not None:
        moved = moved + edges[b, t[1:], tags[:, :-1], tags[:, 1:]]
    score = (emissions[b, t, tags] * mask).sum() + (moved * mask[:, 1:]).sum()
    return score + start[tags[:, 0]].sum() + end[tags[b[:, 0], mask.sum(1) - 1]].sum()


def log_sum_exp_per_cell(transitions):
    return lambda alpha: jax.nn.logsumexp(alpha[:, :, None] + transitions, axis=1)


def shifted_matrix_product(transitions):
    """They are one matrix, or one for each sequence."""
    shift = lax.stop_gradient(transitions.max(axis=(-2, -1)))[..., None]
    factors = jnp.exp(transitions - shift[..., None])
    product = "bi,ij->bj" if transitions.ndim == 2 else "bi,bij->bj"

    def advance(alpha):
        peak = lax.stop_gradient(alpha.max(axis=1, keepdims=True))
        return jnp.log(jnp.einsum(product, jnp.exp(alpha - peak), factors)) + peak + shift

    return advance


JAX_RECURSIONS = {"JAX, per cell": log_sum_exp_per_cell, "JAX, product": shifted_matrix_product}


def jax_inputs(workload, edges=None):
    return jax.tree.map(jnp.asarray, arrays(workload, edges))


def jax_loss(workload, recursion, edges=None):
    def loss(emissions, transitions, start, end, edges, tags, mask):
        shared = recursion(transitions)

        def step(alpha, token):
            scores, own_edges, kept = token
            advance = shared if own_edges is None else recursion(transitions + own_edges)
            return jnp.where(kept[:, None], advance(alpha) + scores, alpha), None

        tokens = jax.tree.map(lambda each: each.swapaxes(0, 1)[1:], (emissions, edges, mask))
        alpha, _ = lax.scan(step, start + emissions[:, 0], tokens)
        score = gold_score(emissions, transitions, start, end, edges, tags, mask, jnp.arange)
        return jax.nn.logsumexp(alpha + end, axis=1).sum() - score

    return jitted_gradients(loss, workload, edges)


def jitted_gradients(loss, workload, edges=None):
    """As `torch_step`."""
    compiled, inputs = jax.jit(jax.value_and_grad(loss, range(5))), jax_inputs(workload, edges)

    def call():
        value, gradients = jax.block_until_ready(compiled(*inputs))
        return value, gradients[0 if edges is None else 4]

    return call


def viterbi_with_pointers(emissions, transitions, start, end, _edges, _tags, mask):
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


def viterbi_with_scores(emissions, transitions, start, end, _edges, _tags, mask):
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
