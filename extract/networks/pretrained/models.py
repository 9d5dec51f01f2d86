"""Load a model and its tokenizer. Neither a pickle nor a model's own code is ever loaded."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

from ...support.errors import RoleRulesError
from ...support.wording import counted
from ..kind import HUB, NetworkRequest

Head = Literal["CausalLM", "Seq2SeqLM", "SequenceClassification", ""]


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """Gives the transformers library, and turns whatever it raises into a message."""
    try:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        yield transformers
    except RoleRulesError:
        raise
    except ModuleNotFoundError as error:
        raise RoleRulesError(
            f"{name} needs {error.name}. For the `hf` extra, in a clone: pip install '.[hf]'"
        ) from None
    except Exception as error:  # The hub, the file formats and each model all have their own.
        cause = str(error).strip().split("\n")[0]
        raise RoleRulesError(
            f"cannot load the model {name}, which needs safetensors weights: {cause}"
        ) from None


def load_model(request: NetworkRequest, *, with_head: bool) -> tuple[Any, Any, Head]:
    """The tokenizer, the model, and which head it was saved with, if that is wanted."""
    name = request.reference.removeprefix(HUB)
    with loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        saved_as = (config.architectures or [""])[0]
        head = _head_of(saved_as, config) if with_head else ""
        kind = getattr(transformers, f"AutoModelFor{head}" if head else "AutoModel")
        if saved_as.endswith("EncoderModel"):  # Half a model, which AutoModel would make whole.
            kind = getattr(transformers, saved_as, kind)
        model, report = kind.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=getattr(torch, request.site.precision),
            output_loading_info=True,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    unused = () if head else ("pooler.", *["decoder."] * config.is_encoder_decoder)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise RoleRulesError(
            f"{name} has no weights for {counted(len(missing), 'part')} of a "
            f"{type(model).__name__}, such as {missing[0]}, so they would be random. "
            "Wrap the model as FILE.py:FACTORY."
        )
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise RoleRulesError(f"{name} has no tokenizer. Save one there with its save_pretrained.")
    return tokenizer, model.to(request.device).eval(), head


def _head_of(saved_as: str, config: Any) -> Head:
    if saved_as.endswith("ForSequenceClassification"):
        return "SequenceClassification"
    if saved_as.endswith(("ForCausalLM", "LMHeadModel", "ForConditionalGeneration", "MTModel")):
        return "Seq2SeqLM" if config.is_encoder_decoder else "CausalLM"
    return ""


def text_reader(model: Any) -> Any:
    """The part that turns tokens into states: no head, no decoder, and nothing for images."""
    if model.config.is_encoder_decoder or hasattr(model, "shared"):
        return model.get_encoder() if hasattr(model, "get_encoder") else model.encoder
    base = model.base_model
    return getattr(base, "text_model", None) or getattr(base, "language_model", None) or base
