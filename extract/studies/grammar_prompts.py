"""The prompts for a map of a grammar's task, which is read with the options of a run."""

from ..maps.prompts.sentences import Sentences
from ..networks.site import INPUT_MARK
from ..runs.preparing.inputs import gather_inputs
from ..runs.settings import Settings
from ..support.errors import RoleRulesError


def grammar_prompts(settings: Settings) -> Sentences:
    frame = settings.prompt or INPUT_MARK
    if frame.count(INPUT_MARK) != 1:
        raise RoleRulesError(f"--prompt must hold {INPUT_MARK} once, where the input goes")
    before, after = frame.split(INPUT_MARK)
    inputs = gather_inputs(settings, {})
    return Sentences.of(inputs.task, inputs.splits, (before, after))
