"""The layer against its peers and against the hardware."""

import numpy as np
import pytest

import fastcrf
from bench import layer_peers as peers
from bench.layer_workloads import random_batch, shape_name, time_of_a_step
from bench.memory import in_fresh_process
from bench.timing import fastest_call
from fastcrf._native import isa, threads

# (B, T, K): the targets against pytorch-crf and against JAX
SHAPES = {
    (1, 30, 9): (None, None),
    (32, 128, 9): (100, 3),
    (32, 128, 17): (100, 3),
    (64, 64, 45): (75, 3),
    (16, 64, 128): (50, 1.5),
    (8, 64, 256): (50, 1.5),
    (1, 10_000, 4): (500, 1.5),
}


def targets(shape, jax_programs):
    torch_target, jax_target = SHAPES[shape]
    return {"pytorch-crf": torch_target} | dict.fromkeys(jax_programs, jax_target)


@pytest.mark.parametrize("shape", SHAPES, ids=shape_name)
def test_loss_and_gradients(race, shape):
    batch = random_batch(*shape)
    contenders = {"fastcrf": batch.loss, "pytorch-crf": peers.torch_loss(batch)}
    contenders |= {name: peers.jax_loss(batch, way) for name, way in peers.JAX_RECURSIONS.items()}
    results = race(f"loss {shape_name(shape)}", contenders, targets(shape, peers.JAX_RECURSIONS))

    losses, gradients = results.pop("fastcrf")
    for loss, gradient in results.values():
        assert losses.sum() == pytest.approx(float(loss), rel=1e-4)
        # The peers' float32 log-space sums lose precision in step with the length.
        np.testing.assert_allclose(gradients.emissions, gradient, atol=2e-5 * shape[1])


@pytest.mark.parametrize("shape", SHAPES, ids=shape_name)
def test_viterbi(race, shape):
    batch = random_batch(*shape)
    chain = batch.chain()
    contenders = {
        "fastcrf": lambda: chain.viterbi(batch.emissions, lengths=batch.lengths),
        "pytorch-crf": peers.torch_viterbi(batch),
    }
    contenders |= {name: peers.jax_viterbi(batch, way) for name, way in peers.JAX_DECODERS.items()}
    goals = targets(shape, peers.JAX_DECODERS) | ({"fastcrf": 10e-6} if shape[1] == 30 else {})
    results = race(f"Viterbi {shape_name(shape)}", contenders, goals)

    best = results.pop("fastcrf")
    for paths in results.values():
        padded = np.array([np.resize(path, shape[1]) for path in paths])
        scores = chain.score(batch.emissions, padded, lengths=batch.lengths)
        np.testing.assert_allclose(best.scores, scores, rtol=1e-6)
        assert np.mean((padded == best.tags)[batch.mask]) > 0.999  # but for their rounding


def test_rate_against_sgemm(benchmark, record):
    batch, square = random_batch(8, 64, 256), np.ones((1024, 1024), np.float32)
    operations = 6 * 256**2 * batch.lengths.sum()
    product, own, blas = np.empty_like(square), [], []
    for _ in range(15):
        own.append(fastest_call(batch.loss, 0.1)[1] / operations)
        blas.append(fastest_call(lambda: np.matmul(square, square, product), 0.1)[1] / 2 / 1024**3)
    benchmark(batch.loss)
    row = "loss 8 x 64 x 256, per GFLOP"
    record(row, "fastcrf", min(own) * 1e9, "s")
    record(row, "sgemm", min(blas) * 1e9, "s", 0.7)
    assert product[0, 0] == 1024


@pytest.mark.parametrize("shape", [(32, 128, 17), (16, 64, 128), (8, 64, 256)], ids=shape_name)
def test_keeping_freed_memory(record, shape):
    """In processes that hold only NumPy: loading a framework frees large blocks by itself."""
    times = {True: [], False: []}
    for _ in range(8):
        for keeps_memory, turns in times.items():
            turns.append(in_fresh_process(time_of_a_step, shape, keeps_memory))
    row = f"loss {shape_name(shape)}, fresh process"
    record(row, "fastcrf", min(times[True]), "s")
    record(row, "glibc's limit as it was", min(times[False]), "s")


@pytest.mark.skipif(threads.usable_cores() < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("method", "shape"), [("loss", (512, 128, 45)), ("Viterbi", (1024, 128, 45))]
)
def test_two_threads(race, method, shape):
    batch = random_batch(*shape)
    chain = batch.chain()

    def on(count):
        fastcrf.set_num_threads(count)
        if method == "loss":
            return batch.loss()[0]
        return chain.viterbi(batch.emissions, lengths=batch.lengths).scores

    contenders = {"two threads": lambda: on(2), "one thread": lambda: on(1)}
    row = f"{method} {shape_name(shape)}, two threads"
    np.testing.assert_array_equal(*race(row, contenders, {"one thread": 1.7}, turns=15).values())


@pytest.mark.parametrize("method", ["loss", "Viterbi"])
@pytest.mark.parametrize("kind", ["confident", "wild"])
def test_bio_constraints(race, method, kind):
    """Confident: one tag leads by 30, at random for 5% of tokens. Wild: noise of deviation 20."""
    labels = ["O", *(f"{prefix}-{name}" for name in "abcdefgh" for prefix in "BI")]
    bio = fastcrf.Constraints.from_scheme(labels, "BIO")
    plain, rng = random_batch(32, 128, len(labels)), np.random.default_rng(1)
    tags = plain.chain(bio).sample(plain.emissions, 1, rng)[:, 0]
    favourites = np.where(rng.random(tags.shape) < 0.05, plain.tags, tags)
    lead = 30 * np.eye(len(labels), dtype=np.float32)[favourites]
    emissions = plain.emissions + lead if kind == "confident" else 10 * plain.emissions
    sharp = plain._replace(emissions=emissions, tags=tags)

    def call(batch, constraints):
        if method == "loss":
            return lambda: batch.loss(constraints)[0]
        chain = batch.chain(constraints)
        return lambda: chain.viterbi(batch.emissions, lengths=batch.lengths).scores

    contenders = {"fastcrf": call(sharp, bio), "unconstrained, mild": call(plain, None)}
    results = race(
        f"{method} 32 x 128 x 17, BIO, {kind}", contenders, {"unconstrained, mild": 1 / 1.2}
    )
    exact = call(sharp._replace(emissions=emissions.astype(float)), bio)()
    np.testing.assert_allclose(results["fastcrf"], exact, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("shape", [(32, 128, 17), (64, 64, 45), (8, 64, 256)], ids=shape_name)
def test_instruction_sets(race, monkeypatch, shape):
    batch = random_batch(*shape)

    def using(kernels):
        def call():
            monkeypatch.setattr(isa, "for_tags", lambda _: kernels)
            return batch.loss()[0]

        return call

    names = sorted(isa.available(), key=lambda name: name != "avx2")
    contenders = {name: using(isa.load(name)) for name in names}
    first, *others = race(
        f"loss {shape_name(shape)}, {names[0]}", contenders, {"avx512": 1 / 1.6}
    ).values()
    for losses in others:
        np.testing.assert_allclose(first, losses, rtol=1e-6)
