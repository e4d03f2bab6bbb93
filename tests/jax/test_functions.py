"""The JAX functions against enumeration, on the default device: a GPU if JAX has one."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fastcrf.jax as crf
from tests.framework_case import BIO, Case
from tests.processes import output


@pytest.fixture(params=[None, BIO], ids=["free", "BIO"])
def case(request):
    return Case(request.param)


def assert_close(found, expected, tolerance=1e-5):
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert one.shape == np.shape(other)
        np.testing.assert_allclose(np.asarray(one, float), other, tolerance, tolerance)


def with_gradients(function, scores, weights=1):
    values, pull_back = jax.vjp(function, *map(jnp.asarray, scores))
    return values, pull_back(jnp.broadcast_to(weights, values.shape).astype(values.dtype))


def loss(case, tags=Case.tags, **options):
    options = {"mask": case.mask, "constraints": case.constraints} | options
    return lambda emissions, *chain: crf.nll(emissions, tags, *chain, **options)


@pytest.mark.parametrize("weights", [0.2, Case.weights], ids=["equal", "unequal"])
@pytest.mark.parametrize("labels", ["tags", "ignoring_tags", "candidates"])
@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_losses_and_gradients(case, weights, labels, transform):
    tags = getattr(case, labels)
    function = loss(case, tags, mask=None if labels == "ignoring_tags" else case.mask)
    found = transform(lambda *inputs: with_gradients(function, *inputs))(case.scores, weights)
    assert_close(found, case.loss(tags, weights))


@pytest.mark.parametrize("weights", [-3.0, Case.weights], ids=["equal", "unequal"])
def test_log_partition_and_its_gradients(case, weights):
    def function(*scores):
        return crf.log_partition(*scores, mask=case.mask, constraints=case.constraints)

    assert_close(with_gradients(function, case.scores, weights), case.log_partition(weights))


def everything(case):
    """A function of per-sequence inputs and the chain, and what it should return."""

    def function(emissions, tags, mask, *chain):
        options = {"mask": mask, "constraints": case.constraints}
        others = [crf.log_partition, crf.viterbi, crf.marginals]
        losses = crf.nll(emissions, tags, *chain, **options)
        return losses, *(each(emissions, *chain, **options) for each in others)

    return function, (case.loss()[0], case.log_partition()[0], case.best(), case.marginals())


@pytest.mark.parametrize(
    "transform",
    [lambda function: function, jax.jit, lambda f: jax.jit(jax.vmap(f, (0, 0, 0, *[None] * 3)))],
    ids=["eager", "jit", "vmap"],
)
def test_every_function(case, transform):
    function, expected = everything(case)
    found = transform(function)(case.emissions, case.tags, case.mask.astype(int), *case.scores[1:])
    assert_close(found, expected)


def test_batches_may_have_several_axes():
    case = Case()
    function, expected = everything(case)
    inputs, expected = jax.tree.map(
        lambda x: np.stack([x, x[::-1]]), ((case.emissions, case.tags, case.mask), expected)
    )
    assert_close(function(*inputs, *case.scores[1:]), expected)


def test_vmap_composes_with_grad(case):
    def one(emissions, tags, weight, *chain):
        return weight * crf.nll(emissions, tags, *chain, constraints=case.constraints)

    inputs = case.emissions, case.ignoring_tags, case.weights, *case.scores[1:]
    axes, leaves = (0, 0, 0, None, None, None), (0, 3, 4, 5)
    outside = jax.grad(lambda *inputs: jax.vmap(one, axes)(*inputs).sum(), leaves)(*inputs)
    assert_close(outside, case.loss(weights=case.weights)[1])
    inside = jax.vmap(jax.grad(one, leaves), axes)(*inputs)
    assert_close(inside[1][1], case.loss(weights=case.weights * np.eye(5)[1])[1][1])


def test_nested_vmaps_may_map_the_chain():
    emissions, tags = jnp.zeros((3, 1, 2)), jnp.zeros((3, 1), int)
    starts = np.arange(12.0).reshape(2, 3, 2) ** 0.5
    weights = jnp.array([1.0, 2.0, 4.0])

    def total(start):
        return (weights * crf.nll(emissions, tags, jnp.zeros((2, 2)), start)).sum()

    wrong = np.exp(starts[..., 1:]) / np.exp(starts).sum(-1, keepdims=True)
    assert_close(jax.vmap(jax.vmap(jax.grad(total)))(starts), 7 * wrong * [-1, 1])


def test_lengths_keep_the_first_tokens():
    case = Case()
    order = np.argsort(~case.mask, axis=1, kind="stable")
    emissions, tags = (each[np.arange(5)[:, None], order] for each in [case.emissions, case.tags])
    lengths, chain = case.mask.sum(1), case.scores[1:]
    assert_close(crf.nll(emissions, tags, *chain, lengths=lengths), case.loss()[0])
    best = jax.vmap(lambda x, length: crf.viterbi(x, *chain, lengths=length))(emissions, lengths)
    assert_close(best.scores, case.best()[1])


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 0, 3)])
def test_a_batch_without_tokens_has_no_loss(shape):
    found = with_gradients(
        lambda emissions, transitions: crf.nll(emissions, jnp.zeros(shape[:2], int), transitions),
        [jnp.zeros(shape), jnp.ones((3, 3))],
    )
    assert_close(found, [np.zeros(shape[0]), np.zeros(shape), np.zeros((3, 3))])


def test_float64_is_kept():
    case = Case(BIO)
    with jax.enable_x64(True):
        found = with_gradients(loss(case), case.scores, case.weights)
        assert_close(found, case.loss(weights=case.weights), 1e-12)


@pytest.mark.parametrize("narrow", [jnp.float16, jnp.bfloat16])
def test_narrow_floats_are_computed_in_float32(narrow):
    case = Case()
    losses, gradients = with_gradients(loss(case), [each.astype(narrow) for each in case.scores])
    assert (losses.dtype, gradients[0].dtype) == (jnp.float32, narrow)
    assert_close(losses, case.loss()[0])
    assert_close(gradients, case.loss()[1], float(jnp.finfo(narrow).eps))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weights", [1.0, Case.weights], ids=["equal", "unequal"])
def test_a_non_finite_emission_spoils_its_own_sequence_and_the_chain(bad, weights):
    case = Case()
    losses, expected = case.loss(weights=weights)
    case.emissions[1, 2, 2] = bad
    losses[1] = expected[0][1] = np.nan
    expected[1:] = [each * np.nan for each in expected[1:]]
    assert_close(with_gradients(loss(case), case.scores, weights), (losses, expected))


def test_inference_may_run_under_grad():
    case = Case()
    function, expected = everything(case)

    def with_metrics(emissions):
        found = function(emissions, case.tags, case.mask, *case.scores[1:])
        return found[0].sum(), found

    found = jax.jit(jax.grad(with_metrics, has_aux=True))(case.emissions)
    assert_close(found, (case.loss()[1][0], expected))


def test_every_way_to_a_hessian_matches_finite_differences():
    """All the losses are equal here, so their weights are, but not the weights' derivatives."""
    emissions, tags = np.zeros((2, 3, 2)), np.array([[0, 0, 1], [1, 1, 1]])

    def total(transitions):
        return (crf.nll(emissions, tags, transitions) ** 2).sum()

    with jax.enable_x64(True):
        at, steps = jnp.zeros((2, 2)), 1e-6 * np.eye(4).reshape(4, 2, 2)
        gradient = jax.jit(jax.grad(total))
        expected = np.reshape(
            [(gradient(at + h) - gradient(at - h)) / 2e-6 for h in steps], [2] * 4
        )
        for outer, inner in itertools.product([jax.jacrev, jax.jacfwd], repeat=2):
            assert_close(jax.jit(outer(inner(total)))(at), expected, 1e-7)


