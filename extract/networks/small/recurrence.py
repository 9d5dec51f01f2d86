"""A GRU over whole sequences, for training small networks on a CPU.

torch has no fused GRU kernel there, so `nn.GRU` spends most of a small batch on recording a dozen
operations per step. This does the same as one operation, and `docs/results.md` gives the gain.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn


def run_gru(gru: nn.GRU, inputs: Tensor, start: Tensor | None = None) -> Tensor:
    """Run one layer from `start` [N, width] on inputs [steps, N, size], for [steps, N, width]."""
    directions = 2 if gru.bidirectional else 1  # Each has an equal part of the width.
    if start is None:
        start = inputs.new_zeros(inputs.shape[1], directions * gru.hidden_size)
    starts = start.chunk(directions, dim=1)
    apply: Any = _Recurrence.apply
    if not (gru.training and torch.is_grad_enabled()):  # Outside training, use torch's own.
        return cast(Tensor, gru(inputs, torch.stack(starts))[0])
    states: Tensor = apply(inputs, starts[0], *gru.all_weights[0])
    if not gru.bidirectional:
        return states
    return torch.cat([states, apply(inputs.flip(0), starts[1], *gru.all_weights[1]).flip(0)], dim=2)


class _Recurrence(torch.autograd.Function):
    """Runs one direction in NumPy. `gates` [steps, 3, N, width] has reset, update and new."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        inputs, start, w_input, w_state, b_input, b_state = (t.detach().numpy() for t in tensors)
        steps = len(inputs)
        rows, width = start.shape
        from_input = inputs.reshape(steps * rows, -1) @ w_input.T + b_input
        gates = from_input.reshape(steps, rows, 3, width).transpose(0, 2, 1, 3).copy()
        w_by_gate = w_state.reshape(3, width, width).transpose(0, 2, 1).copy()
        bias = b_state.reshape(3, 1, width).repeat(rows, axis=1)
        from_state = np.empty_like(gates)
        states = np.empty((steps + 1, rows, width), start.dtype)
        states[0] = start
        for gate, fed, before, after in zip(gates, from_state, states, states[1:], strict=False):
            np.matmul(before, w_by_gate, out=fed)
            fed += bias
            sigmoids = gate[:2]
            new = gate[2]
            sigmoids += fed[:2]
            sigmoids *= 0.5  # sigmoid(x) = (1 + tanh(x / 2)) / 2, and NumPy's tanh is much faster.
            np.tanh(sigmoids, out=sigmoids)
            sigmoids += 1
            sigmoids *= 0.5
            new += sigmoids[0] * fed[2]
            np.tanh(new, out=new)
            np.subtract(before, new, out=after)  # In place: after = new + update × (before − new).
            after *= sigmoids[1]
            after += new
        context.kept = inputs, w_input, w_state, gates, from_state[:, 2], states[:-1]
        return torch.from_numpy(states[1:])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        inputs, w_input, w_state, gates, new_from_state, before = context.kept
        grad_outputs = gradients[0].contiguous().numpy()
        reset = gates[:, 0]
        update = gates[:, 1]
        new = gates[:, 2]
        steps, rows, width = before.shape
        # Each state's derivatives by its gates' pre-activations. The loop makes them the loss's.
        grad_new = (1 - update) * (1 - new * new)
        grad_gates = np.empty((steps, rows, 3, width), before.dtype)
        grad_gates[:, :, 2] = grad_new * reset
        grad_gates[:, :, 1] = (before - new) * update * (1 - update)
        grad_gates[:, :, 0] = grad_gates[:, :, 2] * new_from_state * (1 - reset)
        grad_state = np.zeros_like(before[0])  # It is carried back in time, to the start state.
        for step in reversed(range(steps)):
            grad_state += grad_outputs[step]
            grad_new[step] *= grad_state
            grad_gates[step] *= grad_state[:, None]
            grad_state *= update[step]
            grad_state += grad_gates[step].reshape(rows, -1) @ w_state
        flat = grad_gates.reshape(steps * rows, -1)
        grad_w_state = flat.T @ before.reshape(steps * rows, -1)
        grad_b_state = flat.sum(axis=0)
        grad_gates[:, :, 2] = grad_new  # This changes `flat`: the input bypasses the reset gate.
        grad_w_input = flat.T @ inputs.reshape(steps * rows, -1)
        grad_b_input = flat.sum(axis=0)
        grad_inputs = (flat @ w_input).reshape(inputs.shape)
        grads = grad_inputs, grad_state, grad_w_input, grad_w_state, grad_b_input, grad_b_state
        return tuple(map(torch.from_numpy, grads))
