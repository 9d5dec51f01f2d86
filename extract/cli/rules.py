"""Commands on rules and grammars. None imports torch, unless it is given a network."""

import json
from dataclasses import replace
from pathlib import Path

import typer

from ..data.corpus import Assignment, Corpus
from ..data.inputs import read_inputs
from ..data.roles import format_roles, read_roles
from ..data.text import read_text
from ..data.trees import bracketed
from ..networks.loading import load_network
from ..runs.features.parsed import parse
from ..runs.schemes import exports
from ..runs.schemes.reading import load_rules, parse_rules
from ..runs.schemes.rule_list import RuleList
from ..runs.schemes.verify import Mismatch, check_language, coverage
from ..runs.settings import Settings
from ..support.errors import log
from ..support.wording import counted, percent
from ..tasks.grammars.admission import admit, lowercased
from ..tasks.registry import DEFAULT_TASK, load_task
from ..tasks.task import Task
from . import options as o
from .options import option, with_settings
from .progress import ShownProgress

_LISTED = 10  # How many mismatches are printed, unless --all asks for every one.
_TASK = ("grammar", "features")
_READING = ("input_column", "format", "lowercase")
_FOR_OUTPUTS = "For rules that need the output, if there is no interpreter."
_RULES = o.argument("RULES", "A rules file, or a run's folder for its fitted.rules.")
_INPUTS = option("FILE", "The inputs.", ...)
_ANY_INPUTS = option("FILE", "The inputs. Default: generated from the grammar.")
_ROLES = option("FILE", "One line of roles for each input.", ...)
_ROLE_COLUMN = option("NAME|N", "The column, key or treebank feature that holds the roles.")


def _load(path: Path, given: Settings) -> RuleList:
    """Load a rules file or a run's fitted.rules, with the network for any outputs they need."""
    file = path / "fitted.rules" if path.is_dir() else path
    rules = load_rules(file, given.grammar, features=given.features, interpreter=given.interpreter)
    if rules.needs_output and given.network is not None and given.interpreter is None:
        from ..runs.preparing.tracing import with_network_outputs

        network = load_network(given.network)
        rules = replace(
            rules, task=with_network_outputs(replace(rules.task, interpreter=None), network)
        )
    if rules.caveat:
        log.warning("%s", rules.caveat)
    return rules


def _read(inputs: Path, settings: Settings) -> Corpus:
    corpus = read_inputs(inputs, input_column=settings.input_column, format=settings.format)
    return lowercased(corpus) if settings.lowercase else corpus


def _with_roles(
    corpus: Corpus, roles: Path, column: str | None, task: Task, settings: Settings
) -> tuple[Corpus, Assignment]:
    """Read the roles of `corpus`, and return the inputs that parse together with theirs."""
    given = read_roles(roles, corpus, column=column, format=settings.format)
    kept, skipped = admit(corpus, task.grammar, skip=settings.skip_unparsed)
    if skipped:
        return corpus.take(kept), Assignment.of(given[n] for n in kept)
    return corpus, given


def _print_mismatches(title: str, mismatches: list[Mismatch], limit: int | None) -> None:
    if mismatches:
        print(title)
    for case in mismatches[:limit]:
        words = zip(case.input.split(), case.expected, case.got, case.rules, strict=True)
        marked = (
            word if given == got else f"[{word}: {given}, but rule {rule} gives {got}]"
            for word, given, got, rule in words
        )
        print(f"  line {case.line}:", *marked)
    if limit is not None and len(mismatches) > limit:
        print(f"  and {len(mismatches) - limit:,} more; `rolerules verify --all` lists them")


