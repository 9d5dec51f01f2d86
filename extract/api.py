"""The public functions. `docs/python.md` shows them in use."""

from abc import ABC
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .data.corpus import Assignment, Corpus, InputsLike
from .data.inputs import read_inputs
from .data.roles import read_roles
from .networks.site import ALL, EACH
from .runs.features.parsed import parse
from .runs.role.induction.induce import Induction, in_fixed_order, induce_rules
from .runs.role.induction.shortest import RuleOptions
from .runs.schemes.diff import Difference, compare
from .runs.schemes.rule_list import RuleList
from .runs.schemes.verify import (
    Coverage,
    coverage,
    parsed_language,
    require_aligned,
    require_no_hosts,
)
from .runs.settings import read_toml
from .storage.layers_file import LayersRecord
from .studies.layer_options import checked_options
from .support.errors import RoleRulesError
from .support.progress import Progress
from .support.threads import at_full_speed
from .tasks.registry import DEFAULT_TASK, load_task
from .tasks.task import Task

Inputs = str | Path | Corpus | InputsLike
Roles = str | Path | Assignment | Iterable[Sequence[object]]


def layers(
    *,
    tokenizer: Any = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    config: str | Path | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Any:
    """Map what a language model stores where. The options are those of `rolerules layers`.

    `prompts` is a file's name, a template as a dict, or a DataFrame of pairs. `network` is a name,
    or a loaded model with its `tokenizer`. The result is what `Layers` opens.

    Without `prompts`, `at="each"` maps a grammar's task or follows a recurrent network.
    Otherwise it makes a run for each layer, with the settings of `run`.
    """
    from .studies import layers as commands
    from .studies import mapping

    given = checked_options(read_toml(config), Path(config), Path(config).parent) if config else {}
    given |= {key: value for key, value in options.items() if value is not None}
    if given.pop("layer", ALL) != ALL:
        raise RoleRulesError("choose the layers with --layers, as in --layers 1,7,11")
    if tokenizer is not None:
        given["network"] = (given.get("network"), tokenizer)
    arguments = (given, None if out is None else Path(out), overwrite, progress or Progress())
    if "prompts" not in given and given.get("at") != EACH:
        return commands.scan_command(*arguments)
    if "prompts" not in given and not mapping.is_pretrained(given.get("network")):
        return commands.word_by_word_command(*arguments)
    return mapping.map_command(*arguments)


class Layers(ABC):  # noqa: B024
    """Opens a folder that `layers` wrote: a map, a scan over layers, or a word-by-word analysis.

    The result has the keys of its `layers.json`. With `network`, a map can measure new words.
    """

    def __new__(cls, path: str | Path, /, network: Any = None) -> Any:
        from .maps.opened import Map
        from .studies.reading.results import WordByWord
        from .studies.scan.results import Scan

        folder = Path(path)
        kind = LayersRecord.read(folder).kind
        if kind == "map":
            return Map.open(folder, network)
        return Scan.read(folder) if kind == "scan" else WordByWord.read(folder)


Layers.register(LayersRecord)  # So that whatever `Layers(…)` returns is an instance of `Layers`.


@at_full_speed
def induce(
    inputs: Inputs,
    roles: Roles,
    grammar: str | Path | Task = DEFAULT_TASK,
    *,
    max_rules: int | None = None,
    error_budget: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
    style: str = "shortest",
) -> Induction:
    """Search for ordered rules that give these inputs' words these roles.

    The style is "shortest", or "outline" for short lines below headings.
    """
    task = load_task(grammar)
    parsed = parse(task, _corpus(inputs))
    given = _roles(roles, parsed.corpus)
    require_aligned(parsed, given)
    corpus, given = in_fixed_order(parsed.corpus, given)
    parsed = parse(task, corpus)
    content_classes = task.content_among(map(str, parsed.words.values))
    max_rules = max(60, 2 * given.roles_used) if max_rules is None else max_rules
    options = RuleOptions(max_rules, error_budget, style, seed, effort)
    return induce_rules(parsed, given, content_classes, options)


def verify(rules: RuleList, inputs: Inputs, roles: Roles) -> Coverage:
    """Execute the rules, and compare their roles with the given ones."""
    parsed = parse(rules.task, _corpus(inputs))
    return coverage(rules, parsed, _roles(roles, parsed.corpus))


def diff(
    first: RuleList | Roles, second: RuleList | Roles, inputs: Inputs | None = None
) -> Difference:
    """Compare two rule lists or stored roles, by default over the rules' whole language."""
    lists = [side for side in (first, second) if isinstance(side, RuleList)]
    if inputs is None:
        parsed = parsed_language(lists[0].task) if len(lists) == 2 else None
    else:
        parsed = parse(load_task("none"), _corpus(inputs))
    if parsed is None:
        raise RoleRulesError(
            "give the inputs to compare on (--inputs); "
            "only two rule lists over a finite language need none"
        )
    for rules in lists:
        require_no_hosts(rules.task)
    sides = [
        s.assign(parsed.corpus) if isinstance(s, RuleList) else _roles(s, parsed.corpus)
        for s in (first, second)
    ]
    for side in sides:
        require_aligned(parsed, side)
    return compare(parsed, *sides)


def _corpus(inputs: Inputs) -> Corpus:
    return read_inputs(inputs) if isinstance(inputs, str | Path) else Corpus.of(inputs)


def _roles(roles: Roles, corpus: Corpus) -> Assignment:
    return read_roles(roles, corpus) if isinstance(roles, str | Path) else Assignment.of(roles)