@pytest.mark.parametrize("function", [crf.entropy, crf.marginals])
def test_a_derivative_beyond_those_is_an_error(function):
    with pytest.raises(NotImplementedError, match="none beyond those"):
        jax.hessian(lambda x: (function(x, jnp.eye(2)) ** 2).sum())(jnp.ones((3, 2)))


def test_each_key_under_vmap_gives_its_own_samples():
    keys, emissions = jax.random.split(jax.random.key(0), 3), jnp.zeros((2, 20, 3))

    def draw(key):
        return crf.sample(emissions, 4, jnp.eye(3), key=key)

    mapped = jax.vmap(draw)(keys)
    assert_close(mapped, np.stack([draw(key) for key in keys]))
    assert len(np.unique(mapped.reshape(-1, 20), axis=0)) == 3 * 2 * 4


def test_samples_and_a_mask_of_floats_are_constants_under_grad():
    case, key = Case(), jax.random.key(0)

    def draw(emissions, mask):
        return crf.sample(emissions, 1, *case.scores[1:], mask=mask, key=key)[:, 0]

    def total(emissions, mask):
        return crf.nll(emissions, draw(emissions, mask), *case.scores[1:], mask=mask).sum()

    given = case.emissions, case.mask.astype(float)
    expected = case.loss(np.asarray(draw(*given)).clip(0))[1][0]
    assert_close(jax.grad(total)(*given), expected)
    assert not jax.grad(total, 1)(*given).any()


def test_no_rule_relies_on_promoting_ranks():
    case = Case()
    with jax.numpy_rank_promotion("raise"):
        assert_close(
            with_gradients(loss(case), case.scores, case.weights), case.loss(weights=case.weights)
        )
        one = jax.grad(crf.nll, 2)(case.emissions[0], case.tags[0], *case.scores[1:])
    assert_close(one, case.loss(weights=np.eye(5)[0])[1][1])


def test_spans_says_that_it_cannot_be_jitted():
    with pytest.raises(RuntimeError, match="cannot run under jit"):
        jax.jit(lambda x: crf.spans(x, "OBI", jnp.eye(3)))(jnp.zeros((2, 3)))


