"""Read and write a loaded model's residual stream with plain hooks, which leave nothing behind."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...support.errors import RoleRulesError

_NAME_THEM = "Name its list of Transformer blocks with --blocks, or wrap it as FILE.py:FACTORY."


class Stream:
    """Layer n comes after n blocks. `blocks` names the model's list of them, if that is needed."""

    def __init__(self, model: Any, blocks: str | None = None) -> None:
        self.reader, self._kind = text_reader(model), type(model).__name__
        self.blocks = _find_blocks(model, self.reader, blocks)
        self._gives_tuples = True  # Until a hook has seen what its blocks give.

    def read(self, ids: Tensor, layers: Sequence[int], **options: Any) -> list[Tensor]:
        """[texts, tokens, width] for each layer, in rising order. No later block is run."""
        found: list[Tensor] = []

        def keep(stream: Tensor) -> Tensor:
            if stream.ndim != 3 or stream.shape[:2] != ids.shape:
                raise RoleRulesError(
                    f"the blocks of a {self._kind} give {list(stream.shape)} for {list(ids.shape)} "
                    f"tokens, where [rows, tokens, width] was expected. {_NAME_THEM}"
                )
            found.append(stream.clone())
            if len(found) == len(layers):
                raise _FarEnoughError
            return stream

        with ExitStack() as undo, suppress(_FarEnoughError):
            for layer in layers:
                undo.enter_context(self._hook(layer, keep))
            self.reader(input_ids=ids, **{"attention_mask": torch.ones_like(ids), **options})
            raise RoleRulesError(f"a {self._kind} does not call those blocks. {_NAME_THEM}")
        return found

    @contextmanager
    def patched(self, states: Mapping[int, Tensor], tokens: slice, skip: int = 0) -> Iterator[None]:
        """The next pass has these layers' states [texts, tokens, width], with their gradients.

        A patch of every token makes the blocks below it needless, so it may `skip` that many.
        Where blocks give tuples, the first still runs: T5's hands on its position bias.
        """
        first: list[Any] = []
        with ExitStack() as undo:
            if self._gives_tuples:
                note = self.blocks[0].register_forward_hook(lambda b, a, out: first.append(out))
                undo.enter_context(note)
            for number in range(self._gives_tuples, skip):
                undo.callback(self.blocks.__setitem__, number, self.blocks[number])
                self.blocks[number] = _Skipped(self.blocks[number], first)
            for layer, new in states.items():
                undo.enter_context(self._hook(layer, partial(with_states, new, tokens)))
            yield

    def require_one_call_each(self, predict: Callable[[], object]) -> None:
        """A block that runs twice has two outputs, and so the layer after it has no one state."""
        calls: list[nn.Module] = []
        with ExitStack() as undo:
            for block in set(self.blocks):
                undo.enter_context(block.register_forward_hook(lambda b, *_: calls.append(b)))
            predict()
        for number, block in enumerate(self.blocks):
            if block not in calls:
                raise RoleRulesError(
                    f"hooks on block {number} of this {self._kind} never fire when it predicts, so "
                    f"it cannot be patched. {_NAME_THEM}"
                )
            if calls.count(block) > 1:
                raise RoleRulesError(
                    f"this {self._kind} runs block {number} {calls.count(block)} times in a pass. "
                    "A map needs a model that runs each block once."
                )

    def _hook(self, layer: int, change: Callable[[Tensor], Tensor]) -> Any:
        """It acts once, so that generated tokens are left alone."""

        def visit(stream: Tensor) -> Tensor:
            handle.remove()
            return change(stream)

        def before(block: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
            if arguments:
                return (visit(arguments[0]), *arguments[1:]), options
            return (), {**options, "hidden_states": visit(options["hidden_states"])}

        def after(block: Any, arguments: Any, output: Any) -> Any:
            self._gives_tuples = not isinstance(output, Tensor)
            return (visit(output[0]), *output[1:]) if self._gives_tuples else visit(output)

        # Transformers records `hidden_states` with hooks of its own, which must see the patch.
        handle = (
            self.blocks[layer - 1].register_forward_hook(after, prepend=True)
            if layer
            else self.blocks[0].register_forward_pre_hook(before, with_kwargs=True, prepend=True)
        )
        return handle


class _FarEnoughError(Exception):
    """Ends a pass once all that is wanted has been read."""


class _Skipped(nn.Module):
    """Stands in for a block, with its attributes. It gives the `first` output, or else its input.

    No hook can keep a block from running, and a shorter list would renumber the others.
    """

    def __init__(self, block: nn.Module, first: list[Any]) -> None:
        super().__init__()
        vars(self).update(_block=block, _first=first)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._block, name)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        return (self._first or arguments or [options["hidden_states"]])[0]


def with_states(states: Tensor, tokens: slice, stream: Tensor) -> Tensor:
    patched = stream.clone()
    patched[:, tokens] = states
    return patched


def input_device(model: Any) -> torch.device:
    """Where a model takes its tokens. Weights that are offloaded lie on no real device."""
    devices = (weights.device for weights in model.parameters() if not weights.is_meta)
    return next(devices, torch.device("cpu"))


def text_reader(model: Any) -> Any:
    """The part that turns tokens into states: no readout, no decoder, and nothing for images."""
    if model.config.is_encoder_decoder or hasattr(model, "shared"):
        return model.get_encoder() if hasattr(model, "get_encoder") else model.encoder
    base = model.base_model
    return getattr(base, "text_model", None) or getattr(base, "language_model", None) or base


def _find_blocks(model: Any, reader: Any, path: str | None) -> nn.ModuleList | nn.Sequential:
    """Unless named, they are the reader's only list with as many modules as it has layers."""
    lists = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.ModuleList | nn.Sequential) and len(module)
    }
    outer = [name for name in lists if not any(name.startswith(f"{o}.") for o in lists)]
    listed = ", ".join(f"{name} ({len(lists[name])})" for name in outer) or "none"
    if path is not None and path not in lists:
        raise RoleRulesError(f"--blocks {path} is no list of the model's. Its lists are: {listed}.")
    own, size = set(reader.modules()), getattr(reader.config, "num_hidden_layers", None)
    found = [path] if path else [n for n in outer if lists[n] in own and len(lists[n]) == size]
    if len(found) != 1:
        raise RoleRulesError(
            f"cannot tell which are the blocks of a {type(model).__name__}. {_NAME_THEM} "
            f"Its lists are: {listed}."
        )
    return lists[found[0]]
