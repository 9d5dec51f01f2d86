"""Check that a model can be run on from one changed state, repeating none of the work before it.

A patch at a layer and a token leaves all lower layers and earlier tokens as they were. So a prompt
is read once (`readings.py`), and a patch runs only the later blocks on the later tokens, with the
stored keys and values of the earlier ones (`running.py`). A model unsuited to this is run whole.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ...networks.pretrained.tokens import Ids
from ...support.arrays import common_prefix_length
from ...support.errors import RoleRulesError, is_out_of_memory
from ..sites import STREAM
from .running import Intervention, Row, Runner

Probes = Sequence[tuple[Ids, int]]  # Prompts, each with a token to patch.


class Resuming(Runner):
    """Reads prompts and runs patches. It takes no short cut until `prepare` has tried them."""

    sees_later = False  # Whether a token's state depends on later tokens.

    @torch.no_grad()
    def prepare(self, prompts: Sequence[Ids]) -> None:
        """Check that patches act, and take each short cut only if it changes nothing."""
        self.skips_blocks = self.skips_columns = self.skips_last_mlp = False
        self._start_afresh(is_fast=False)
        share = 2e-3 if self.readout.model.dtype.itemsize > 2 else 0.2  # Half precision is coarse.
        self.sees_later = self._sees_later(prompts[0])
        may_resume = self.readout.writes_on and not self.sees_later
        longer = longest = max(prompts, key=len)
        shorter = prompts[-1]
        if may_resume:  # Two lengths test the padding. Both leave room for one more token.
            longest = max(longest, prompts[0][:1] * 3, key=len)
            longer = longest[:-1]
            shorter = shorter[: len(longest) - 2]
        probes = [(longer, self.readout.read_at(longer)), (shorter, len(shorter) // 2)]
        unhooked = torch.cat([self.plain_logits(ids) for ids, _ in probes])
        tolerance = share * float(unhooked.std(dim=1).mean())
        self._require_effect(probes, unhooked, tolerance)

        some_columns = list(range(unhooked.shape[1]))[:-64:-1]

        def predictions() -> list[Tensor]:
            rows = self._probe_rows(probes, self.depth // 2, scale=0.1)
            found = [self.logits(rows), self.logits(rows, some_columns)]
            return [*found, self.after_forks(rows, [longest[-1:]])[:, 0]] if may_resume else found

        plain = predictions()

        def is_same(prepare: Callable[[], None] = lambda: None) -> bool:
            try:
                prepare()
                pairs = zip(predictions(), plain, strict=True)
                return all(_agree(one, other, tolerance) for one, other in pairs)
            except Exception as error:  # A model that is unsuited fails with any kind of error.
                if is_out_of_memory(error):
                    raise
                return False

        self.skips_columns = True
        self.skips_columns = is_same()
        self.skips_blocks = True
        self.skips_blocks = is_same()
        opening = prompts[0][: common_prefix_length(*(ids[:-1] for ids in prompts))]
        may_resume = may_resume and self.skips_blocks
        if may_resume and not is_same(lambda: self._start_afresh(is_fast=True, opening=opening)):
            self._start_afresh(is_fast=False)
        self.skips_last_mlp = self.is_fast
        self.skips_last_mlp = self.is_fast and is_same()

    def _sees_later(self, ids: Ids) -> bool:
        """Whether the state of a text's first token changes with the tokens after it."""
        first, second = ids[0], next((token for token in ids if token > 0 and token != ids[0]), 0)
        texts = torch.tensor([[first, second], [first, first]], device=self.readout.device)
        [stream] = self._stream.read(texts, [len(self._stream.blocks)])
        one, other = stream[:, 0].float()
        rounding = max(1e-4, 4 * torch.finfo(stream.dtype).eps)
        return bool(self.readout.decoder or (one - other).norm() > rounding * one.norm())

    def _require_effect(self, probes: Probes, unhooked: Tensor, tolerance: float) -> None:
        """Require that a change of zero keeps the `unhooked` logits, and a real one moves them."""
        middle = self.depth // 2
        written_back = self.logits(self._probe_rows(probes, middle, scale=0))
        if not _agree(written_back, unhooked, tolerance):
            raise RoleRulesError(
                "writing the model's own states back changes its logits, so they are not its "
                "residual stream. Name its list of Transformer blocks with --blocks."
            )
        for layer in sorted({0, middle, self.depth}):
            changed = self.logits(self._probe_rows(probes, layer, scale=1))
            if torch.equal(changed, written_back):
                raise RoleRulesError(
                    f"changing the state at layer {layer} leaves the model's logits just as they "
                    "were, so patches do not reach it. Name its list of blocks with --blocks."
                )

    def _probe_rows(self, probes: Probes, layer: int, scale: float) -> list[Row]:
        """Make arbitrary changes of a realistic size: each token's state, reversed and scaled."""
        rows = []
        for ids, token in probes:
            [reading] = self.keep([ids])
            state = self.states(reading, layer)[token : token + 1].float()
            changed = state + scale * state.flip(1)
            rows.append(Row(ids, [Intervention(layer, STREAM, [token], changed)]))
        return rows


def _agree(one: Tensor, other: Tensor, tolerance: float) -> bool:
    """Whether two sets of logits [prompts, vocabulary] have close log-probabilities on average."""
    return float((one.log_softmax(1) - other.log_softmax(1)).abs().mean()) <= tolerance
