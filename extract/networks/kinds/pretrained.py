"""hf:NAME, or a model's folder: a pretrained model, patched at a site or pooled."""

from __future__ import annotations

from pathlib import Path

from ..checked import CheckedNetwork
from ..kind import HUB, NetworkKind, NetworkRequest


def _load(request: NetworkRequest) -> CheckedNetwork:
    from ..pretrained.patched import PatchedModel
    from ..pretrained.pooled import PooledModel
    from ..pretrained.sentence import SentenceModel, sentence_modules

    if request.site.at is not None:
        return PatchedModel(request)
    modules = sentence_modules(request.reference.removeprefix(HUB))
    return SentenceModel(request, modules) if modules else PooledModel(request)


KIND = NetworkKind(
    lambda reference: (
        reference.startswith(HUB)
        or any(Path(reference, name).is_file() for name in ("config.json", "modules.json"))
    ),
    _load,
    lambda reference: sorted(Path(reference.removeprefix(HUB)).glob("*")),
    has_sites=True,
    reads_text=True,
)
