"""hf:NAME, or a model's folder: a pretrained model, patched at a site or pooled."""

from pathlib import Path

from ..checked import CheckedNetwork
from ..site import Setup
from . import NetworkKind

_HUB = "hf:"


def _claims(reference: str) -> bool:
    is_folder = any(Path(reference, name).is_file() for name in ("config.json", "modules.json"))
    return is_folder or reference.startswith(_HUB)


def _load(reference: str, device: str, setup: Setup) -> CheckedNetwork:
    from ..pretrained.encoders import pooled_encoder, sentence_encoder
    from ..pretrained.models import load_model, load_sentence_model
    from ..pretrained.patched import PatchedNetwork

    name, is_patched = reference.removeprefix(_HUB), setup.site.position is not None
    if not is_patched and (own := load_sentence_model(name, device, setup.precision)):
        return sentence_encoder(own, reference, setup)
    model, tokenizer = load_model(name, device, setup.precision, with_readout=is_patched)
    return (PatchedNetwork if is_patched else pooled_encoder)(model, tokenizer, reference, setup)


KIND = NetworkKind(
    _claims,
    _load,
    lambda reference: sorted(Path(reference.removeprefix(_HUB)).glob("*")),
    has_sites=True,
    reads_text=True,
)
