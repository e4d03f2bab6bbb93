"""Derivatives, compilers and distributed training."""

import contextlib
import io
import itertools
import sys

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import (
    CheckpointPolicy,
    checkpoint,
    create_selective_checkpoint_contexts,
)

from fastcrf.torch import functional
from tests.framework_case import BIO, Case
from tests.processes import output
from tests.torch.modules import Head, assert_close, assert_head_is_right, build, gradients

# PyTorch's compilers set off some of its own deprecation warnings.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore::FutureWarning:(torch|copyreg)"
)


def small_problem(length=3):
    """Two sequences, one with a hole, and a function of their five kinds of scores."""
    generator = torch.Generator().manual_seed(0)
    shapes = [(2, length, 3), (3, 3), (3,), (3,), (2, length, 3, 3)]
    scores = [torch.randn(each, generator=generator, dtype=torch.float64) for each in shapes]
    mask = torch.tensor([[1, 1, 1], [1, 0, 1]])[:, :length]

    def function_for(name, *arguments):
        def function(emissions, transitions, start, end, edges=None):
            options = {"mask": mask, "constraints": BIO, "edges": edges}
            found = getattr(functional, name)(
                emissions, *arguments, transitions, start, end, **options
            )
            return found.scores if name in ("viterbi", "nbest") else found

        return function

    return [each.requires_grad_() for each in scores], function_for


TAGS = torch.tensor([[1, 2, 0], [0, 2, 1]])
CANDIDATES = torch.eye(3, dtype=torch.bool)[TAGS] | torch.tensor([False, True, False])
TWICE = {
    "nll": ("nll", TAGS),
    "partial nll": ("nll", CANDIDATES),
    "partial score": ("score", CANDIDATES),
    "score": ("score", TAGS),
    "log_partition": ("log_partition",),
    "viterbi": ("viterbi",),
    "nbest": ("nbest", 2),
}
ONCE = {name: (name,) for name in ["marginals", "pair_marginals", "entropy"]}


@pytest.mark.parametrize("has_edges", [False, True])
@pytest.mark.parametrize("name", [*TWICE, *ONCE])
def test_gradcheck_and_gradgradcheck(name, has_edges):
    scores, function_for = small_problem()
    inputs = function_for(*(TWICE | ONCE)[name]), scores[: 4 + has_edges]
    every_way = {"check_batched_grad": True, "fast_mode": has_edges}
    assert gradcheck(*inputs, check_forward_ad=True, check_batched_forward_grad=True, **every_way)
    if name in TWICE:
        assert gradgradcheck(*inputs, check_fwd_over_rev=True, **every_way)


def test_gradcheck_with_far_more_tags_than_tokens():
    scores, function_for = small_problem(length=1)
    assert gradcheck(function_for("nll", TAGS[:, :1]), scores)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_gradcheck_of_the_module(reduction):
    crf, emissions, tags, mask = build(Case(BIO))
    named = dict(crf.named_parameters())

    def likelihood(emissions, *scores):
        parameters = dict(zip(named, scores, strict=True))
        return torch.func.functional_call(crf, parameters, (emissions, tags, mask, reduction))

    assert gradcheck(likelihood, (emissions, *named.values()))
    assert gradgradcheck(likelihood, (emissions, *named.values()), fast_mode=True)


@pytest.mark.parametrize("name", ONCE)
@pytest.mark.parametrize("leaf", range(5))
def test_a_derivative_beyond_those_is_an_error(name, leaf):
    scores, function_for = small_problem()
    loss = function_for(name)(*scores).square().sum()
    first = torch.autograd.grad(loss, scores, create_graph=True)
    with pytest.raises(NotImplementedError, match="none beyond those"):
        torch.autograd.grad(loss + first[leaf].square().sum(), scores[leaf - 1])


def test_a_third_derivative_of_the_loss_is_an_error():
    (emissions, *others), function_for = small_problem()
    value = function_for("nll", TAGS)(emissions, *others)
    for _ in range(2):
        (value,) = torch.autograd.grad(value.square().sum(), emissions, create_graph=True)
    with pytest.raises(NotImplementedError, match="none beyond those"):
        value.square().sum().backward()


def test_every_way_to_a_hessian_gives_the_same():
    (emissions, transitions, *others), function_for = small_problem()

    def loss(transitions):
        return function_for("nll", TAGS)(emissions, transitions, *others).square().sum()

    expected = torch.autograd.functional.hessian(loss, transitions).numpy()
    found = [torch.autograd.functional.hessian(loss, transitions, vectorize=True)]
    for outer, inner in itertools.product([torch.func.jacrev, torch.func.jacfwd], repeat=2):
        found.append(outer(inner(loss))(transitions))
    assert_close(found, [expected] * 5)
    product = torch.autograd.functional.hvp(loss, transitions, torch.eye(3).double())[1]
    assert_close(product, expected.trace(axis1=2, axis2=3))


