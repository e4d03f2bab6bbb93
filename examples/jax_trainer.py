"""Train a tagger with JAX: a small network over a window of tokens, a CRF, and AdaGrad."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tagged_text import (
    PADDING,
    UNKNOWN,
    batches,
    command_line,
    load,
    number_labels,
    number_tokens,
    pad,
)

import fastcrf.jax as crf

REACH, EMBEDDING, HIDDEN = 4, 24, 256
BATCH_SIZE, LEARNING_RATE = 32, 0.1
LENGTH_STEP = 64  # every new shape is compiled anew, so batches are padded to a few lengths

Weights = dict[str, Array]


def initial_weights(num_tokens: int, num_tags: int) -> Weights:
    keys, window = jax.random.split(jax.random.key(0)), (2 * REACH + 1) * EMBEDDING
    return {
        "embedding": jax.random.normal(keys[0], (UNKNOWN + 1 + num_tokens, EMBEDDING)) / 4,
        "hidden": jax.random.normal(keys[1], (window, HIDDEN)) / window**0.5,
        "output": jnp.zeros((HIDDEN, num_tags)),
        "transitions": jnp.zeros((num_tags, num_tags)),
        "start": jnp.zeros(num_tags),
        "end": jnp.zeros(num_tags),
    }


def emissions(weights: Weights, tokens: Array) -> Array:
    size, length = tokens.shape
    padded = jnp.pad(tokens, [(0, 0), (REACH, REACH)], constant_values=PADDING)
    windows = padded[:, np.arange(length)[:, None] + np.arange(2 * REACH + 1)]
    inputs = weights["embedding"][windows].reshape(size, length, -1)
    return jax.nn.relu(inputs @ weights["hidden"]) @ weights["output"]


def chain(weights: Weights) -> tuple[Array, Array, Array]:
    return weights["transitions"], weights["start"], weights["end"]


def mean_loss(weights: Weights, tokens: Array, tags: Array) -> Array:
    # The padding's tags are -100, so the loss needs no mask.
    return crf.nll(emissions(weights, tokens), tags, *chain(weights)).mean()


@jax.jit
def train_step(
    weights: Weights, squares: Weights, tokens: Array, tags: Array
) -> tuple[Weights, Weights, Array]:
    loss, gradients = jax.value_and_grad(mean_loss)(weights, tokens, tags)
    squares = jax.tree.map(lambda total, gradient: total + gradient**2, squares, gradients)
    steps = jax.tree.map(lambda g, total: LEARNING_RATE * g / jnp.sqrt(total), gradients, squares)
    return jax.tree.map(jnp.subtract, weights, steps), squares, loss


@jax.jit
def predict(weights: Weights, tokens: Array) -> Array:
    return crf.viterbi(emissions(weights, tokens), *chain(weights), mask=tokens != PADDING).tags


def main() -> None:
    options = command_line(__doc__)
    train, test = load(options.train, options.test)
    token_ids, tag_ids = number_tokens(train), number_labels(train + test)

    rng = np.random.default_rng(0)
    weights = initial_weights(len(token_ids), len(tag_ids))
    squares = jax.tree.map(lambda each: jnp.full_like(each, 1e-3), weights)
    for epoch in range(1, options.epochs + 1):
        losses = []
        for batch in batches(train, BATCH_SIZE, rng):
            tokens, tags = pad(batch, token_ids, tag_ids, LENGTH_STEP)
            weights, squares, loss = train_step(weights, squares, tokens, tags)
            losses.append(loss)
        print(f"epoch {epoch}: loss {np.mean(losses):.3f} a sentence")

    right = []
    for batch in batches(test, BATCH_SIZE):
        tokens, tags = pad(batch, token_ids, tag_ids, LENGTH_STEP)
        right.extend((np.asarray(predict(weights, tokens)) == tags)[tokens != PADDING])
    print(f"held-out accuracy: {np.mean(right):.2%} of {len(right):,} tokens")


if __name__ == "__main__":
    main()
