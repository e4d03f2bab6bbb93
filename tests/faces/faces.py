"""The layer in NumPy, PyTorch and JAX behind one interface, and its answers by enumeration.

A face turns a method into a function of (emissions, transitions, start, end, edges, mask).
"""

from contextlib import nullcontext

import jax
import numpy as np
import torch

import fastcrf
import fastcrf.jax
from fastcrf.torch import CRF, functional
from tests.framework_case import BIO, Case
from tests.oracle import Enumeration, through

EDGES = np.random.default_rng(1).integers(-64, 64, (5, 4, 3, 3)) / 32
EDGES[0, 2, 1, 1] = -np.inf


class NumPy:
    array = staticmethod(np.asarray)
    precision = staticmethod(lambda dtype: nullcontext())

    def method(self, name, *arguments):
        def function(emissions, transitions, start, end, edges, mask):
            chain = fastcrf.LinearChain(transitions, start, end, constraints=BIO)
            seed = {"rng": 0} if name == "sample" else {}
            return getattr(chain, name)(emissions, *arguments, mask=mask, edges=edges, **seed)

        return function


class Jax:
    array = staticmethod(jax.numpy.asarray)
    precision = staticmethod(lambda dtype: jax.enable_x64(dtype == np.float64))
    jvp, vjp, vmap = map(staticmethod, [jax.jvp, jax.vjp, jax.vmap])

    def method(self, name, *arguments):
        def function(emissions, transitions, start, end, edges, mask):
            options = {"mask": mask, "edges": edges, "constraints": BIO}
            options |= {"key": jax.random.key(0)} if name == "sample" else {}
            chain = transitions, start, end
            return getattr(fastcrf.jax, name)(emissions, *arguments, *chain, **options)

        return function

    def run(self, function, *arguments):
        return jax.jit(function)(*arguments)


class TorchFunctions:
    array = staticmethod(torch.tensor)
    precision = NumPy.__dict__["precision"]
    jvp, vjp, vmap = map(staticmethod, [torch.func.jvp, torch.func.vjp, torch.vmap])

    def method(self, name, *arguments):
        def function(emissions, transitions, start, end, edges, mask):
            options = {"mask": mask, "edges": edges, "constraints": BIO} | self.seed(name)
            chain = transitions, start, end
            return getattr(functional, name)(emissions, *arguments, *chain, **options)

        return function

    def seed(self, name):
        return {"generator": torch.Generator().manual_seed(0)} if name == "sample" else {}

    def run(self, function, *arguments):
        return function(*arguments)


class TorchModule(TorchFunctions):
    """Time-major, as it is by default, and with ordinary autograd for the backward pass."""

    def method(self, name, *arguments):
        def swap(each, axis=1):
            is_tensor = isinstance(each, torch.Tensor)
            return each.transpose(0, axis).contiguous() if is_tensor else each

        crf = CRF(3, constraints=BIO)
        del crf.transitions, crf.start_transitions, crf.end_transitions

        def function(emissions, transitions, start, end, edges, mask):
            crf.transitions, crf.start_transitions, crf.end_transitions = transitions, start, end
            options = {"mask": swap(mask), "edges": swap(edges)} | self.seed(name)
            options |= {"reduction": "none"} if name == "nll" else {}
            found = getattr(crf, name)(*map(swap, [emissions, *arguments]), **options)
            if name in ("viterbi", "nbest"):
                return found._replace(tags=swap(found.tags, found.tags.dim() - 1))
            return swap(found, 2) if name == "sample" else swap(found) if "marg" in name else found

        return function

    def vjp(self, function, *scores):
        scores = [each.clone().requires_grad_() for each in scores]
        result = function(*scores)
        return result, lambda cotangent: torch.autograd.grad(result, scores, cotangent)


FRAMEWORKS = {"torch module": TorchModule(), "torch functions": TorchFunctions(), "jax": Jax()}
FACES = {"numpy": NumPy()} | FRAMEWORKS


def enumerated(name, arguments, emissions, transitions, start, end, edges=None):
    """What a method gives for the sequences of a `Case`; of the best paths, their scores."""
    chain, case = fastcrf.LinearChain(transitions, start, end, constraints=BIO), Case

    def answer(b, kept):
        own_edges = None if edges is None else edges[b, kept]
        truth = Enumeration(chain, emissions[b, kept], own_edges)
        if name in ("score", "nll"):
            given = through(arguments[0][b, kept], emissions[b, kept])
            score = Enumeration(chain, given, own_edges).log_partition
            return score if name == "score" else truth.log_partition - score
        if name in ("marginals", "pair_marginals"):
            counts = truth.expected_counts()[name == "pair_marginals"]
            padded = np.zeros((len(kept), *counts.shape[1:]))
            padded[kept] = counts
            return padded
        if name == "nbest":
            return ([score for score, _ in truth.ranked()] + [-np.inf] * 9)[: arguments[0]]
        return {
            "log_partition": truth.log_partition,
            "entropy": truth.entropy(),
            "viterbi": truth.best()[0],
        }[name]

    return np.array([answer(b, kept) for b, kept in enumerate(case.mask)])