@with_settings(*_TASK, "error_budget", "seed", "hidden", *_READING, "skip_unparsed")
def induce(
    settings: Settings,
    inputs: Path = _INPUTS,
    roles: Path = _ROLES,
    out: Path = option("RULES", "The rules file to write.", ...),
    max_rules: int | None = option(
        "N", "The default rule counts. Default: 60, or twice the roles.", min=1
    ),
    effort: float = option("X", "Search X times as long.", 1, min=0.01, max=1000),
    style: str = option("shortest|outline", "Outlines put short lines below headings.", "shortest"),
    role_column: str | None = _ROLE_COLUMN,
) -> None:
    """Find the shortest rules that give words their roles."""
    from .. import api
    from ..runs.role.induction.induce import in_fixed_order
    from ..runs.schemes.nesting import in_english
    from ..runs.schemes.portraits import portraits
    from ..runs.schemes.regularities import regularities
    from ..runs.schemes.writing import format_rules

    o.require_distinct(out, inputs, roles, settings.grammar, settings.features)
    grammar = settings.grammar or DEFAULT_TASK
    task = load_task(grammar, hidden=settings.hidden, features=settings.features)
    corpus = _read(inputs, settings)
    corpus, given = in_fixed_order(*_with_roles(corpus, roles, role_column, task, settings))
    search = settings.model_dump(include={"error_budget", "seed"})
    search.update(max_rules=max_rules, effort=effort, style=style)
    with ShownProgress() as progress:
        progress.begin("Searching for rules")
        induced = api.induce(corpus, given, task, **search)
    parsed = parse(task, corpus)
    content = task.content_among(map(str, parsed.words.values))
    names = {p.role: str(p) for p in portraits(parsed, induced.rules.assign(parsed), content)}
    text = format_rules(induced.rules, content_classes=content, names=names)
    o.emit(text, out)
    saved = parse_rules(text, task=task)
    covered = coverage(saved, parsed, given)
    print(in_english(saved, names), "\n".join(regularities(parsed, given)), sep="\n\n")
    print(f"\n{covered}\n{induced.quality.statement}\n{check_language(saved, parsed)}")
    _print_mismatches("Exceptions:", sorted(covered.mismatches, key=lambda c: c.line), _LISTED)


@with_settings(*_TASK, *_READING, "interpreter", network=_FOR_OUTPUTS)
def assign(settings: Settings, rules: Path = _RULES, inputs: Path = _INPUTS) -> None:
    """Print one line of roles for each input.

    Where each word has a state, an input gets a line for each word as the host, then a blank one.
    """
    loaded = _load(rules, settings)
    parsed = parse(loaded.task, _read(inputs, settings))
    lines = format_roles(loaded.assign(parsed)).splitlines(keepends=True)
    if loaded.task.hosting:
        for state in parsed.last_states:
            lines[state] += "\n"
    print(*lines, sep="", end="")


@with_settings(*_TASK, *_READING, "skip_unparsed", "interpreter", network=_FOR_OUTPUTS)
def verify(
    settings: Settings,
    rules: Path = _RULES,
    inputs: Path = _INPUTS,
    roles: Path = _ROLES,
    min_exact: float | None = o.share("Exit with 1 if exact match is below this share."),
    as_json: bool = o.JSON,
    show_all: bool = o.flag("--all", "List every mismatching input."),
    role_column: str | None = _ROLE_COLUMN,
) -> None:
    """Execute rules, and compare them with stored roles."""
    loaded = _load(rules, settings)
    everything = _read(inputs, settings)
    corpus, given = _with_roles(everything, roles, role_column, loaded.task, settings)
    parsed = parse(loaded.task, corpus)
    covered = coverage(loaded, parsed, given)
    language = check_language(loaded, parsed)
    if as_json:
        more = {"skipped": len(everything) - len(corpus), "language": language.model_dump()}
        print(json.dumps({**covered.model_dump(), **more}, indent=1))
    else:
        print(f"{'No.':>4}{'Words':>9}{'Errors':>8}  Rule")
        for use in covered.by_rule:
            print(f"{use.number:>4}{use.support:>9,}{use.errors:>8,}  {use.rule}")
        _print_mismatches("\nMismatches:", covered.mismatches, None if show_all else _LISTED)
        print(f"\n{language}\n{covered}")
    if min_exact is not None and covered.exact_match < min_exact:
        exact = percent(covered.exact_match, 2)
        log.warning("exact match is %s, below --min-exact %s", exact, min_exact)
        raise typer.Exit(1)


