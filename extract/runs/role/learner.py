"""ROLE (Soulos et al. 2020): a tensor-product encoder that learns which role each word takes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ...data.corpus import Assignment
from ...support.arrays import Floats, Ints
from ...support.threads import torch_threads
from ..features.parsed import Column, Parsed
from ..fit.lexicon import UNKNOWN
from ..schemes.scheme import RoleScheme
from .recipes import RoleRecipe

PAD = 0  # Also stands for a word that training never showed.
_CHUNK = 2048  # Rows at a time, outside training. More take more memory.


@dataclass(frozen=True)
class InputIds:
    """Inputs as padded ids. A pattern is what the assigner sees of an input; many share one."""

    fillers: Tensor  # [inputs, longest]
    pattern_of: Tensor  # [inputs]
    patterns: Tensor  # [patterns, longest, 1 + features]
    lengths: Tensor  # [patterns]


class RoleLearner(nn.Module, RoleScheme):
    """An LSTM, the assigner, gives each word weights over roles. The encoding sums word ⊗ role."""

    def __init__(
        self,
        fillers: Sequence[str],
        symbols: Sequence[str],
        content_classes: Collection[str],
        width: int,
        recipe: RoleRecipe,
        *,
        vector_size: int = 0,
        has_bag: bool = False,
        features: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Make the layers. `fillers` are the words, and `symbols` what the assigner sees of them.

        With a `vector_size`, fillers are a linear map of the frozen `vectors`. With `has_bag`, a
        word also adds its frozen row of `bag`, scaled by its role. The caller fills both in.

        `features` maps feature names to their values. With it, the assigner sees one word at a
        time, with its features. Given context too, it learns roles that no short rules describe.
        """
        super().__init__()
        self.filler_names = list(fillers)
        self.symbol_names = list(symbols)
        self.content_classes = content_classes
        self.recipe = recipe
        self.fillers: nn.Module
        self.vectors = torch.zeros(len(fillers) + 1, vector_size)
        if vector_size:
            frozen = nn.Embedding.from_pretrained(self.vectors)
            projection = nn.Linear(vector_size, recipe.filler_size, bias=False)
            self.fillers = nn.Sequential(frozen, projection)
        else:
            self.fillers = nn.Embedding(len(fillers) + 1, recipe.filler_size, padding_idx=PAD)
        self.gains = nn.Parameter(torch.ones(recipe.roles)) if has_bag else None
        self.bag: Tensor
        self.register_buffer("bag", torch.zeros(len(fillers) + 1, width) if has_bag else None)
        self.symbols = None  # As in the paper, the assigner then reads the filler vectors.
        if content_classes:
            self.symbols = nn.Embedding(len(symbols) + 1, recipe.filler_size, padding_idx=PAD)
        self.features = {name: list(values) for name, values in (features or {}).items()}
        self.told = nn.ModuleList(  # A table for each feature. Stored weights have this name.
            nn.Embedding(len(values) + 1, recipe.filler_size, padding_idx=PAD)
            for values in self.features.values()
        )
        # Two layers, each with an LSTM that reads forwards and then one that reads backwards.
        sizes = [recipe.filler_size] * 2 + [2 * recipe.lstm_size] * 2
        self.lstms = nn.ModuleList(nn.LSTM(n, recipe.lstm_size, batch_first=True) for n in sizes)
        self.keys = nn.Linear(2 * recipe.lstm_size, recipe.roles)
        self.roles = nn.Parameter(torch.randn(recipe.roles, recipe.role_size))
        self.output = nn.Linear(recipe.filler_size * recipe.role_size, width)

    def attention(self, patterns: Tensor, lengths: Tensor, noise: float = 0.0) -> Tensor:
        """Return each word's weights on the roles [patterns, longest, roles], zero past the end."""
        steps = torch.arange(patterns.shape[1], device=patterns.device)
        real = steps < lengths[:, None]  # False in the padding.
        if self.features and len(steps) > 1:  # Each word goes in as an input of its own.
            alone = self.attention(patterns.flatten(0, 1)[:, None], real.flatten().long(), noise)
            return alone.view(*real.shape, -1)
        # Reversing each row within its length, instead of packing, keeps torch's fused CPU kernel.
        places = torch.arange(real.numel(), device=real.device).view(real.shape)
        mirror = places.gather(1, torch.where(real, lengths[:, None] - 1 - steps, steps)).flatten()

        def mirrored(rows: Tensor) -> Tensor:
            return rows.flatten(0, 1).index_select(0, mirror).view(rows.shape)

        tables = (self.symbols or self.fillers, *self.told)
        states = torch.stack([table(patterns[..., n]) for n, table in enumerate(tables)]).sum(0)
        for first in (0, 2):  # The first LSTM of each layer.
            backwards = mirrored(self.lstms[first + 1](mirrored(states))[0])
            states = torch.cat([self.lstms[first](states)[0], backwards], -1)
        logits = self.keys(states)
        if noise:  # Gumbel noise. torch draws uniform numbers much faster than exponential ones.
            logits = logits - noise * torch.rand_like(logits).clamp_(1e-20).log_().neg_().log_()
        weights: Tensor = logits.softmax(-1) * real[..., None]
        return weights

    def forward(
        self, fillers: Tensor, attention: Tensor, bag: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """Encode filler ids [N × k, longest] as W Σ f ⊗ r + b [N × k, d].

        Each group of k consecutive inputs shares one row of `attention` [N, longest, roles]. `bag`
        is a pair (ids, table of vectors) to use in place of `fillers` and the model's own bag.
        """
        count, longest, _ = attention.shape
        sharing = len(fillers) // count
        roles = attention @ nn.functional.normalize(self.roles, dim=1)
        vectors = self.fillers(fillers.view(count, sharing, longest).transpose(1, 2))
        bound = vectors.flatten(2).transpose(1, 2) @ roles
        encodings: Tensor = self.output(bound.view(len(fillers), -1))
        if self.gains is not None:
            gains = (attention @ self.gains).repeat_interleave(sharing, 0)
            bag_ids, bag_table = bag or (fillers, self.bag)
            encodings = encodings + nn.functional.embedding_bag(
                bag_ids, bag_table, per_sample_weights=gains, mode="sum"
            )
        return encodings

    def prepare(self, parsed: Parsed) -> InputIds:
        """Turn the inputs into ids on the model's device, and find their distinct patterns."""
        seen = [(parsed.symbols(self.content_classes), self.symbol_names)]
        seen += [(parsed.column(name), values) for name, values in self.features.items()]
        symbols = np.stack([_padded_ids(parsed, column, names) for column, names in seen], -1)
        rows = np.column_stack([parsed.lengths, symbols.reshape(len(parsed), -1)])
        # Each row is viewed as one string of bytes, which is quicker to sort.
        keys = np.ascontiguousarray(rows).view([("", np.void, rows.itemsize * rows.shape[1])])
        _, first, pattern_of = np.unique(keys[:, 0], return_index=True, return_inverse=True)
        fillers = _padded_ids(parsed, parsed.words, self.filler_names)
        arrays = (fillers, pattern_of, symbols[first], parsed.lengths[first])
        return InputIds(*(torch.as_tensor(array, device=self.roles.device) for array in arrays))

    @torch.no_grad()
    @torch_threads(lambda _: 1)  # As in training, so that no role depends on the number of cores.
    def all_attention(self, data: InputIds) -> Tensor:
        """Return the attention of every pattern [patterns, longest, roles]."""
        chunks = zip(data.patterns.split(_CHUNK), data.lengths.split(_CHUNK), strict=True)
        return torch.cat([self.attention(patterns, lengths) for patterns, lengths in chunks])

    @torch.no_grad()
    @torch_threads(lambda _: 1)
    def approximate(self, data: InputIds, attention: Tensor) -> Tensor:
        """Encode every input [inputs, d], given the attention of every pattern."""
        chunks = zip(data.fillers.split(_CHUNK), data.pattern_of.split(_CHUNK), strict=True)
        return torch.cat([self(fillers, attention[patterns]) for fillers, patterns in chunks])

    def encode(self, parsed: Parsed, *, snapped: bool) -> Floats:
        """Return ROLE's own approximation [inputs, d], with continuous or snapped attention."""
        data = self.prepare(parsed)
        attention = self.all_attention(data)
        return self.approximate(data, snap(attention) if snapped else attention).cpu().numpy()

    def assign(self, parsed: Parsed) -> Assignment:
        """Give each word the role on which it has the most attention."""
        data = self.prepare(parsed)
        chosen = self.all_attention(data).argmax(-1)[data.pattern_of].cpu().numpy()
        real = np.arange(chosen.shape[1]) < parsed.lengths[:, None]
        return Assignment(tuple(map(str, range(len(self.roles)))), chosen[real], parsed.offsets)


def snap(attention: Tensor) -> Tensor:
    """Put all of each word's attention on its likeliest role. Padding stays zero."""
    one_hot = torch.zeros_like(attention).scatter_(-1, attention.argmax(-1, keepdim=True), 1.0)
    return torch.where(attention.sum(-1, keepdim=True) > 0, one_hot, 0.0)


def regulariser(attention: Tensor, r3_weight: float = 1.0) -> Tensor:
    """Return the paper's penalty (appendix A.2) for each input [N], from [N, longest, roles].

    R1 and R2 push each word towards one role, and R3 each role towards at most one word.
    """
    one_hot = (attention * (1 - attention)).sum((1, 2)) - attention.square().sum((1, 2))
    load = attention.sum(1)
    return one_hot + r3_weight * (load * (1 - load)).square().sum(1)


def _padded_ids(parsed: Parsed, column: Column, names: Sequence[str]) -> Ints:
    """Number each word's value by its place in `names`, from 1, as [inputs, longest]."""
    ids = {name: number for number, name in enumerate(names, start=PAD + 1)}
    other = ids.get(UNKNOWN, PAD)
    padded = np.full((len(parsed), int(parsed.lengths.max())), PAD, dtype=np.int64)
    real = np.arange(padded.shape[1]) < parsed.lengths[:, None]
    padded[real] = np.array([ids.get(str(value), other) for value in column.values])[column.codes]
    return padded
