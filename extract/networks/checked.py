"""Call any network in batches, and check what comes back."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, redirect_stdout
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from ..data.corpus import Corpus, Words, as_words
from ..data.encodings import first_not_finite
from ..data.hosts import Hosting
from ..data.numbers import require_width
from ..data.splits import Splits
from ..data.states import is_per_word, stack_states
from ..data.word_vectors import WordVectors
from ..support.arrays import Floats, as_numpy, is_torch
from ..support.errors import RoleRulesError
from ..support.progress import Progress
from ..support.usercode import describe_failure
from ..support.wording import counted
from .budget import Budget

T = TypeVar("T")
Inputs = Sequence[Sequence[str]]
SequencePairs = Sequence[tuple[Words, Words]]

_BATCH = 1024  # Inputs in one call. More would take memory, and fewer would take time.
_CHECKED_INPUTS = 16  # Inputs of all lengths, on which a network is tried before any work.
_RESUMED_ROWS = 24_000  # The default limit on decoded rows, for a network that has `resume`.
_PER_WORD_ROWS = 100_000  # The same, for one that has `decode` and a state for each word.


class Network(Protocol):
    """For lists of words, `encode` gives an array [inputs, d], or an array [words, d] for each.

    A network may also have one of two methods, which give a list of output symbols for each input:
    `decode(encodings, inputs)` gets the edited inputs, and may use only their length or tree.
    `resume(encodings, inputs)` gets the original inputs, puts the states in place, and goes on.

    A recurrent one may have `read_on(states, inputs)`: the states [inputs, d] after it has read
    those words too. `states` is None at the start. After a whole input, they are its encoding.
    """

    def encode(self, inputs: Any, /) -> Any: ...


class CheckedNetwork:
    """A network that takes and gives float32 NumPy arrays [states, d], whatever it uses itself.

    This is the only code that calls a `Network`'s methods. `hosting` says how an input's states lie
    over its words, or is None if an input has one state. It is known after the first encoding.
    """

    encode_batch = _BATCH
    layers = 1  # How many layers' vectors are concatenated in one state.
    has_logits = False
    site: str | None = None  # Such as "layer 3, at the last token", if the user chose a site.

    def __init__(self, network: Network, name: str, decode_batch: int = _BATCH) -> None:
        if not callable(getattr(network, "encode", None)):
            raise RoleRulesError(
                f"{name} must have a method encode(inputs), but a {type(network).__name__} has none"
            )
        self.network: Any = network
        self.name = name
        self._decode_batch = decode_batch
        self.resumes = callable(getattr(network, "resume", None))
        self.can_decode = self.resumes or callable(getattr(network, "decode", None))
        self.hosting: Hosting | None = None
        self.budget = Budget()
        self._native_sample: Any = None  # From `encode`, so that `decode` gets the same array type.

    @property
    def default_budget(self) -> int | None:
        if self.resumes:
            return _RESUMED_ROWS
        return _PER_WORD_ROWS if self.hosting else None

    @property
    def is_half(self) -> bool:
        """Whether the network gives its states in float16 or bfloat16."""
        return "16" in str(getattr(self._native_sample, "dtype", ""))

    def sizes(self, inputs: Sequence[Words]) -> list[int] | None:
        """Count each input's states. Give None where an input has just one."""
        return self.hosting.sizes(inputs) if self.hosting else None

    def encode(self, corpus: Corpus) -> Floats:
        return np.concatenate(list(self.batches(corpus)))

    def batches(self, corpus: Corpus) -> Iterator[Floats]:
        """Encode a corpus, and yield the states [states, d] of one batch at a time."""
        widths = set()
        for start in range(0, len(corpus), self.encode_batch):
            batch = self._encode(corpus, range(start, min(start + self.encode_batch, len(corpus))))
            widths.add(batch.shape[1])
            if len(widths) > 1:
                raise RoleRulesError(
                    f"{self.name}: the width of encode's result changes between batches"
                )
            yield batch

    def decode(
        self, states: Floats, inputs: Sequence[Words], wanted: Sequence[Words | None] | None = None
    ) -> list[Words]:
        """Give each input's output. A language model writes as many tokens as the `wanted` one."""
        if not self.can_decode:
            raise RoleRulesError(f"{self.name} has no method decode(encodings, inputs)")
        outputs: list[Words] = []
        method = f"{self.name}: {'resume' if self.resumes else 'decode'}"
        for batch, native in self._charged_batches(states, inputs):
            given = [list(words) for words in inputs[batch]]
            try:
                raw = _quietly(self._outputs, native, given, wanted[batch] if wanted else None)
                decoded = [_symbols(output, method) for output in _as_lists(raw)]
            except RoleRulesError:
                raise
            except Exception as error:
                raise RoleRulesError(f"{method} failed: {describe_failure(error)}") from error
            if len(decoded) != len(given):
                gave = f"{counted(len(decoded), 'output')} for {counted(len(given), 'encoding')}"
                raise RoleRulesError(f"{method} gave {gave}")
            outputs += decoded
        return outputs

    def logits(
        self,
        states: Floats,
        inputs: Sequence[Words],
        rivals: SequencePairs,
        asked: SequencePairs | None = None,
    ) -> tuple[Floats, Floats]:
        """Score each input's two `rivals`, which are outputs, at the first token where they differ.

        Give the log-probabilities [inputs, choices] of that token, and the logit difference
        [inputs]: the second rival's less the first's. `asked` has the input that each rival is the
        answer to, by default the input itself. Only a network that `has_logits` can do this.
        """
        raise RoleRulesError(f"{self.name} gives no logits")

    def require_reading_on(self) -> None:
        if not self.can_decode or not callable(getattr(self.network, "read_on", None)):
            raise RoleRulesError(
                "--at each needs a pretrained model, or a network with the methods decode and "
                f"read_on(states, inputs). {self.name} is neither."
            )

    def read_on(self, states: Floats | None, inputs: Sequence[Words]) -> Floats:
        """Read `inputs` on from `states`, or from the start if None, for new states [inputs, d]."""
        parts = []
        for start in range(0, len(inputs), self.encode_batch):
            batch = slice(start, start + self.encode_batch)
            given = None if states is None else self._as_native(states[batch])
            try:
                raw = _quietly(self.network.read_on, given, [list(w) for w in inputs[batch]])
            except Exception as error:
                cause = describe_failure(error)
                raise RoleRulesError(f"{self.name}: read_on failed: {cause}") from error
            parts.append(self._as_matrix(raw, len(inputs[batch]), "read_on"))
        return np.concatenate(parts)

    def check_reading_on(self, corpus: Corpus) -> None:
        """Require that `read_on`, given an input in two halves, ends at the input's encoding."""
        divisible = [n for n, words in enumerate(corpus.inputs) if len(words) > 1]
        sample = corpus.take(divisible[:_CHECKED_INPUTS])
        whole = self.encode(sample)
        halfway = self.read_on(None, [words[: len(words) // 2] for words in sample.inputs])
        paused = self.read_on(halfway, [words[len(words) // 2 :] for words in sample.inputs])
        tolerance = self._tolerance(whole)
        if paused.shape != whole.shape or not np.abs(paused - whole).max() <= tolerance:
            raise RoleRulesError(
                f"{self.name}: read in two parts by read_on, an input gets another encoding"
            )

    def _tolerance(self, states: Floats) -> float:
        """Say how far rounding may move these states: further in half precision or a GPU's TF32."""
        on_gpu = "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()
        return (0.05 if self.is_half or on_gpu else 0.002) * float(np.abs(states).max())

    def limit_to(self, rows: int | None, progress: Progress | None = None) -> None:
        """Start a new budget of so many decoded rows."""
        self.budget = Budget(rows if self.can_decode else None, progress)

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        """List what a user should know about how the network reads these inputs."""
        return []

    def too_long(self, corpus: Corpus) -> list[int]:
        """Give the indices of the inputs that are longer than the network can read."""
        return []

    def word_vectors(self, words: Sequence[str]) -> WordVectors | None:
        """Give the network's embeddings of these words, for use as fillers, if it has any."""
        return None

    def check(self, corpus: Corpus) -> None:
        """Refuse a network whose encoding of an input is not a function of that input alone."""
        by_length = np.argsort([len(words) for words in corpus.inputs], kind="stable")
        spread = np.linspace(0, len(corpus) - 1, min(_CHECKED_INPUTS, len(corpus))).astype(int)
        sample = corpus.take(np.random.default_rng(0).permutation(by_length[spread]))
        together = self.encode(sample)
        tolerance = self._tolerance(together)
        if np.abs(together - self.encode(sample)).max() > tolerance:
            raise RoleRulesError(
                f"{self.name}: the same inputs got different encodings twice in a row. "
                "Is dropout left on? Call .eval() on the model."
            )
        for n, in_batch in enumerate(self._by_input(together, sample.inputs)):
            alone = self._encode(sample, range(n, n + 1))
            if alone.size != in_batch.size or np.abs(alone - in_batch).max() > tolerance:
                raise RoleRulesError(
                    f"{self.name}: the encoding of {' '.join(sample.inputs[n])!r} "
                    f"({sample.where(n)}) depends on the other inputs in its batch. Does padding "
                    "reach the final state, are the rows reordered, or is batch norm left on?"
                )
        if self.can_decode:
            self._check_outputs(together, sample.inputs)

    def _check_outputs(self, states: Floats, inputs: Sequence[Words]) -> None:
        if self.decode(states, inputs) != self.decode(states, inputs):
            raise RoleRulesError(
                f"{self.name}: the same encodings got different outputs twice in a row. "
                "Decode greedily, with dropout off."
            )

    def _outputs(self, states: Any, inputs: list[list[str]], wanted: Any) -> Any:
        """Decode one batch, unchecked. `wanted` is for subclasses."""
        method = self.network.resume if self.resumes else self.network.decode
        return method(states, inputs)

    def _by_input(self, states: Any, inputs: Sequence[Words]) -> Any:
        """Split states [states, d] into an array for each input, if inputs have several."""
        if (sizes := self.sizes(inputs)) is None:
            return states
        return [states[start:end] for start, end in pairwise([0, *np.cumsum(sizes).tolist()])]

    def _charged_batches(
        self, states: Floats, inputs: Sequence[Words]
    ) -> Iterator[tuple[slice, Any]]:
        """Charge each batch to the budget. Yield its slice, and its states in their native type."""
        if self._native_sample is None and inputs:  # Encoding sets it, and `hosting` too.
            self.encode(Corpus(inputs[:1]))
        first = 0
        for start in range(0, len(inputs), self._decode_batch):
            batch = slice(start, start + self._decode_batch)
            batch_inputs = inputs[batch]
            sizes = self.sizes(batch_inputs)
            last = first + (sum(sizes) if sizes else len(batch_inputs))
            self.budget.charge(len(batch_inputs))
            yield batch, self._by_input(self._as_native(states[first:last]), batch_inputs)
            first = last

    def _encode(self, corpus: Corpus, batch: range) -> Floats:
        """Encode the inputs with these numbers as [states, d], and check the result."""
        inputs = [corpus.inputs[n] for n in batch]
        try:
            raw = _quietly(self.network.encode, [list(words) for words in inputs])
        except RoleRulesError:
            raise
        except Exception as error:
            # Retry each half, so that the recursion raises at the one input that fails, if any.
            if half := len(batch) // 2:
                self._encode(corpus, batch[:half])
                self._encode(corpus, batch[half:])
            which = "the batch from here" if half else repr(" ".join(inputs[0]))
            raise RoleRulesError(
                f"{corpus.where(batch[0])}: {self.name} cannot encode {which}: "
                f"{describe_failure(error)}"
            ) from error
        sizes = None
        if is_per_word(raw):
            self.hosting = self.hosting or Hosting()
            sizes = self.hosting.sizes(inputs)
            array = stack_states(raw, corpus, batch, sizes, self.name).astype(np.float32)
            raw = raw[0]
        else:
            array = self._as_matrix(raw, len(batch))
        require_width(self.name, array.shape[1] // self.layers)
        if (bad := first_not_finite(array, sizes)) is not None:
            raise RoleRulesError(
                f"{corpus.where(batch[bad])}: {self.name} gave an encoding with NaN or infinity"
            )
        self._native_sample = raw[:1]
        return array

    def _as_matrix(self, raw: Any, count: int, method: str = "encode") -> Floats:
        """Read what a method returned as float32 [count, d], or refuse it."""
        try:
            array = as_numpy(raw).astype(np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise RoleRulesError(
                f"{self.name}: {method} must return one array [inputs, width], or an array [words, "
                f"width] for each input, but its {type(raw).__name__} cannot be read so: {error}"
            ) from None
        if array.ndim != 2 or len(array) != count:
            raise RoleRulesError(
                f"{self.name}: {method} must return the shape [{count}, width] for "
                f"{counted(count, 'input')}, but returned {list(array.shape)}"
            )
        return array

    def _as_native(self, encodings: Floats) -> Any:
        """Convert states to the kind of array, and the precision, that the network gave."""
        sample = self._native_sample
        if is_torch(sample):
            return sample.new_tensor(encodings, requires_grad=False)
        is_float = isinstance(sample, np.ndarray) and sample.dtype.kind not in "iub"
        return encodings.astype(sample.dtype if is_float else np.float32)


def _quietly(function: Callable[..., T], *arguments: object) -> T:
    """Call a user's code without gradients, and keep what it prints out of our results."""
    torch = sys.modules.get("torch")
    with torch.no_grad() if torch else nullcontext(), redirect_stdout(sys.stderr):
        return function(*arguments)


def _as_lists(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _symbols(output: Any, method: str) -> Words:
    """Read one input's output, as `method` returned it, as a tuple of strings."""
    if type(output) in (tuple, list) and output and type(output[0]) is str:
        return tuple(output)  # The usual case, which needs none of the slower checks below.
    if isinstance(output, str | int):
        return as_words(str(output))
    output = _as_lists(output)
    if isinstance(output, float) or any(map(_has_fraction, output)):
        raise RoleRulesError(
            f"{method} must give a list of output symbols for each input, but gave fractions, as "
            "logits are. Take their argmax there."
        )
    return tuple(map(str, output))


def _has_fraction(item: Any) -> bool:
    item = _as_lists(item)
    parts = item if isinstance(item, list) else [item]
    return any(isinstance(part, float) and not part.is_integer() for part in parts)
