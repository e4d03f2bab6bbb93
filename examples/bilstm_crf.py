"""Train a BiLSTM-CRF tagger with PyTorch, in padded batches.

It uses only what fastcrf.torch.CRF shares with pytorch-crf, so either can be its last layer.
"""

import numpy as np
import torch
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
from torch import Tensor, nn

from fastcrf.torch import CRF

BATCH_SIZE, LEARNING_RATE = 32, 0.005


class Tagger(nn.Module):
    def __init__(self, num_tokens: int, num_tags: int, layer: type = CRF) -> None:
        super().__init__()
        self.embedding = nn.Embedding(UNKNOWN + 1 + num_tokens, 100, padding_idx=PADDING)
        self.lstm = nn.LSTM(100, 128, batch_first=True, bidirectional=True)
        self.to_tags = nn.Linear(2 * 128, num_tags)
        self.crf = layer(num_tags, batch_first=True)

    def emissions(self, tokens: Tensor) -> Tensor:
        # Packing keeps the padding out of the backward direction's state.
        lengths = (tokens != PADDING).sum(dim=1).cpu()
        packed = nn.utils.rnn.pack_padded_sequence(
            self.embedding(tokens), lengths, batch_first=True, enforce_sorted=False
        )
        states, _ = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        return self.to_tags(states)

    def loss(self, tokens: Tensor, tags: Tensor) -> Tensor:
        tags = tags.clamp(min=0)  # only for pytorch-crf, which looks up the padding's tags too
        return -self.crf(self.emissions(tokens), tags, tokens != PADDING, reduction="mean")

    @torch.no_grad()
    def decode(self, tokens: Tensor) -> list[list[int]]:
        return self.crf.decode(self.emissions(tokens), tokens != PADDING)


def train_step(
    model: Tagger, optimizer: torch.optim.Optimizer, tokens: np.ndarray, tags: np.ndarray
) -> float:
    optimizer.zero_grad()
    loss = model.loss(torch.from_numpy(tokens), torch.from_numpy(tags))
    loss.backward()
    optimizer.step()
    return loss.item()


def main() -> None:
    options = command_line(__doc__)
    train, test = load(options.train, options.test)
    token_ids, tag_ids = number_tokens(train), number_labels(train + test)

    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    model = Tagger(len(token_ids), len(tag_ids))
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    for epoch in range(1, options.epochs + 1):
        losses = [
            train_step(model, optimizer, *pad(batch, token_ids, tag_ids))
            for batch in batches(train, BATCH_SIZE, rng)
        ]
        print(f"epoch {epoch}: loss {np.mean(losses):.3f} a sentence")

    right = []
    for batch in batches(test, BATCH_SIZE):
        tokens, tags = pad(batch, token_ids, tag_ids)
        right.extend(np.concatenate(model.decode(torch.from_numpy(tokens))) == tags[tags >= 0])
    print(f"held-out accuracy: {np.mean(right):.2%} of {len(right):,} tokens")


if __name__ == "__main__":
    main()
