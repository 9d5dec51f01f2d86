"""`layers`: check what was given, and make a map or a run for each layer."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from .layers_results import Layers
from .maps.claims.finding import map_finding
from .maps.folder import LAYERS, default_folder, open_map, packed, require_ours
from .maps.made_from import CHAT_DATE, MadeFrom
from .maps.prompts.edits import first_edits
from .maps.prompts.pairs import Pairs
from .maps.prompts.reading import read_prompts
from .maps.prompts.sentences import Sentences
from .maps.prompts.template import Template
from .maps.prompts.template_files import Source, filled_answers
from .maps.report.equations import equation_files
from .maps.report.report import map_files
from .maps.steering import key_of, stored
from .networks.loading import kind_of, require_device
from .networks.site import ALL, EACH, INPUT_MARK, layer_number
from .runs.preparing.inputs import gather_inputs
from .runs.settings import Settings, flag_of, make_settings, read_settings, split_objects
from .storage.digests import digest
from .studies.reading.reading import follow_reading
from .studies.scan.scan import scan
from .support import limits
from .support.errors import RoleRulesError, log
from .support.progress import Progress
from .support.threads import with_one_blas_thread

TRIALS = 40
_REVISION = 2  # Raise it when a map would come out otherwise, lest an old one pass for current.
_EXAMPLES = 50
_FOR_ANY_MAP = {
    "network",
    "at",
    "sample",
    "seed",
    "device",
    "blocks",
    "precision",
    "format",
    "input_column",
}
_FOR_SENTENCES = {"grammar", "swappable", "interpreter", "prompt", "lowercase", "skip_unparsed"}
_FOR_SENTENCES |= {"train", "validation", "test", "output_column"}


def layers(
    *,
    prompts: Any = None,
    layers: Sequence[int] | None = None,
    tokenizer: Any = None,
    chat: bool = False,
    chat_options: Mapping[str, Any] | None = None,
    heads: bool = False,
    answers: Sequence[str] | None = None,
    rare_answers: bool = False,
    edited_column: str | None = None,
    trials: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    config: str | Path | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Layers:
    """Map what a language model stores where.

    `prompts` is a file's name, a template as a dict, or a DataFrame of pairs. `network` is a name,
    or a loaded model with its `tokenizer`. `sample` is the number of prompts to fit on.

    Without `prompts` or `at="each"`, it makes a run for each layer. The settings are then those of
    `run`, but for `layer`, and `budget` is for each layer.
    """
    values = read_settings(config) if config else {}
    values |= {key: value for key, value in settings.items() if value is not None}
    if values.pop("layer", ALL) != ALL:
        raise RoleRulesError("choose the layers with --layers, as in --layers 1,7,11")
    progress = progress or Progress()
    if trials is not None and (type(trials) is not int or not 1 <= trials <= limits.TRIALS):
        raise RoleRulesError(
            f"trials must be a whole number from 1 to {limits.TRIALS:,}, but is {trials!r}"
        )
    if chat_options and not chat:
        raise RoleRulesError("--chat-option needs --chat")
    is_for_map = chat or heads or answers or rare_answers or edited_column or trials
    if prompts is None and values.get("at") != EACH:
        if is_for_map or tokenizer:
            raise RoleRulesError(
                "--chat, --heads, --answer, --rare-answers, --edited-column and --trials are for "
                "a map. Give --prompts or --at each."
            )
        return scan(values, layers, out, overwrite, scheduler, workers, progress)
    if scheduler or workers:
        raise RoleRulesError("--scheduler and --workers do not apply to a map")
    network = values.pop("network", None)
    if prompts is None and not tokenizer and not _is_pretrained(network):
        if is_for_map or layers:
            raise RoleRulesError(
                "--chat, --heads, --answer, --rare-answers, --layers and --trials need a "
                "pretrained model"
            )
        values.pop("at")
        checked, objects = split_objects({**values, "network": network})
        path = Path(out or Path("reports", f"layers-{digest(checked.model_dump())[:8]}"))
        return follow_reading(checked, objects, path, overwrite, progress)
    network = (network, tokenizer) if tokenizer else network
    if network is None or isinstance(network, str | Path):
        values["network"] = network = str(network or "")
        if not kind_of(network).has_sites:
            raise RoleRulesError(
                "layers needs a pretrained model: --network hf:NAME, or its folder"
            )
    checked = make_settings(values)
    task = _task(prompts, edited_column, checked)
    if answers is not None:
        task.answers = filled_answers(answers, task, Source("--answer"), "answers")
    options: dict[str, Any] = {
        "chat": _chat_options(chat_options or {}) if chat else None,
        "rare_answers": rare_answers,
        "heads": heads,
        "layers": layers,
        "trials": trials or TRIALS,
        "overwrite": overwrite,
    }
    return _map(task, network, checked, out, progress, **options)


def _chat_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """With a fixed date, and as `prompts.json` will hold them."""
    try:
        return dict(json.loads(json.dumps({"date": CHAT_DATE, **given})))
    except (TypeError, ValueError) as error:
        raise RoleRulesError(f"chat_options must be a dict that JSON can hold: {error}") from None


def _is_pretrained(network: Any) -> bool:
    is_loaded = isinstance(network, tuple | list) or hasattr(network, "name_or_path")
    return is_loaded or (isinstance(network, str | Path) and kind_of(str(network)).has_sites)


def _task(
    prompts: Any, edited_column: str | None, settings: Settings
) -> Template | Pairs | Sentences:
    given: Mapping[str, Any] = settings.model_dump(exclude_defaults=True)
    for key in given.keys() - _FOR_ANY_MAP - (_FOR_SENTENCES if prompts is None else set()):
        raise RoleRulesError(
            f"{flag_of(key)} does not apply to a map{' of --prompts' * (key in _FOR_SENTENCES)}"
        )
    if prompts is not None:
        if settings.at not in (None, EACH):
            raise RoleRulesError(
                f"--prompts maps every position, so it takes no --at {settings.at}"
            )
        return read_prompts(prompts, settings.format, settings.input_column, edited_column)
    if (frame := settings.prompt or INPUT_MARK).count(INPUT_MARK) != 1:
        raise RoleRulesError(f"--prompt must hold {INPUT_MARK} once, where the input goes")
    inputs, (before, after) = gather_inputs(settings, {}), frame.split(INPUT_MARK)
    return Sentences.of(inputs.task, inputs.splits, (before, after))


@with_one_blas_thread
def _map(
    task: Template | Pairs | Sentences,
    network: Any,
    settings: Settings,
    out: str | Path | None,
    progress: Progress,
    *,
    chat: dict[str, Any] | None,
    rare_answers: bool,
    heads: bool,
    layers: Sequence[int] | None,
    trials: int,
    overwrite: bool,
) -> Layers:
    from .maps.patching.behaviour import measure_behaviour, require_likely_answers
    from .maps.patching.language_model import PromptedModel
    from .maps.patching.rounding import precise_enough
    from .maps.pipeline import Mapping
    from .networks.pretrained.borrowing import borrowed

    if out is not None:
        require_ours(Path(out))
    require_device(settings.device)
    random = Random(settings.seed)
    examples = [task.draw(random, "train") for _ in range(_EXAMPLES)]
    edits = list(first_edits(task, settings.seed).values())
    progress.begin("Loading the model")
    with ExitStack() as undo:
        loaded, tokenizer = undo.enter_context(borrowed(network, settings.device, settings.setup))
        prompted = partial(
            PromptedModel,
            loaded,
            tokenizer,
            task,
            examples,
            settings.blocks,
            chat=chat,
            heads=heads,
        )
        model, precision = undo.enter_context(precise_enough(loaded, prompted, edits))
        if not model.is_fast:
            log.info(
                "This model cannot go on from stored keys and values, so each patch runs it whole."
            )
        name = settings.network or loaded.name_or_path or f"the {type(loaded).__name__}"
        depth = model.depth
        chosen = sorted({layer_number(n, depth, name) for n in layers or range(depth + 1)})
        behaviour = measure_behaviour(model, examples)
        if behaviour.answers_share is not None and not rare_answers:
            require_likely_answers(model, examples, behaviour.answers_share)
        weights = model.fingerprint()
        drawn = [task.model_dump(), task.contents, [*map(model.ids, examples)], weights, chat]
        asked = chosen, heads, trials, settings.blocks, settings.sample, settings.seed
        key = digest(_REVISION, drawn, asked, precision.weights, precision.computed)
        made_from = MadeFrom(
            key=key,
            task=task,
            weights=weights,
            outputs=model.sampled_outputs(examples),
            contexts=examples,
            chat=chat is not None,
            chat_options=chat or {},
            heads=heads,
            blocks=settings.blocks,
            precision=precision.weights,
            computed_in=precision.computed,
            floor=precision.floor,
        )
        path = default_folder(made_from) if out is None else Path(out)
        with open_map(path, made_from, overwrite) as folder:
            if not folder.is_finished:
                options = trials, settings.sample, settings.seed, progress, examples
                measured, sites, by_head, fits = Mapping(
                    task, model, folder, chosen, *options
                ).run()
                found = Layers(
                    network=name,
                    at=EACH,
                    prefix=model.prompting.prefix,
                    chat=made_from.chat,
                    chat_options=made_from.chat_options,
                    answers=task.answers,
                    behaviour=behaviour,
                    precision=precision,
                    legend=task.legend,
                    measured=measured,
                    sites=sites,
                    heads=by_head,
                )
                found.finding = map_finding(found)
                text = found.model_dump_json(indent=1) + "\n"
                bilinear = {
                    key_of(r.site): (r, fits[r.site].fit) for r in (*sites, *by_head) if r.sizes
                }
                vectors = packed(stored(fits))
                equations = equation_files(bilinear, examples, vectors)
                folder.finish(vectors, {LAYERS: text, **map_files(found), **equations})
    return Layers(path, network=network)
