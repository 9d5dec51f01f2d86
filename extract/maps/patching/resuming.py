"""Check that a model can be run on from one changed state, repeating none of the work before it.

A patch at a layer and a token leaves all lower layers and earlier tokens as they were. So a prompt
is read once (`readings.py`), and a patch runs only the later blocks on the later tokens, with the
stored keys and values of the earlier ones (`running.py`). A model unsuited to this is run whole.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...networks.pretrained.tokens import Ids
from ...support.arrays import common_prefix_length
from ...support.errors import RoleRulesError, is_out_of_memory
from ..sites import STREAM
from .running import Intervention, Row, Runner


class Resuming(Runner):
    """Reads prompts and runs patches. It takes no short cut until `prepare` has tried them."""

    @torch.no_grad()
    def prepare(self, prompts: Sequence[Ids]) -> None:
        """Check that patches act, and take the short cuts only if they change nothing."""
        self._start_afresh(is_fast=False)
        # Prompts of two lengths test the padding. Both are cut, to leave room for one more token.
        longest = max([*prompts, prompts[0][:1] * 3], key=len)
        longer = longest[:-1]
        shorter = prompts[-1][: len(longest) - 2]
        probes = {longer: len(longer) - 1, shorter: len(shorter) // 2}  # The token to patch.
        self._stream.require_one_call_each(lambda: self.readout.first_logits([shorter]))
        unhooked = self.readout.first_logits([longer, shorter])
        share = 2e-3 if self.readout.model.dtype.itemsize > 2 else 0.2  # Half precision is coarse.
        tolerance = share * float(unhooked.std(dim=1).mean())
        self._require_effect(probes, unhooked, tolerance)

        def predictions() -> Tensor:
            rows = self._probe_rows(probes, self.depth // 2, scale=0.1)
            one_token_on = self.after_forks(rows, [longest[-1:]])[:, 0]
            return torch.cat([self.logits(rows), one_token_on])

        without_short_cuts = predictions()
        opening = prompts[0][: common_prefix_length(*(ids[:-1] for ids in prompts))]
        try:
            self._start_afresh(is_fast=True, opening=opening)
            if _agree(predictions(), without_short_cuts, tolerance):
                return
        except Exception as error:  # Models that need a special cache fail with any kind of error.
            if is_out_of_memory(error):
                raise
        self._start_afresh(is_fast=False)

    def _require_effect(self, probes: dict[Ids, int], unhooked: Tensor, tolerance: float) -> None:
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

    def _probe_rows(self, probes: dict[Ids, int], layer: int, scale: float) -> list[Row]:
        """Make arbitrary changes of a realistic size: each token's state, reversed and scaled."""
        rows = []
        for (ids, token), reading in zip(probes.items(), self.keep(list(probes)), strict=True):
            state = self.states(reading, layer)[token : token + 1].float()
            changed = state + scale * state.flip(1)
            rows.append(Row(ids, [Intervention(layer, STREAM, token, changed)]))
        return rows


def _agree(one: Tensor, other: Tensor, tolerance: float) -> bool:
    """Whether two sets of logits [prompts, vocabulary] have close log-probabilities on average."""
    return float((one.log_softmax(1) - other.log_softmax(1)).abs().mean()) <= tolerance
