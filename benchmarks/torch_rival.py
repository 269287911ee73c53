"""Our models in PyTorch: nn.RNN, nn.GRU and nn.LSTM, with the fused Adam."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional as fn

Weights = dict[str, np.ndarray]


class Rbm(nn.Module):
    def __init__(self, w: Weights) -> None:
        super().__init__()
        for name, array in self.translate(w).items():
            self.register_parameter(name, nn.Parameter(torch.tensor(array)))

    def translate(self, w: Weights) -> Weights:
        return {name: w[name][0] for name in ("W", "U", "b_h", "b_v")}

    def forward(self, inputs: torch.Tensor, a: Any) -> tuple[torch.Tensor, Any]:
        a, chain = 0 if a is None else a, []
        for u in fn.embedding(inputs, self.U):
            a = torch.addmm(self.b_h, torch.sigmoid(a + u), self.W)
            chain.append(a)
        return self.b_v + fn.softplus(torch.stack(chain)[..., None, :] + self.U).sum(-1), a.detach()


class Recurrent(nn.Module):
    """The first layer takes one-hot rows, or for a large alphabet, rows of a table as they are."""

    def __init__(self, cell: str, w: Weights) -> None:
        super().__init__()
        (layers, width, gates), symbols = w["W"].shape, len(w["table"])
        self.cell, self.one_hot = cell, symbols <= gates
        kind = {"tanh": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}[cell]
        self.rnn, self.out = kind(min(symbols, gates), width, layers), nn.Linear(width, symbols)
        self.table = nn.Parameter(torch.eye(symbols, min(symbols, gates)))
        nn.init.eye_(self.rnn.weight_ih_l0)
        ours = self.translate(w)
        for name, parameter in self.named_parameters():
            parameter.requires_grad = name in ours
            if name in ours or "bias" in name:
                parameter.data[:] = torch.tensor(ours.get(name, 0.0))

    def translate(self, w: Weights) -> Weights:
        def drive(matrix: np.ndarray) -> np.ndarray:  # our GRU's input term is ordered (n, r, k)
            return np.roll(matrix, -w["W"].shape[1], axis=1) if self.cell == "gru" else matrix

        named = {"out.weight": w["W_y"][0].T, "out.bias": w["b_y"][0]}
        named |= (
            {"rnn.weight_ih_l0": drive(w["table"]).T}
            if self.one_hot
            else {"table": drive(w["table"])}
        )
        for layer, matrix in enumerate(w["W"]):
            named |= {f"rnn.weight_hh_l{layer}": matrix.T, f"rnn.bias_hh_l{layer}": w["b"][layer]}
            if layer:
                named[f"rnn.weight_ih_l{layer}"] = drive(w["W_in"][layer - 1]).T
        return named

    def forward(self, inputs: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        outputs, state = self.rnn(fn.embedding(inputs, self.table), state)
        state = tuple(part.detach() for part in state) if self.cell == "lstm" else state.detach()
        return self.out(outputs), state


class TorchRival:
    def __init__(self, cell: str, weights: Weights) -> None:
        self.model = Rbm(weights) if cell == "rbm" else Recurrent(cell, weights)

    def loss(self, ids: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        scores, state = self.model(ids[:-1], state)
        return fn.cross_entropy(scores.flatten(0, 1), ids[1:].flatten()), state

    def check(self, ids: np.ndarray, loss: float, gradient: Weights) -> None:
        own, _ = self.loss(torch.tensor(ids), None)
        own.backward()
        np.testing.assert_allclose(own.item(), loss, rtol=1e-3)
        for name, expected in self.model.translate(gradient).items():
            got = self.model.get_parameter(name).grad
            np.testing.assert_allclose(
                got, expected, 0, 0.03 * abs(expected).max(initial=0), err_msg=name
            )

    def trainer(self, ids: np.ndarray, bfloat16: bool = False) -> Callable[[int], None]:
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        adam, window = torch.optim.Adam(trained, 0.003, fused=True), torch.tensor(ids)
        start = {name: value.clone() for name, value in self.model.state_dict().items()}

        def train(steps: int) -> None:
            self.model.load_state_dict(start)
            state = None
            for _ in range(steps):
                adam.zero_grad()
                with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                    loss, state = self.loss(window, state)
                loss.backward()
                adam.step()

        return train

    def sampler(self, streams: int, length: int) -> Callable[[int], None]:
        @torch.inference_mode()
        def run(times: int) -> None:
            ids, state = torch.zeros((1, streams), dtype=torch.long), None
            for _ in range(times * length):
                scores, state = self.model(ids, state)
                ids = torch.multinomial(scores[0].softmax(-1), 1).T

        return run

    def scorer(self, ids: np.ndarray) -> Callable[[int], None]:
        @torch.inference_mode()
        def run(pieces: int) -> None:
            state, piece = None, torch.tensor(ids)
            for _ in range(pieces):
                _, state = self.loss(piece, state)

        return run
