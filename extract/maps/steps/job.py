"""Set a map up: load the model, check that it suits the prompts, and open the folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ...networks.loading import require_device
from ...networks.pretrained.borrowing import borrowed
from ...networks.site import Setup, layer_number
from ...storage.digests import digest
from ...support.errors import log
from ...support.progress import Progress
from ...support.wording import counted
from ..folder import MapFolder, open_folder, require_ours
from ..origin import Origin
from ..patching.behaviour import measure_behaviour, require_likely_answers
from ..patching.language_model import PromptedModel
from ..patching.patches import Patches
from ..patching.rounding import precise_enough
from ..patching.turns import by_turns
from ..prompts.correct import drawn_prompts
from ..prompts.edits import first_edits
from ..prompts.prompt import Prompt, Prompts
from ..results import Behaviour, Precision
from ..settings import NO_EFFECT, MapSettings
from ..sites import NOUNS, Site

_REVISION = 11  # Raise it when the method changes, lest an old map pass for a current one.
_HELD_BYTES = 2**28  # For the logits of the sites that take turns.
T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """All that the steps of one map work with. Its `settings` list the layers to map."""

    network: str
    task: Prompts
    settings: MapSettings
    model: PromptedModel
    behaviour: Behaviour
    origin: Origin
    folder: MapFolder
    progress: Progress

    @property
    def layers(self) -> list[int]:
        return self.settings.layers or []

    @property
    def contexts(self) -> Sequence[Prompt]:
        return self.origin.contexts

    def by_layer(self, works: Mapping[Site, Callable[[], T]], patches: Patches) -> dict[Site, T]:
        """Do some work for each site. Those of a layer take turns, and so share batches."""
        results: dict[Site, T] = {}
        at_once = max(1, _HELD_BYTES // patches.before.nbytes)
        for layer in sorted({site.layer for site in works}):
            sites = [site for site in works if site.layer == layer]
            for start in range(0, len(sites), at_once):
                some = sites[start : start + at_once]
                results.update(zip(some, by_turns([works[site] for site in some]), strict=True))
                self.progress.advance(sum(map(patches.cost, some)))
        return {site: results[site] for site in works}

    @staticmethod
    def counted(sites: Sequence[Site]) -> str:
        """Count some sites of one kind, for the line of progress."""
        return counted(len(sites), NOUNS[sites[0].part.kind])


@contextmanager
def open_job(
    network: Any,
    task: Prompts,
    settings: MapSettings,
    out: Path | None,
    overwrite: bool,
    progress: Progress,
) -> Iterator[Job]:
    """Give the job while the model is borrowed and the folder is locked."""
    if out is not None:
        require_ours(out)
    require_device(settings.device)
    contexts = drawn_prompts(task, settings.seed, settings.contexts)
    edits = list(first_edits(task, settings).values())
    progress.begin("Loading the model")
    with ExitStack() as stack:
        setup = Setup(precision=settings.precision)
        loaded, tokenizer = stack.enter_context(borrowed(network, settings.device, setup))
        name = network if isinstance(network, str) else _name_of(loaded)
        prompted = partial(
            PromptedModel,
            loaded,
            tokenizer,
            task,
            contexts,
            settings.blocks,
            chat=settings.template_options,
            parts=settings.kinds,
        )
        model, precision = stack.enter_context(precise_enough(loaded, prompted, edits, settings))
        task.answers = task.answers or list(model.readout.labels) or None
        task.is_read_whole = model.sees_later
        contexts = drawn_prompts(task, settings.seed, settings.contexts)  # They now know that.
        if not model.is_fast and not model.sees_later:
            log.info(
                "This model cannot go on from stored keys and values, so a patch runs every token."
            )
        asked = settings.layers or range(model.depth + 1)
        layers = sorted({layer_number(layer, model.depth, name) for layer in asked})
        settings = settings.model_copy(update={"layers": layers})
        behaviour = measure_behaviour(model, list(dict.fromkeys(contexts)))
        if not settings.rare_answers:
            require_likely_answers(model, contexts, behaviour, settings)
        origin = _origin(task, settings, model, contexts, precision)
        folder = stack.enter_context(open_folder(out, origin, settings, overwrite))
        yield Job(name, task, settings, model, behaviour, origin, folder, progress)


def _name_of(loaded: Any) -> str:
    return str(loaded.name_or_path or f"the {type(loaded).__name__}")


def _origin(
    task: Prompts,
    settings: MapSettings,
    model: PromptedModel,
    contexts: Sequence[Prompt],
    precision: Precision,
) -> Origin:
    weights = model.fingerprint()
    asked = drawn_prompts(task, settings.seed, settings.most_prompts)  # They stand for a function.
    key = digest(
        _REVISION,
        settings.model_dump(exclude=NO_EFFECT),
        [task.model_dump(), task.contents, [task.correct_answers(p) for p in asked]],
        [model.ids(prompt) for prompt in contexts],  # They stand for the tokenizer.
        [weights, precision.weights, precision.computed],
    )
    return Origin(
        key=key,
        task=task,
        contexts=contexts,
        weights=weights,
        outputs=model.sampled_outputs(contexts),
        precision=precision,
        chat=settings.template_options,
        parts=settings.kinds,
        blocks=settings.blocks,
    )
