"""hf:NAME, or a model's folder: a pretrained sentence encoder."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...corpus.corpus import Corpus
from ...corpus.splits import Splits
from ...corpus.word_vectors import WordVectors
from ...support.wording import counted, percent
from ..checked import CheckedNetwork
from ..kind import NetworkKind, NetworkRequest

_HUB = "hf:"


class _Pretrained(CheckedNetwork):
    def __init__(self, request: NetworkRequest) -> None:
        from ..sentence_encoder import SentenceEncoder

        name = request.reference.removeprefix(_HUB)
        self.encoder = SentenceEncoder(name, request.site, request.device)
        super().__init__(self.encoder, f"{request.reference} ({self.encoder.description})")

    def word_vectors(self, words: Sequence[str]) -> WordVectors:
        return self.encoder.word_vectors(words)

    def notes(self, splits: Splits[Corpus]) -> list[str]:
        notes = [f"The encodings are those of {self.name}."]
        if (share := self.encoder.unknown_share(splits.train.inputs)) >= 0.001:
            notes.append(
                f"Its tokenizer does not know {percent(share)} of the training inputs' pieces."
            )
        for name, corpus in splits.items():
            if rows := self.encoder.truncated(corpus.inputs):
                notes.append(
                    f"The model truncates {counted(len(rows), name + ' input')} to "
                    f"{self.encoder.max_tokens} tokens, the first at {corpus.where(rows[0])}. "
                    "Their last words still get roles."
                )
        return notes


KIND = NetworkKind(
    lambda reference: reference.startswith(_HUB) or Path(reference, "config.json").is_file(),
    _Pretrained,
    lambda reference: sorted(Path(reference.removeprefix(_HUB)).glob("*")),
    has_sites=True,
    reads_text=True,
)
