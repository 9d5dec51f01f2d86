"""Load a model and its tokenizer. Neither a pickle nor a model's own code is ever loaded."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ...data.text import pickle_refusal
from ...support.errors import RoleRulesError
from ...support.wording import counted
from .readouts import readout_of

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    """Yield the transformers library, and turn whatever it raises into a message."""
    # Otherwise transformers asks the hub to open a pull request on a model with no safetensors.
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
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
    except Exception as error:  # The hub, the file formats and the models raise many types.
        raise RoleRulesError(f"cannot load the model {name}: {_cause(error)}") from None
    finally:
        if before is None:
            del os.environ[_NO_CONVERSION]
        else:
            os.environ[_NO_CONVERSION] = before


def _cause(error: Exception) -> str:
    """Say why loading failed. The library's own message may advise options that rolerules lacks."""
    from huggingface_hub import errors

    message = str(error).strip()
    cause: BaseException | None = error
    while cause and not isinstance(cause, errors.HfHubHTTPError | errors.HFValidationError):
        cause = cause.__cause__
    if isinstance(cause, errors.GatedRepoError):
        return (
            "it is gated. Ask for access on its page at the hub, and log in with `hf auth login`."
        )
    if isinstance(cause, errors.RepositoryNotFoundError | errors.HFValidationError):
        return (
            "there is no such folder, and the hub shows no model of that name. If it is private, "
            "log in with `hf auth login`."
        )
    if isinstance(cause, errors.HfHubHTTPError):
        return f"the hub answers {cause.response.status_code} {cause.response.reason_phrase}."
    if "trust_remote_code" in message:
        return (
            "it needs code of its own, which rolerules does not run. Load it in Python, and give "
            "network=(model, tokenizer)."
        )
    if "file named model.safetensors" in message:
        return (
            "it has no weights as safetensors, and rolerules loads no pickle, such as a .bin file. "
            "If you trust the model, load it in Python, and save it again with save_pretrained."
        )
    return message.split("\n")[0]


def load_model(name: str, device: str, precision: str, *, with_readout: bool) -> tuple[Any, Any]:
    """Load a model and its tokenizer. `with_readout` adds its head, if it was saved with one."""
    with _loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        saved_as = config.architectures[0] if config.architectures else ""
        readout = readout_of(saved_as, config) if with_readout else None
        model_class = getattr(transformers, readout.auto_class if readout else "AutoModel")
        # An Auto class would add a decoder to a T5EncoderModel, and lacks some multimodal models.
        if saved_as.endswith("EncoderModel") or type(config) not in model_class._model_mapping:
            model_class = getattr(transformers, saved_as, model_class)
        model, report = model_class.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=getattr(torch, precision),
            output_loading_info=True,
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    unused: tuple[str, ...] = ()  # The parts that never run, and so may lack weights.
    if not readout:
        unused = ("pooler.", "decoder.") if config.is_encoder_decoder else ("pooler.",)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise RoleRulesError(
            f"{name} has no weights for {counted(len(missing), 'part')} of a "
            f"{type(model).__name__}, such as {missing[0]}, so they would be random. "
            "Wrap the model as FILE.py:FACTORY."
        )
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise RoleRulesError(f"{name} has no tokenizer. Save one there with its save_pretrained.")
    return model.to(device).eval(), tokenizer


def load_sentence_model(name: str, device: str, precision: str) -> Any | None:
    """Load a model of sentence-transformers. Give None if `name` is another kind of model."""
    with _loading(name):
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.util import load_file_path

        listing = load_file_path(name, "modules.json")
        modules = json.loads(Path(listing).read_text(encoding="utf-8")) if listing else []
        if not modules:
            return None
        if modules[0]["type"].endswith(".Transformer") and not modules[0]["path"]:
            load_model(name, "cpu", precision, with_readout=False)  # Raises if weights are missing.
        for folder in (module["path"] for module in modules if module["path"]):
            is_safe = load_file_path(name, f"{folder}/model.safetensors")
            if not is_safe and load_file_path(name, f"{folder}/pytorch_model.bin"):
                raise pickle_refusal(f"{name}/{folder}/pytorch_model.bin")
        weights = {"use_safetensors": True, "dtype": getattr(torch, precision)}
        return SentenceTransformer(
            name, device=device, trust_remote_code=False, model_kwargs=weights
        ).eval()
