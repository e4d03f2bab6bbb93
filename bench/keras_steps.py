"""The Keras layer's loss and gradients, and those of a CRF in `keras.ops`, on one back end."""

import keras
from keras import ops

from bench.layer_workloads import random_batch
from bench.timing import fastest_call
from fastcrf.keras import CRF


def per_cell(transitions):
    return lambda alpha: ops.logsumexp(alpha[:, :, None] + transitions, axis=1)


def product(transitions):
    shift = ops.stop_gradient(ops.max(transitions))
    factors = ops.exp(transitions - shift)

    def advance(alpha):
        peak = ops.stop_gradient(ops.max(alpha, axis=1, keepdims=True))
        return ops.log(ops.matmul(ops.exp(alpha - peak), factors)) + peak + shift

    return advance


class InKerasOps(CRF):
    """For batches that are padded on the right."""

    def __init__(self, num_tags, recursion):
        super().__init__(num_tags)
        self.recursion = recursion

    def nll(self, emissions, tags, mask):
        transitions, start, end = map(ops.convert_to_tensor, self.weights)
        advance, kept = self.recursion(transitions), ops.cast(mask, "float32")

        def step(alpha, token):
            alpha = ops.where(token[1][:, None], advance(alpha) + token[0], alpha)
            return alpha, alpha

        tokens = ops.transpose(emissions, (1, 0, 2))[1:], ops.transpose(mask)[1:]
        alpha, _ = ops.scan(step, start + emissions[:, 0], tokens)
        own = ops.take_along_axis(emissions, tags[:, :, None], axis=2)[:, :, 0]
        moves = ops.take(ops.ravel(transitions), tags[:, :-1] * self.num_tags + tags[:, 1:])
        last = ops.take_along_axis(tags, ops.sum(mask, 1, keepdims=True) - 1, axis=1)[:, 0]
        score = ops.sum(own * kept, 1) + ops.sum(moves * kept[:, 1:], 1)
        score += ops.take(start, tags[:, 0]) + ops.take(end, last)
        return ops.logsumexp(alpha + end, axis=1) - score


def step_of(layer, batch):
    """The summed loss and all its gradients, compiled as `fit` would compile them on a CPU."""
    layer.set_weights([batch.transitions, batch.start, batch.end])
    inputs = list(map(ops.convert_to_tensor, [batch.emissions, batch.tags.astype("i"), batch.mask]))
    weights = [each.value for each in layer.weights]

    if keras.backend.backend() == "jax":
        import jax

        def loss(weights, *inputs):
            with keras.StatelessScope(list(zip(layer.weights, weights, strict=True))):
                return layer.nll(*inputs).sum()

        compiled = jax.jit(jax.value_and_grad(loss, (1, 0)))
        return lambda: jax.block_until_ready(compiled(weights, *inputs))

    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        @tf.function
        def step(emissions, *others):
            with tf.GradientTape() as tape:
                tape.watch(emissions)
                loss = ops.sum(layer.nll(emissions, *others))
            return loss, tape.gradient(loss, [emissions, *weights])

        return lambda: step(*inputs)

    import torch

    def step():
        loss = layer.nll(*inputs).sum()
        return loss, torch.autograd.grad(loss, [inputs[0], *weights])

    inputs[0].requires_grad_()
    return step


def race(shape):
    """Each contender's fastest time, its loss and its emissions' gradient. They take turns."""
    batch, num_tags = random_batch(*shape), shape[2]
    steps = {
        "fastcrf": step_of(CRF(num_tags), batch),
        "keras.ops, per cell": step_of(InKerasOps(num_tags, per_cell), batch),
        "keras.ops, product": step_of(InKerasOps(num_tags, product), batch),
    }
    turns = [{name: fastest_call(step, 0.1) for name, step in steps.items()} for _ in range(10)]
    found = {}
    for name, ((loss, gradients), *_) in turns[-1].items():
        seconds = min(turn[name][1] for turn in turns)
        found[name] = seconds, ops.convert_to_numpy(loss), ops.convert_to_numpy(gradients[0])
    return found
