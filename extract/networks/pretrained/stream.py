"""Read and write a model's residual stream with plain hooks. Layer n comes after n blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from ...support.errors import RoleRulesError

# From the stream [rows, tokens, width] to what replaces it, or None to leave it.
Visitor = Callable[[Tensor], Tensor | None]

_NAME_THEM = "Name its list of Transformer blocks with --blocks, or wrap it as FILE.py:FACTORY."


class _FarEnoughError(Exception):
    pass


class Stream:
    """`reader` is the part of `model` that reads the input, and `path` the name of its blocks."""

    def __init__(self, model: Any, reader: Any, path: str | None) -> None:
        self._reader, self._kind = reader, type(model).__name__
        self.blocks = _find_blocks(model, reader, path)
        self._gives_tuples = True

    def read(self, ids: Tensor, layers: Sequence[int]) -> list[Tensor]:
        """The stream at these layers, in rising order. The blocks after the last are not run."""
        found: list[Tensor] = []

        def keep(stream: Tensor) -> None:
            if stream.ndim != 3 or stream.shape[:2] != ids.shape:
                raise RoleRulesError(
                    f"the blocks of a {self._kind} give {list(stream.shape)} for {list(ids.shape)} "
                    f"tokens, where [rows, tokens, width] was expected. {_NAME_THEM}"
                )
            found.append(stream.clone())
            if len(found) == len(layers):
                raise _FarEnoughError

        with self.visiting(dict.fromkeys(layers, keep)), suppress(_FarEnoughError):
            self._reader(input_ids=ids, attention_mask=torch.ones_like(ids))
            raise RoleRulesError(f"a {self._kind} does not call those blocks. {_NAME_THEM}")
        return found

    @contextmanager
    def visiting(self, visitors: Mapping[int, Visitor]) -> Iterator[None]:
        """Each is called in the first pass only, so that generated tokens are left alone."""
        with ExitStack() as hooks:
            for layer, visitor in visitors.items():
                hooks.enter_context(self._hook(layer, visitor))
            yield

    def _hook(self, layer: int, visitor: Visitor) -> Any:
        def visit(stream: Tensor) -> Tensor:
            handle.remove()
            return stream if (new := visitor(stream)) is None else new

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

    @contextmanager
    def skipping(self, count: int) -> Iterator[None]:
        """The first blocks do nothing, for a pass that replaces all that they would give.

        Where blocks give tuples, the first still runs: T5's hands on its position bias.
        """
        skipped, first = self.blocks[self._gives_tuples : count], list[Any]()

        def idle(*arguments: Any, **options: Any) -> Any:
            return first[0] if first else arguments[0] if arguments else options["hidden_states"]

        with ExitStack() as undo:
            if self._gives_tuples:
                note = self.blocks[0].register_forward_hook(lambda b, a, out: first.append(out))
                undo.enter_context(note)
            for block in skipped:
                undo.callback(setattr, block, "forward", block.forward)
                block.forward = idle
            yield


def _find_blocks(model: Any, reader: Any, path: str | None) -> list[nn.Module]:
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
    return list(lists[found[0]])
