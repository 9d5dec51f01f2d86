"""Read and write a loaded model's residual stream with plain hooks, which leave nothing behind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...support.errors import RoleRulesError

_NAME_THEM = "Name its list of Transformer blocks with --blocks, or wrap it as FILE.py:FACTORY."


class Stream:
    """A model's residual stream. Layer n comes after n blocks. `blocks` is the `--blocks` name.

    It is that of the part that reads the text, or of a given `decoder`.
    """

    def __init__(self, model: Any, blocks: str | None = None, decoder: Any = None) -> None:
        self.reader = decoder or text_reader(model)
        self._kind = type(model).__name__
        self.blocks = _find_blocks(model, self.reader, blocks)
        self._gives_tuples = True  # Assumed, until a hook has seen a block's output.

    def read(self, ids: Tensor, layers: Sequence[int], **options: Any) -> list[Tensor]:
        """Give [texts, tokens, width] for each layer, in rising order. No later block is run."""
        streams: list[Tensor] = []

        def keep(stream: Tensor) -> Tensor:
            if stream.ndim != 3 or stream.shape[:2] != ids.shape:
                raise RoleRulesError(
                    f"the blocks of a {self._kind} give {list(stream.shape)} for {list(ids.shape)} "
                    f"tokens, where [rows, tokens, width] was expected. {_NAME_THEM}"
                )
            streams.append(stream.clone())
            return stream

        with self.until(layers[-1]), ExitStack() as undo:
            for layer in layers:
                undo.enter_context(self.hook(layer, keep))
            self.reader(input_ids=ids, **{"attention_mask": torch.ones_like(ids), **options})
            raise RoleRulesError(f"a {self._kind} does not call those blocks. {_NAME_THEM}")
        return streams

    @contextmanager
    def until(self, layer: int) -> Iterator[None]:
        """End the next pass at a layer, after the hooks that are added within."""

        def stop(stream: Tensor) -> Tensor:
            raise _FarEnoughError

        with self.hook(layer, stop), suppress(_FarEnoughError):
            yield

    @contextmanager
    def patched(self, states: Mapping[int, Tensor], tokens: slice, skip: int = 0) -> Iterator[None]:
        """Put each layer's states [texts, tokens, width] into the next pass, with their gradients.

        A patch of every token makes the blocks below it needless, so it may `skip` that many.
        Where blocks give tuples, the first still runs: T5's hands on its position bias.
        """
        stand_in: list[Any] = []  # Will hold the first block's tuple, for skipped blocks to give.
        with ExitStack() as undo:
            if self._gives_tuples:
                hook = self.blocks[0].register_forward_hook(lambda b, a, out: stand_in.append(out))
                undo.enter_context(hook)
            # No hook can keep a block from running, and a shorter list would renumber the others.
            for number in range(1 if self._gives_tuples else 0, skip):
                undo.callback(self.blocks.__setitem__, number, self.blocks[number])
                self.blocks[number] = _Skipped(self.blocks[number], stand_in)
            for layer, new in states.items():
                undo.enter_context(self.hook(layer, partial(with_states, new, tokens)))
            yield

    def require_one_call_each(self, predict: Callable[[], object]) -> None:
        """Require that `predict` runs each block once, so that each layer has exactly one state."""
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

    def hook(self, layer: int, change: Callable[[Tensor], Tensor]) -> Any:
        """Apply `change` to a layer's stream in the next pass only, not to generated tokens."""

        def visit(stream: Tensor) -> Tensor:
            hook.remove()
            return change(stream)

        def before(block: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
            if arguments:
                return (visit(arguments[0]), *arguments[1:]), options
            return (), {**options, "hidden_states": visit(options["hidden_states"])}

        def after(block: Any, arguments: Any, output: Any) -> Any:
            self._gives_tuples = not isinstance(output, Tensor)
            return (visit(output[0]), *output[1:]) if self._gives_tuples else visit(output)

        # Transformers records `hidden_states` with hooks of its own, which must see the patch.
        if layer == 0:
            hook = self.blocks[0].register_forward_pre_hook(before, with_kwargs=True, prepend=True)
        else:
            hook = self.blocks[layer - 1].register_forward_hook(after, prepend=True)
        return hook


class _FarEnoughError(Exception):
    """Ends a pass once all that is wanted has been read."""


class _Skipped(nn.Module):
    """Replaces a skipped block. It returns `stand_in[0]` if there is one, or else its input."""

    def __init__(self, block: nn.Module, stand_in: list[Any]) -> None:
        super().__init__()
        vars(self).update(_block=block, _stand_in=stand_in)  # Not registered as submodules.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._block, name)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        if self._stand_in:
            return self._stand_in[0]
        return arguments[0] if arguments else options["hidden_states"]


def with_states(states: Tensor, tokens: slice, stream: Tensor) -> Tensor:
    """Copy a stream [texts, tokens, width], with `states` at these tokens."""
    patched = stream.clone()
    patched[:, tokens] = states
    return patched


def input_device(model: Any) -> torch.device:
    """Find where a model takes its tokens. Weights that are offloaded lie on no real device."""
    devices = (weights.device for weights in model.parameters() if not weights.is_meta)
    return next(devices, torch.device("cpu"))


def text_reader(model: Any) -> Any:
    """Find the part that turns tokens into states, with no readout, decoder or part for images."""
    if model.config.is_encoder_decoder or hasattr(model, "shared"):
        return model.get_encoder() if hasattr(model, "get_encoder") else model.encoder
    base = model.base_model
    return getattr(base, "text_model", None) or getattr(base, "language_model", None) or base


def _find_blocks(model: Any, reader: Any, path: str | None) -> nn.ModuleList | nn.Sequential:
    """Find the list at `path`, or else the reader's only list with a module for each layer."""
    lists = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.ModuleList | nn.Sequential) and len(module)
    }
    outer = [name for name in lists if not any(name.startswith(f"{o}.") for o in lists)]
    listed = ", ".join(f"{name} ({len(lists[name])})" for name in outer) or "none"
    if path is not None and path not in lists:
        raise RoleRulesError(f"--blocks {path} is no list of the model's. Its lists are: {listed}.")
    if path:
        return lists[path]
    in_reader = set(reader.modules())
    is_decoder = type(reader).__name__.endswith("Decoder")
    depth = getattr(reader.config, "num_hidden_layers", None)
    depth = getattr(reader.config, "decoder_layers", depth) if is_decoder else depth
    matches = [name for name in outer if lists[name] in in_reader and len(lists[name]) == depth]
    if len(matches) != 1:
        raise RoleRulesError(
            f"cannot tell which are the blocks of a {type(model).__name__}. {_NAME_THEM} "
            f"Its lists are: {listed}."
        )
    return lists[matches[0]]
