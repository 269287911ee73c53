"""A small GPT in PyTorch: `-S model=transformer --plugin examples/torch_transformer.py`.

Each layer attends to the last `temporal_depth` characters, with a penalty on distance in place of
position embeddings (ALiBi). The state holds each layer's recent keys and values, so that reading
a text in pieces equals reading it whole. T is steps, B streams, H the width and M the memory.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as fn

from moby_rnn import MobyError
from moby_rnn.plugin import (
    Arrays,
    Automatic,
    Count,
    Gradient,
    Layout,
    Network,
    Offset,
    Shape,
    State,
    Weight,
    register,
)

torch.set_num_threads(1)  # the training loop gives each shard of a batch a thread of its own
Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Block(Gradient):
    layers: Count = 2
    heads: Count = 4


@dataclass(frozen=True)
class GptShape(Shape):
    layers: Count
    heads: Count
    temporal_depth: Count


class Gpt(Network):
    Shape = GptShape

    @staticmethod
    def layout(shape: GptShape) -> Layout:
        v, h, layers = shape.symbols, shape.width, shape.layers
        if h % shape.heads:
            raise MobyError(f"{shape.heads} heads cannot share {h} units: change context_size")
        return {
            "table": Weight((v, h), "table", symbol_axis=0),
            "fresh": Weight((1, h), "table"),  # the row of `start`
            "qkv": Weight((layers, h, 3 * h), "inner"),
            "merge": Weight((layers, h, h), "inner"),
            "up": Weight((layers, h, 4 * h), "inner"),
            "down": Weight((layers, h, 4 * h), "inner"),  # transposed, as Muon is quicker so
            "out": Weight((h, v), "output", symbol_axis=1),
            "bias": Weight((v,), "bias", symbol_axis=0),
        }

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        """Keys and values (B, L, M, 2H), and how many of them follow the last `start`."""
        size = streams, self.shape.layers, self.shape.temporal_depth, 2 * self.shape.width
        return np.zeros(size, np.float32), np.zeros(streams, np.int64)

    def forward(self, w: Tensors, inputs: np.ndarray, state: State) -> tuple[torch.Tensor, State]:
        """The scores (T, B, V) and the new state."""
        ids, (memory, known) = torch.tensor(inputs.T).long(), map(torch.tensor, state)
        depth, width, heads = self.shape.temporal_depth, self.shape.width, self.shape.heads
        now = torch.arange(len(inputs))
        began = torch.where(ids == self.start, now, -known[:, None]).cummax(1).values  # (B, T)
        distance = now[:, None] - torch.arange(-depth, len(inputs))  # (T, M + T)
        visible = (distance >= 0) & (distance <= (now - began).clamp(max=depth - 1)[..., None])
        slopes = 2 ** (-6 * torch.arange(heads) / heads)
        bias = torch.where(visible[:, None], -slopes[:, None, None] * distance, -torch.inf)

        x, kept = fn.embedding(ids, torch.cat([w["table"], w["fresh"]])), []
        for n in range(self.shape.layers):
            queries, pairs = (fn.layer_norm(x, [width]) @ w["qkv"][n]).split([width, 2 * width], 2)
            pairs = torch.cat([memory[:, n], pairs], 1)
            kept.append(pairs[:, -depth:].detach())
            parts = [
                p.unflatten(2, (heads, -1)).transpose(1, 2) for p in (queries, *pairs.chunk(2, 2))
            ]
            heard = fn.scaled_dot_product_attention(parts[0], parts[1], parts[2], bias)
            x = x + heard.transpose(1, 2).flatten(2) @ w["merge"][n]
            x = x + fn.gelu(fn.layer_norm(x, [width]) @ w["up"][n]) @ w["down"][n].T
        scores = fn.layer_norm(x, [width]) @ w["out"] + w["bias"]
        known = (len(inputs) - began[:, -1]).clamp(max=depth)
        return scores.transpose(0, 1), (torch.stack(kept, 1).numpy(), known.numpy())

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        w, pieces = {name: torch.from_numpy(array) for name, array in self.weights.items()}, []
        for first in range(0, len(inputs), 128):  # attention over a piece costs its square
            scores, state = self.forward(w, inputs[first : first + 128], state)
            pieces.append(scores.log_softmax(2))
        return torch.cat(pieces).numpy(), state

    def backpropagate(
        self, inputs: np.ndarray, targets: np.ndarray, state: State, gradient: Arrays, rng: object
    ) -> tuple[float, State]:
        w = {name: torch.from_numpy(array).requires_grad_() for name, array in self.weights.items()}
        scores, state = self.forward(w, inputs, state)
        loss = fn.cross_entropy(
            scores.flatten(0, 1), torch.tensor(targets).long().flatten(), reduction="sum"
        )
        for name, part in zip(w, torch.autograd.grad(loss, list(w.values())), strict=True):
            gradient[name] += part.numpy()
        return loss.item(), state


register("transformer", Gpt, block=Block, automatic=Automatic(muon_rate=0.02, pace=0.3, epochs=4))