@with_settings(*_TASK, "interpreter", network=_FOR_OUTPUTS)
def explain(
    settings: Settings, rules: Path = _RULES, words: list[str] = o.argument("INPUT", "One input.")
) -> None:
    """Show one input's parse, roles, and the rules that fired."""
    loaded = _load(rules, settings)
    parsed = parse(loaded.task, [" ".join(words)])
    tokens = parsed.inputs[0]
    reasons = iter(loaded.reasons(parsed))  # One for each word of each state, in a flat list.
    print(bracketed(parsed.shapes[0].root, tokens))
    for host, roles in enumerate(loaded.assign(parsed).rows()):
        print(f"\nThe state at word {host + 1}, {tokens[host]}:" if loaded.task.hosting else "")
        for word, role, reason in zip(tokens, roles, reasons, strict=False):
            print(f"{word:<{max(map(len, tokens))}}  role {role:<{max(map(len, roles))}}  {reason}")


@with_settings(*_TASK)
def export(
    settings: Settings,
    rules: Path = _RULES,
    to: str = option("FORM", f"One of {', '.join(exports.FORMS)}.", "english"),
    out: Path | None = o.OUT,
) -> None:
    """Write rules as English, JSON, Python or LaTeX."""
    loaded = _load(rules, settings)
    sources = rules, rules / "fitted.rules", loaded.task.grammar.source, settings.features
    o.require_distinct(out, *sources)
    o.emit(exports.export(loaded, to), out)


@with_settings(*_TASK, *_READING, "interpreter", network=_FOR_OUTPUTS)
def diff(
    settings: Settings,
    first: Path = o.argument("A", "A rules file, or a file of roles for --inputs."),
    second: Path = o.argument("B", "Another. scan-appendix-a5 is bundled."),
    inputs: Path | None = _ANY_INPUTS,
    as_json: bool = o.JSON,
) -> None:
    """Compare two role schemes, up to a renaming of roles."""
    from .. import api

    def rules_or_roles_file(path: Path) -> RuleList | Path:
        """Load a run's folder, a bundled name or a rules file, known by its suffix or heading."""
        is_rules = not path.is_file() or path.suffix == ".rules"
        return _load(path, settings) if is_rules or "rolerules" in read_text(path).split() else path

    schemes = rules_or_roles_file(first), rules_or_roles_file(second)
    result = api.diff(*schemes, _read(inputs, settings) if inputs else None)
    if as_json:
        print(result.model_dump_json(indent=1))
        return
    print("Renaming, A to B: " + ", ".join(f"{a} → {b}" for a, b in result.renaming.items()))
    for title, divisions in (
        ("Roles of A that B splits", result.splits),
        ("Roles of B that merge roles of A", result.merges),
    ):
        print(f"\n{title}:{'' if divisions else ' none'}")
        for division in divisions:
            print(f"  {division.role}")
            for part in division.parts:
                print(f"    {part.role}: {counted(part.words, 'word')}, such as {part.example}")
    for example in result.examples:
        print(f"\n{example.input}\n  A: {' '.join(example.first)}\n  B: {' '.join(example.second)}")
    print(
        f"\nUnder that renaming, they agree on {percent(result.word_agreement, 2)} of the words "
        f"and {percent(result.input_agreement, 2)} of {counted(result.inputs, 'input')}."
    )


@with_settings("features", *_READING)
def check_grammar(
    settings: Settings,
    grammar: str = o.argument("GRAMMAR", "A lark file, or a bundled name.", DEFAULT_TASK),
    inputs: Path | None = _ANY_INPUTS,
) -> None:
    """Show a grammar's parses, classes, features and ambiguity.

    Exits with 1 if some input does not parse.
    """
    from ..runs.report.grammar import grammar_report

    task = load_task(grammar, features=settings.features)
    text, all_parse = grammar_report(task, _read(inputs, settings) if inputs else None)
    print(text)
    if not all_parse:
        raise typer.Exit(1)


COMMANDS = (induce, assign, verify, explain, export, diff, check_grammar)
