"""Load a model and its tokenizer. Neither a pickle nor a model's own code is ever loaded."""

import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ...data.text import pickle_refusal
from ...support.errors import RoleRulesError, log
from ...support.wording import counted
from ..site import AUTO
from .readouts import MASKED, readout_of

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
_WEIGHTS_SHARE = 0.75  # The most of a device's free memory that weights may take.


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
    if isinstance(cause, errors.RevisionNotFoundError):
        return "the hub shows no such branch, tag or commit of it."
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


def _located(name: str) -> tuple[str, dict[str, Any]]:
    """Split NAME@REVISION into the name, and the options with which to load from it."""
    repository, _, revision = name.partition("@")
    if Path(name).exists() or not revision:
        return name, {"trust_remote_code": False}
    if Path(repository).exists():
        raise RoleRulesError(f"{repository} is a folder, so it has no revision {revision!r}")
    return repository, {"trust_remote_code": False, "revision": revision}


def load_model(
    name: str, device: str, precision: str, *, with_readout: bool, with_mask: bool = False
) -> tuple[Any, Any]:
    """Load a model and its tokenizer, which may be an adapter's.

    `with_readout` adds a head that writes or classifies, and `with_mask` one that fills in a mask,
    if it was saved with one.
    """
    source, options = _located(name)
    with _loading(name) as transformers:
        if transformers.utils.find_adapter_config_file(source, revision=options.get("revision")):
            load = partial(load_model, with_readout=with_readout, with_mask=with_mask)
            return _adapted(source, options, lambda base: load(base, device, precision))
        config = transformers.AutoConfig.from_pretrained(source, **options)
        saved_as = config.architectures[0] if config.architectures else ""
        readout = readout_of(saved_as, config) if with_readout else None
        auto_class = readout.auto_class if readout else "AutoModel"
        if with_mask and saved_as.endswith(MASKED):
            auto_class = "AutoModelForMaskedLM"
        model_class = getattr(transformers, auto_class)
        # An Auto class would add a decoder to a T5EncoderModel, and lacks some multimodal models.
        if saved_as.endswith("EncoderModel") or type(config) not in model_class._model_mapping:
            model_class = getattr(transformers, saved_as, model_class)
        model, report = model_class.from_pretrained(
            source,
            use_safetensors=True,
            dtype=getattr(torch, precision),
            output_loading_info=True,
            **options,
            **(_spreading() if device == AUTO else {}),
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
    unused: tuple[str, ...] = ()  # The parts that never run, and so may lack weights.
    if auto_class == "AutoModel":
        unused = ("pooler.", "decoder.") if config.is_encoder_decoder else ("pooler.",)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise RoleRulesError(
            f"{name} has no weights for {counted(len(missing), 'part')} of a "
            f"{type(model).__name__}, such as {missing[0]}, so they would be random. "
            "Wrap the model as FILE.py:FACTORY."
        )
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise RoleRulesError(f"{name} has no tokenizer. Save one there with its save_pretrained.")
    if device != AUTO:
        return model.to(device).eval(), tokenizer
    places = {"disk" if weights.is_meta else str(weights.device) for weights in model.parameters()}
    if places != {"cpu"}:
        log.info("The model's weights are on: %s.", ", ".join(sorted(places)))
    return model.eval(), tokenizer


def _spreading() -> dict[str, Any]:
    """Have accelerate fill each device in turn, and leave room on it for the work."""
    from accelerate.utils import get_max_memory

    room = {device: int(_WEIGHTS_SHARE * free) for device, free in get_max_memory().items()}
    return {"device_map": "sequential", "max_memory": room}


def _adapted(
    source: str, options: dict[str, Any], load: Callable[[str], tuple[Any, Any]]
) -> tuple[Any, Any]:
    """Load the model that an adapter names, and put the adapter into it."""
    import peft
    from transformers import AutoTokenizer
    from transformers.utils.hub import has_file

    revision = options.get("revision")
    config = peft.PeftConfig.from_pretrained(source, revision=revision)
    if not has_file(source, "adapter_model.safetensors", revision=revision):
        raise pickle_refusal(f"{source}/adapter_model.bin")
    model, tokenizer = load(f"{config.base_model_name_or_path}@{config.revision or ''}".rstrip("@"))
    needs_head = config.task_type == "SEQ_CLS" and not hasattr(model, "num_labels")
    if config.is_prompt_learning or needs_head:
        raise RoleRulesError(
            f"the adapter {source} adds virtual tokens or a head of its own. Only those inside the "
            "model's layers, such as LoRA, are loaded."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*missing adapter keys")
        adapted = peft.PeftModel.from_pretrained(model, source, revision=revision)
    if has_file(source, "tokenizer_config.json", revision=revision):
        tokenizer = AutoTokenizer.from_pretrained(source, **options)
    return adapted.get_base_model().eval(), tokenizer


def load_sentence_model(name: str, device: str, precision: str) -> Any | None:
    """Load a model of sentence-transformers. Give None if `name` is another kind of model."""
    source, options = _located(name)
    with _loading(name):
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.util import load_file_path

        find = partial(load_file_path, source, revision=options.get("revision"))
        listing = find("modules.json")
        modules = json.loads(Path(listing).read_text(encoding="utf-8")) if listing else []
        if not modules:
            return None
        if modules[0]["type"].endswith(".Transformer") and not modules[0]["path"]:
            load_model(name, "cpu", precision, with_readout=False)  # Raises if weights are missing.
        for folder in (module["path"] for module in modules if module["path"]):
            is_safe = find(f"{folder}/model.safetensors")
            if not is_safe and find(f"{folder}/pytorch_model.bin"):
                raise pickle_refusal(f"{name}/{folder}/pytorch_model.bin")
        weights = {"use_safetensors": True, "dtype": getattr(torch, precision)}
        return SentenceTransformer(source, device=device, model_kwargs=weights, **options).eval()
