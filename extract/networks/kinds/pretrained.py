"""hf:NAME, or a model's folder: a pretrained model, patched at a site or pooled."""

from pathlib import Path

from ..checked import CheckedNetwork
from ..site import Setup
from . import NetworkKind

_HUB = "hf:"
_MARKS = ("config.json", "modules.json", "adapter_config.json")


def _matches(reference: str) -> bool:
    is_folder = any(Path(reference, name).is_file() for name in _MARKS)
    return is_folder or reference.startswith(_HUB)


def _load(reference: str, device: str, setup: Setup) -> CheckedNetwork:
    from ..pretrained.encoders import pooled_encoder, sentence_encoder
    from ..pretrained.kernels import speed_up
    from ..pretrained.models import load_model, load_sentence_model
    from ..pretrained.patched import PatchedNetwork

    name = reference.removeprefix(_HUB)
    is_patched = setup.site.position is not None
    if not is_patched and (sentence_model := load_sentence_model(name, device, setup.precision)):
        speed_up(sentence_model)
        return sentence_encoder(sentence_model, reference, setup)
    model, tokenizer = load_model(name, device, setup.precision, with_readout=is_patched)
    speed_up(model)
    return (PatchedNetwork if is_patched else pooled_encoder)(model, tokenizer, reference, setup)


KIND = NetworkKind(
    matches=_matches,
    load=_load,
    files=lambda reference: sorted(Path(reference.removeprefix(_HUB)).glob("*")),
    has_sites=True,
    reads_text=True,
)
