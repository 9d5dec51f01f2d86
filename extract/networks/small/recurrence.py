"""A GRU over whole sequences, for training small networks on a CPU.

torch has no fused GRU kernel there, so `nn.GRU` spends most of a small batch on recording a dozen
operations per step. This computes the same function as one operation. `docs/results.md` says how
much faster that is.
"""

from __future__ import annotations

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn


def run_gru(gru: nn.GRU, inputs: Tensor, start: Tensor | None = None) -> Tensor:
    """One layer's states [steps, N, width], for inputs [steps, N, size] and a start [N, width].

    With two directions, each has half of that width. Outside training, this is torch's own.
    """
    directions = 1 + gru.bidirectional
    if start is None:
        start = inputs.new_zeros(inputs.shape[1], directions * gru.hidden_size)
    starts = start.chunk(directions, dim=1)
    apply: Any = _Recurrence.apply
    if not (gru.training and torch.is_grad_enabled()):
        return cast(Tensor, gru(inputs, torch.stack(starts))[0])
    states: Tensor = apply(inputs, starts[0], *gru.all_weights[0])
    if not gru.bidirectional:
        return states
    return torch.cat([states, apply(inputs.flip(0), starts[1], *gru.all_weights[1]).flip(0)], dim=2)


class _Recurrence(torch.autograd.Function):
    """Arrays with a gate axis are [steps, gate, N, width]; the gates are reset, update and new."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        inputs, start, w_input, w_state, b_input, b_state = (t.detach().numpy() for t in tensors)
        steps, (rows, width) = len(inputs), start.shape
        given = inputs.reshape(steps * rows, -1) @ w_input.T + b_input
        gates = given.reshape(steps, rows, 3, width).transpose(0, 2, 1, 3).copy()
        by_gate = w_state.reshape(3, width, width).transpose(0, 2, 1).copy()
        bias = b_state.reshape(3, 1, width).repeat(rows, axis=1)
        held = np.empty_like(gates)
        states = np.empty((steps + 1, rows, width), start.dtype)
        states[0] = start
        for gate, own, before, after in zip(gates, held, states, states[1:], strict=False):
            np.matmul(before, by_gate, out=own)
            own += bias
            both, new = gate[:2], gate[2]
            both += own[:2]
            both *= 0.5  # A sigmoid, through NumPy's much faster tanh.
            np.tanh(both, out=both)
            both += 1
            both *= 0.5
            new += both[0] * own[2]
            np.tanh(new, out=new)
            np.subtract(before, new, out=after)
            after *= both[1]
            after += new
        context.kept = inputs, w_input, w_state, gates, held[:, 2], states[:-1]
        return torch.from_numpy(states[1:])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        inputs, w_input, w_state, gates, held, before = context.kept
        from_above = gradients[0].contiguous().numpy()
        reset, update, new = gates[:, 0], gates[:, 1], gates[:, 2]
        steps, rows, width = before.shape
        # How each step's state changes with the sums that go into its gates.
        by_new = (1 - update) * (1 - new * new)
        by_gate = np.empty((steps, rows, 3, width), before.dtype)
        by_gate[:, :, 2] = by_new * reset
        by_gate[:, :, 1] = (before - new) * update * (1 - update)
        by_gate[:, :, 0] = by_gate[:, :, 2] * held * (1 - reset)
        carried = np.zeros_like(before[0])
        for step in reversed(range(steps)):
            carried += from_above[step]
            by_new[step] *= carried
            by_gate[step] *= carried[:, None]
            carried *= update[step]
            carried += by_gate[step].reshape(rows, -1) @ w_state
        flat = by_gate.reshape(steps * rows, -1)
        of_w_state, of_b_state = flat.T @ before.reshape(steps * rows, -1), flat.sum(axis=0)
        by_gate[:, :, 2] = by_new
        of_w_input, of_b_input = flat.T @ inputs.reshape(steps * rows, -1), flat.sum(axis=0)
        of_inputs = (flat @ w_input).reshape(inputs.shape)
        found = of_inputs, carried, of_w_input, of_w_state, of_b_input, of_b_state
        return tuple(map(torch.from_numpy, found))
