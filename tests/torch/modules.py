"""Puts a `Case` into PyTorch."""

import numpy as np
import torch

from fastcrf.torch import CRF


def build(case, dtype=torch.float64, device="cpu", batch_first=True):
    """The module, emissions that want gradients, tags and the mask."""
    crf = CRF(3, batch_first, constraints=case.constraints).to(device, dtype)
    names = ["transitions", "start_transitions", "end_transitions"]
    crf.load_state_dict(dict(zip(names, map(torch.tensor, case.scores[1:]), strict=True)))
    arrays = [case.emissions, case.tags, case.mask]
    emissions, tags, mask = (
        torch.tensor(each if batch_first else each.swapaxes(0, 1).copy(), device=device)
        for each in arrays
    )
    return crf, emissions.to(dtype).requires_grad_(), tags, mask


def gradients(value, crf, emissions, **options):
    leaves = [emissions, crf.transitions, crf.start_transitions, crf.end_transitions]
    return list(torch.autograd.grad(value, leaves, **options))


def assert_close(found, expected, tolerance=1e-10):
    if isinstance(found, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    else:
        assert found.shape == np.shape(expected)
        found = found.detach().cpu().double().numpy()
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


class Head(torch.nn.Module):
    """Every method that returns tensors, for the compilers to trace."""

    def __init__(self, crf):
        super().__init__()
        self.crf = crf

    def forward(self, emissions, tags, mask):
        return (
            self.crf.nll(emissions, tags, mask, "token_mean"),
            self.crf.nll(emissions, tags, mask, "none"),
            self.crf.log_partition(emissions, mask),
            self.crf.marginals(emissions, mask),
            *self.crf.viterbi(emissions, mask),
            self.crf.nbest(emissions, 2, mask).scores[:, 1],
        )


def assert_head_is_right(head, case, crf, emissions, tags, mask):
    results = head(emissions, tags, mask)
    assert {each.device.type for each in results} == {emissions.device.type}
    losses, of_losses = case.loss(weights=case.weights + 1 / 9)
    log_z, of_log_z = case.log_partition()
    expected = [losses.sum() / 9, losses, log_z, case.marginals(), *case.best(), case.best(1)[1]]
    assert_close(results, expected, 1e-5)

    total = results[0] + results[1] @ results[1].new_tensor(case.weights) + results[2].sum()
    assert_close(gradients(total, crf, emissions), list(map(np.add, of_losses, of_log_z)), 1e-5)