@pytest.mark.parametrize("has_edges", [False, True])
@pytest.mark.parametrize(
    "name", ["objective", "gradients", "viterbi", "nbest", "marginals", "sample"]
)
def test_opcheck(name, has_edges):
    (emissions, *chain, edges), _ = small_problem()
    table = torch.vstack(chain).detach().requires_grad_()
    own = {"objective": [TAGS], "gradients": [TAGS], "nbest": [2], "sample": [2, torch.tensor(0)]}
    arguments = emissions, table, None, None, *own.get(name, []), *[edges][:has_edges]
    operator = getattr(torch.ops.fastcrf, name).default
    if name in ("viterbi", "nbest"):
        # One of the checks adds the results up in the first one's type, and then differentiates.
        cheap = "test_schema", "test_autograd_registration", "test_faketensor"
        torch.library.opcheck(operator, arguments, test_utils=cheap)
        arguments = tuple(x.detach() if torch.is_tensor(x) else x for x in arguments)
    assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_the_operators_of_released_exports_keep_their_meaning():
    case = Case(BIO)
    crf, emissions, tags, mask = build(case)
    table = torch.vstack([crf.transitions, crf.start_transitions, crf.end_transitions])
    common, operators = (emissions, table, crf._allowed, mask), torch.ops.fastcrf
    losses, expected = case.loss()
    total, by_token, by_table = operators.total_objective(*common, tags, None)
    assert_close([total, by_token, by_table[:3]], [losses.sum(), *expected[:2]])
    assert_close(gradients(total, crf, emissions), expected)
    assert_close(operators.objective(*common, tags), losses)
    assert_close(operators.objective(*common, None), case.log_partition()[0])
    assert_close(operators.marginals(*common), case.marginals())
    assert_close(operators.viterbi(*common), case.best())
    assert_close(operators.nbest(*common, 2)[1][:, 1], case.best(1)[1])


def test_a_retained_graph_keeps_its_gradients_while_the_parameters_move():
    case = Case()
    crf, emissions, tags, mask = build(case)
    loss = crf.nll(emissions, tags, mask)
    for _ in range(3):
        loss.backward(retain_graph=True)
        torch.optim.SGD(crf.parameters(), 0.1).step()
    assert_close([emissions.grad, crf.transitions.grad], [3 * each for each in case.loss()[1][:2]])
    loss.backward()
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        loss.backward()


@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_inputs_may_come_from_inference_mode(reduction):
    case = Case()
    crf, *inputs = build(case)
    with torch.inference_mode():
        emissions, tags, mask = (each.clone() for each in inputs)
    assert_close(crf.viterbi(emissions, mask), case.best())
    crf.nll(emissions, tags, mask, reduction).sum().backward()
    assert_close(crf.transitions.grad, case.loss()[1][1])


@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_other_ways_to_differentiate(reduction):
    case = Case()
    crf, emissions, tags, mask = build(case)
    expected = case.loss()[1]

    def loss(emissions):
        return crf.nll(emissions, tags, mask, reduction).sum()

    assert_close(torch.func.grad(loss)(emissions), expected[0])
    recomputed = checkpoint(loss, emissions, use_reentrant=False)
    assert_close(gradients(recomputed, crf, emissions), expected)
    value = loss(emissions)
    for factor in [3, 1]:
        found = gradients(factor * value, crf, emissions, retain_graph=True)
        assert_close(found, [factor * each for each in expected])


@pytest.mark.parametrize("way", ["saving everything", "under a function mode"])
def test_checkpoints_that_run_the_call_differently_the_second_time(way):
    crf, emissions, tags, mask = build(Case(), torch.float32)
    options, context = {}, torch.overrides.BaseTorchFunctionMode()
    if way == "saving everything":
        contexts = create_selective_checkpoint_contexts(lambda *_, **__: CheckpointPolicy.MUST_SAVE)
        options, context = {"context_fn": lambda: contexts}, contextlib.nullcontext()
    with context:
        loss = checkpoint(
            lambda x: crf(x, tags, mask).exp().log() / 4, emissions, use_reentrant=False, **options
        )
    assert_close(gradients(loss, crf, emissions), Case().loss(weights=-1 / 4)[1], 1e-5)


def test_compiled_tags_may_be_written_to_before_the_backward_pass():
    crf, emissions, tags, mask = build(Case())
    both = torch.compile(
        lambda x: (crf.nll(x, tags, mask), crf.viterbi(x, mask)), backend="aot_eager"
    )
    loss, paths = both(emissions)
    paths.tags.clamp_(min=0)
    assert_close(gradients(loss, crf, emissions), Case().loss()[1])


