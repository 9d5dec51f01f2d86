"""A GRU over whole sequences, for training small networks on a CPU.

torch has no fused GRU kernel there, so `nn.GRU` spends most of a small batch on recording a dozen
operations per step. This computes the same function as one operation. `docs/results.md` says how
much faster that is.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def run_gru(gru: nn.GRU, inputs: Tensor, start: Tensor | None, suffix: str = "") -> Tensor:
    """The states [steps, N, width] of one layer, for inputs [steps, N, size].

    The suffix "_reverse" takes the weights of the second direction.
    """
    w_input, b_input, w_state, b_state = (
        getattr(gru, f"{name}_l0{suffix}")
        for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
    )
    if start is None:
        start = inputs.new_zeros(inputs.shape[1], gru.hidden_size)
    apply: Any = _Recurrence.apply
    states: Tensor = apply(inputs, start, w_input, b_input, w_state, b_state)
    return states


class _Recurrence(torch.autograd.Function):
    """Arrays with a gate axis are [steps, gate, N, width]; the gates are reset, update and new."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        inputs, start, w_input, b_input, w_state, b_state = (t.detach().numpy() for t in tensors)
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
        of_state = flat.T @ before.reshape(steps * rows, -1), flat.sum(axis=0)
        by_gate[:, :, 2] = by_new
        of_input = flat.T @ inputs.reshape(steps * rows, -1), flat.sum(axis=0)
        found = ((flat @ w_input).reshape(inputs.shape), carried, *of_input, *of_state)
        return tuple(map(torch.from_numpy, found))