def test_gradients_pass_through_scan_and_checkpoint():
    case = Case()

    def total(emissions, *chain):
        one = jax.checkpoint(lambda row: crf.nll(*row, *chain))
        return jax.lax.map(one, (emissions, case.ignoring_tags)).sum()

    assert_close(jax.grad(total, range(4))(*case.scores), case.loss()[1])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"emissions": np.zeros((5, 4, 2))}, ValueError, r"emissions must have shape \(..., T, 3"),
        ({"transitions": np.zeros((3, 2))}, ValueError, "transitions must be a square matrix"),
        ({"end": np.zeros(2)}, ValueError, r"end must have shape \(3,\)"),
        ({"tags": Case.tags.T}, ValueError, r"tags must have shape \(5, 4\)"),
        ({"tags": Case.tags / 1}, TypeError, "tags must hold integers"),
        ({"mask": Case.mask.T}, ValueError, r"mask must have shape \(5, 4\)"),
        ({"mask": Case.mask, "lengths": [1] * 5}, ValueError, "either lengths or mask"),
        ({"lengths": [5] * 5}, Exception, "lengths must hold values from 0 to 4"),
        ({"tags": Case.tags + 1}, Exception, "got 3 at sequence 0, position 1"),
        ({"constraints": BIO}, Exception, "forbidden.* at sequence 1, position 2"),
    ],
)
def test_bad_input_is_explained(change, error, message):
    inputs = {"emissions": Case().emissions, "tags": Case.tags, "transitions": np.zeros((3, 3))}
    with pytest.raises(error, match=message):
        crf.nll(**inputs | change).block_until_ready()


def test_the_accelerators_callback_gives_the_same_results(monkeypatch, request):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    jax.clear_caches()
    request.addfinalizer(jax.clear_caches)
    case = Case(BIO)
    function, expected = everything(case)
    mapped = jax.vmap(lambda *inputs: function(*inputs, *case.scores[1:]))
    assert "xla_buffer" not in jax.jit(loss(case)).lower(*case.scores).as_text()
    assert_close(mapped(case.emissions, case.tags, case.mask), expected)
    found = with_gradients(loss(case), case.scores, case.weights)
    assert_close(found, case.loss(weights=case.weights))


@pytest.mark.slow
def test_a_batch_may_be_sharded_over_devices():
    code = """
        import jax, numpy as np
        from jax.sharding import AxisType, PartitionSpec as P
        import fastcrf.jax as crf
        from tests.framework_case import Case

        case = Case()
        specs = (P("batch"), P("batch"), P(), P(), P())
        by_hand = jax.shard_map(crf.nll, in_specs=specs, out_specs=P("batch"))
        mapped = jax.vmap(crf.nll, (0, 0, None, None, None))
        ways = [(AxisType.Auto, crf.nll), (AxisType.Explicit, crf.nll), (AxisType.Auto, by_hand)]
        ways += [(AxisType.Auto, mapped), (AxisType.Explicit, mapped)]
        for kind, nll in ways:
            with jax.set_mesh(jax.make_mesh((5,), ("batch",), (kind,))):
                inputs = jax.device_put((case.emissions, case.ignoring_tags), P("batch"))
                total = lambda *args: (nll(*args) * case.weights).sum()
                found = jax.jit(jax.grad(total, (0, 2, 3, 4)))(*inputs, *case.scores[1:])
            for pair in zip(found, case.loss(weights=case.weights)[1], strict=True):
                np.testing.assert_allclose(*pair, atol=1e-5)
            print(len(inputs[0].devices()))

        with jax.set_mesh(jax.make_mesh((5,), ("batch",), (AxisType.Explicit,))):
            emissions, chain = jax.device_put(case.emissions, P("batch")), case.scores[1:]
            log_z = jax.vmap(lambda *x: crf.log_partition(*x, *chain[1:], mask=case.mask))
            stacks = [np.stack([each] * 5) for each in case.scores[:2]]
            for specs in [(P(None, "batch"), P()), (P("batch"), P("batch"))]:
                found = jax.jit(log_z)(*jax.device_put(stacks, list(specs)))
                np.testing.assert_allclose(np.asarray(found)[2], case.log_partition()[0], atol=1e-5)
            found = jax.jit(jax.grad(lambda x: crf.nbest(x, 2, *chain).scores.sum()))(emissions)
            assert (np.asarray(found).sum(axis=2) == 2).all()
    """
    assert output(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="5").split() == ["5"] * 5


def test_integer_emissions_are_a_warning_and_soft_labels_an_error():
    emissions, transitions = jnp.zeros((2, 3)), jnp.zeros((3, 3))
    with pytest.warns(UserWarning, match="emissions are integers"):
        assert jnp.isclose(crf.log_partition(emissions.astype(int), transitions), np.log(9))
    with pytest.raises(TypeError, match="soft labels are not supported"):
        crf.nll(emissions, jax.nn.softmax(emissions), transitions)
