"""Derivatives, compilers and distributed training."""

import io
import sys

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from tests.framework_case import BIO, Case
from tests.processes import output
from tests.torch.modules import Head, assert_close, assert_head_is_right, build, gradients

# PyTorch's compilers set off some of its own deprecation warnings.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch", "ignore::FutureWarning:(torch|copyreg)"
)


@pytest.mark.parametrize("reduction", ["none", "token_mean"])
@pytest.mark.parametrize("labels", ["tags", "candidates"])
def test_gradcheck(reduction, labels):
    case = Case(BIO)
    crf, emissions, _, mask = build(case)
    tags, named = torch.tensor(getattr(case, labels)), dict(crf.named_parameters())

    def likelihood(emissions, *scores):
        parameters = dict(zip(named, scores, strict=True))
        return torch.func.functional_call(crf, parameters, (emissions, tags, mask, reduction))

    assert torch.autograd.gradcheck(likelihood, (emissions, *named.values()))


@pytest.mark.parametrize(
    "name", ["objective", "total_objective", "viterbi", "nbest", "marginals", "sample"]
)
def test_opcheck(name):
    case = Case(BIO)
    crf, emissions, tags, mask = build(case)
    emissions, table, allowed, mask = crf._inputs(emissions, mask)
    own = {
        "objective": [tags],
        "total_objective": [tags, None],
        "nbest": [2],
        "sample": [2, torch.tensor(0)],
    }
    arguments = emissions, table.detach().requires_grad_(), allowed, mask, *own.get(name, [])
    operator = getattr(torch.ops.fastcrf, name).default
    if name not in ("objective", "sample"):
        # One of the checks differentiates every result, which these operators refuse.
        cheap = "test_schema", "test_autograd_registration", "test_faketensor"
        torch.library.opcheck(operator, arguments, test_utils=cheap)
        arguments = emissions.detach(), table.detach(), *arguments[2:]
    assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


@pytest.mark.parametrize("reduction", ["none", "sum"])
@pytest.mark.parametrize("leaf", range(4))
def test_a_second_derivative_is_an_error(reduction, leaf):
    case = Case()
    crf, emissions, tags, mask = build(case)
    loss = crf.nll(emissions, tags, mask, reduction).sum()
    first = gradients(loss, crf, emissions, create_graph=True)
    assert_close(first, case.loss()[1])
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        (loss + first[leaf].square().sum()).backward()


@pytest.mark.parametrize(
    "result",
    [
        lambda crf, emissions: crf.marginals(emissions),
        lambda crf, emissions: crf.viterbi(emissions).scores,
        lambda crf, emissions: crf.nbest(emissions, 2).scores,
    ],
)
def test_a_loss_cannot_depend_on_inference_unawares(result):
    crf, emissions, tags, mask = build(Case())
    with pytest.raises(NotImplementedError, match="have no derivatives"):
        (crf.nll(emissions, tags, mask) + result(crf, emissions).sum()).backward()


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


def test_inductor_compiles_the_whole_graph():
    case = Case(BIO)
    crf, *inputs = build(case, torch.float32)
    assert_head_is_right(torch.compile(Head(crf), fullgraph=True), case, crf, *inputs)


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