@pytest.mark.parametrize("name", ONCE)
def test_a_tangent_by_two_backward_passes_is_only_a_first_derivative(name):
    scores, function_for = small_problem()
    given = function_for(name), tuple(scores), tuple(each.detach().cos() for each in scores)
    assert_close(
        torch.autograd.functional.jvp(*given)[1], torch.func.jvp(*given)[1].numpy(force=True)
    )


@pytest.mark.slow
def test_inductor_compiles_the_whole_graph():
    case = Case(BIO)
    crf, *inputs = build(case, torch.float32)
    assert_head_is_right(torch.compile(Head(crf), fullgraph=True), case, crf, *inputs)


@pytest.mark.slow
def test_the_functions_compile_and_export_with_edges_and_their_derivatives():
    scores, function_for = small_problem()

    class Everything(torch.nn.Module):
        def forward(self, *scores):
            return sum(
                function_for(*call)(*scores).square().sum() for call in (TWICE | ONCE).values()
            )

    def with_gradients(function):
        return [loss := function(*scores), *torch.autograd.grad(loss, scores)]

    expected = [each.numpy(force=True) for each in with_gradients(Everything())]
    compiled = torch.compile(Everything(), backend="aot_eager", fullgraph=True)
    programs = [torch.export.export(Everything(), tuple(scores), strict=x) for x in (False, True)]
    for function in compiled, *(program.module() for program in programs):
        assert_close(with_gradients(function), expected)


def test_one_compiled_graph_serves_every_shape():
    case = Case(BIO)
    crf, *inputs = build(case, batch_first=False)
    loss = torch.compile(crf.nll, backend="aot_eager", fullgraph=True, dynamic=True)
    for copies, stance in [(2, "default"), (3, "fail_on_recompile")]:
        emissions, tags, mask = (each.detach().repeat_interleave(copies, 1) for each in inputs)
        with torch.compiler.set_stance(stance):
            found = loss(emissions.requires_grad_(), tags, mask, "mean")
        assert_close(found, case.loss()[0].mean())


def test_compiled_code_may_decode_and_sample():
    case = Case(BIO)
    crf, emissions, _, mask = build(case)
    decode = torch.compile(crf.decode, backend="aot_eager")
    assert decode(emissions, mask) == [row[row >= 0].tolist() for row in case.best()[0]]
    spans = torch.compile(crf.spans, backend="aot_eager")
    assert spans(emissions, "OBI", mask) == case.chain.spans(case.emissions, "OBI", mask=case.mask)
    sample = torch.compile(crf.sample, backend="aot_eager", fullgraph=True)
    assert not torch.equal(sample(emissions, 50, mask), sample(emissions, 50, mask))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_runs_on_other_shapes_after_saving(strict):
    case = Case(BIO)
    crf, *inputs = build(case)
    example = tuple(each.detach()[:2, :2].clone() for each in inputs)
    free = {0: torch.export.Dim("B", min=2), 1: torch.export.Dim("T", min=2)}
    program = torch.export.export(Head(crf), example, dynamic_shapes=[free] * 3, strict=strict)
    torch.export.save(program, file := io.BytesIO())
    file.seek(0)
    loaded = torch.export.load(file).module()
    assert_head_is_right(loaded, case, loaded.crf, *inputs)


@pytest.mark.skipif(
    not (torch.distributed.is_available() and torch.distributed.is_gloo_available()),
    reason="needs gloo",
)
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and the interface lo")
@pytest.mark.slow
def test_two_processes_average_their_gradients(tmp_path):
    code = f"""
        import multiprocessing, torch
        from tests.framework_case import BIO, Case
        from tests.torch.modules import build

        def work(rank):
            torch.distributed.init_process_group(
                "gloo", "file://{tmp_path}/store", rank=rank, world_size=2
            )
            crf, *inputs = build(Case(BIO))
            model = torch.nn.parallel.DistributedDataParallel(crf)
            for reduction in ["sum", "none"]:
                (-model(*(each[rank::2] for each in inputs), reduction).sum()).backward()
            torch.save(crf.transitions.grad, f"{tmp_path}/{{rank}}.pt")
            torch.distributed.destroy_process_group()

        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=work, args=[rank], daemon=True) for rank in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(120)
            assert worker.exitcode == 0
    """
    output(code, GLOO_SOCKET_IFNAME="lo")
    for rank in range(2):  # two steps, each of half the sum
        assert_close(torch.load(tmp_path / f"{rank}.pt"), Case(BIO).loss()[1][1])


@pytest.mark.parametrize("quantity", ["log_partition", "entropy"])
def test_the_gradient_of_pairs_without_edges_is_that_of_edges_of_zero(quantity):
    emissions, table = torch.randn(2, 4, 3, dtype=torch.float64), torch.randn(5, 3).double()
    without, with_zeros = (
        torch.ops.fastcrf.gradients(
            emissions, table, None, None, None, edges, quantity, None, False, True
        )[3]
        for edges in (None, emissions.new_zeros(2, 4, 3, 3))
    )
    assert_close(without, with_zeros)
