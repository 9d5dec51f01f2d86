"""Commands on rules and grammars. None imports torch, unless it is given a network."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..features.parsed import parse
from ..schemes.exports import FORMS, export_rules
from ..support.errors import log
from ..support.wording import counted, percent
from . import options as o
from .options import option

if TYPE_CHECKING:
    from ..data.corpus import Assignment, Corpus
    from ..schemes.rule_list import RuleList
    from ..tasks.task import Task

_LISTED = 10
TracedNetwork = Annotated[
    str | None,
    option("FILE.py:FACTORY", "For rules that need the output, if there is no interpreter."),
]
MaybeInputs = Annotated[
    Path | None, option("FILE", "The inputs. Default: generated from the grammar.")
]


def _load(
    path: Path,
    grammar: str | None,
    features: str | None,
    interpreter: str | None = None,
    network: str | None = None,
) -> RuleList:
    from ..schemes.reading import load_rules

    file = path / "fitted.rules" if path.is_dir() else path
    rules = load_rules(file, grammar, features=features, interpreter=interpreter)
    if rules.needs_output and network is not None and interpreter is None:
        from ..networks.loading import load_network
        from ..store.stages.base.tracing import asking
        from ..tasks.registry import tree_of_task

        loaded = load_network(network, tree_for=tree_of_task)
        rules = replace(rules, task=asking(replace(rules.task, interpreter=None), loaded))
    if rules.caveat:
        log.warning("%s", rules.caveat)
    return rules


def _parsing(
    corpus: Corpus, given: Assignment, task: Task, skip: bool
) -> tuple[Corpus, Assignment]:
    from ..data.corpus import Assignment
    from ..tasks.grammars.admission import admit

    rows, skipped = admit(corpus, task.grammar, skip=skip)
    if not skipped:
        return corpus, given
    return corpus.take(rows), Assignment.of(given[row] for row in rows)


def _mismatch_lines(mismatches: list[Any], limit: int | None) -> list[str]:
    lines = [
        f"  line {case.line}: "
        + " ".join(
            word if given == got else f"[{word}: {given}, but rule {rule} gives {got}]"
            for word, given, got, rule in zip(
                case.input.split(), case.expected, case.got, case.rules, strict=True
            )
        )
        for case in mismatches[:limit]
    ]
    more = len(mismatches) - len(lines)
    return lines + [f"  and {more:,} more; `rolerules verify --all` lists them"] * (more > 0)


def induce(
    inputs: o.Inputs,
    roles: o.Roles,
    out: Annotated[Path, option("RULES", "The rules file to write.")],
    grammar: o.Grammar = None,
    max_rules: Annotated[
        int | None, option("N", "The default rule counts. Default: 60, or twice the roles.", min=1)
    ] = None,
    error_budget: o.ErrorBudget = None,
    effort: Annotated[
        float, option("X", "Search X times as long. Default: 1.", min=0.01, max=1000)
    ] = 1.0,
    style: Annotated[
        str,
        option("shortest|outline", "An outline has short lines below headings. Default: shortest."),
    ] = "shortest",
    seed: o.Seed = None,
    hidden: o.Hidden = None,
    features: o.Features = None,
    input_column: o.InputColumn = None,
    format: o.FileFormat = None,
    lowercase: o.Lowercase = False,
    role_column: o.RoleColumn = None,
    skip_unparsed: o.SkipUnparsed = False,
) -> None:
    """Find the shortest rules that give words their roles."""
    from .. import api
    from ..data.roles import read_roles
    from ..role.induction.induce import in_fixed_order
    from ..schemes.describe import regularities, role_names
    from ..schemes.nesting import in_english
    from ..schemes.reading import parse_rules
    from ..schemes.verify import check_language, coverage
    from ..schemes.writing import format_rules
    from ..tasks.registry import DEFAULT_TASK, load_task

    o.require_distinct(out, inputs, roles, grammar, features)
    task = load_task(grammar or DEFAULT_TASK, hidden=o.names(hidden), features=features)
    corpus = o.read(inputs, input_column, lowercase, format)
    given = read_roles(roles, corpus, column=role_column, format=format)
    corpus, given = in_fixed_order(*_parsing(corpus, given, task, skip_unparsed))
    with o.showing_progress() as progress:
        progress.begin("Searching for rules")
        found = api.induce(
            corpus,
            given,
            task,
            max_rules=max_rules,
            error_budget=error_budget,
            seed=seed or 0,
            effort=effort,
            style=style,
        )
    parsed = parse(task, corpus)
    content = task.content_classes(map(str, parsed.words.values))
    names = role_names(parsed, found.rules.assign(parsed), task, content)
    text = format_rules(found.rules, hidden=content, names=names)
    o.emit(text, out)
    saved = parse_rules(text, task=task)
    covered = coverage(saved, parsed, given)
    print(in_english(saved, names), "\n".join(regularities(parsed, given)), sep="\n\n")
    print(f"\n{covered}\n{found.quality.statement}\n{check_language(saved, parsed)}")
    if covered.mismatches:
        by_line = sorted(covered.mismatches, key=lambda case: case.line)
        print("Exceptions:", *_mismatch_lines(by_line, _LISTED), sep="\n")


def assign(
    rules: o.RulesFile,
    inputs: o.Inputs,
    grammar: o.Grammar = None,
    features: o.Features = None,
    input_column: o.InputColumn = None,
    format: o.FileFormat = None,
    lowercase: o.Lowercase = False,
    interpreter: o.Interpreter = None,
    network: TracedNetwork = None,
) -> None:
    """Print one line of roles for each input.

    Where each word has a state, an input gets a line for each word as the host, then a blank one.
    """
    from ..data.roles import format_roles

    loaded = _load(rules, grammar, features, interpreter, network)
    parsed = parse(loaded.task, o.read(inputs, input_column, lowercase, format))
    lines = format_roles(loaded.assign(parsed)).splitlines(keepends=True)
    for state in parsed.last_states if loaded.task.hosting else ():
        lines[state] += "\n"
    print(*lines, sep="", end="")


def verify(
    rules: o.RulesFile,
    inputs: o.Inputs,
    roles: o.Roles,
    grammar: o.Grammar = None,
    min_exact: Annotated[
        float | None, o.share("Exit with 1 if exact match is below this share.")
    ] = None,
    as_json: o.Json = False,
    show_all: Annotated[bool, o.flag("--all", "List every mismatching input.")] = False,
    features: o.Features = None,
    input_column: o.InputColumn = None,
    format: o.FileFormat = None,
    lowercase: o.Lowercase = False,
    role_column: o.RoleColumn = None,
    skip_unparsed: o.SkipUnparsed = False,
    interpreter: o.Interpreter = None,
    network: TracedNetwork = None,
) -> None:
    """Execute rules, and compare them with stored roles."""
    from ..data.roles import read_roles
    from ..schemes.verify import check_language, coverage

    loaded = _load(rules, grammar, features, interpreter, network)
    everything = o.read(inputs, input_column, lowercase, format)
    given = read_roles(roles, everything, column=role_column, format=format)
    corpus, given = _parsing(everything, given, loaded.task, skip_unparsed)
    parsed = parse(loaded.task, corpus)
    covered, language = coverage(loaded, parsed, given), check_language(loaded, parsed)
    if as_json:
        more = {"skipped": len(everything) - len(corpus), "language": language.model_dump()}
        print(json.dumps({**covered.model_dump(), **more}, indent=1))
    else:
        print(f"{'No.':>4}{'Words':>9}{'Errors':>8}  Rule")
        for use in covered.by_rule:
            print(f"{use.number:>4}{use.support:>9,}{use.errors:>8,}  {use.rule}")
        if covered.mismatches:
            print(
                "\nMismatches:",
                *_mismatch_lines(covered.mismatches, None if show_all else _LISTED),
                sep="\n",
            )
        print(f"\n{language}\n{covered}")
    if min_exact is not None and covered.exact_match < min_exact:
        log.warning(
            "exact match is %s, below --min-exact %s", percent(covered.exact_match, 2), min_exact
        )
        raise typer.Exit(1)


def explain(
    rules: o.RulesFile,
    words: Annotated[
        list[str], typer.Argument(metavar="INPUT", help="One input.", show_default=False)
    ],
    grammar: o.Grammar = None,
    features: o.Features = None,
    interpreter: o.Interpreter = None,
    network: TracedNetwork = None,
) -> None:
    """Show one input's parse, roles, and the rules that fired."""
    from ..data.trees import bracketed

    loaded = _load(rules, grammar, features, interpreter, network)
    parsed = parse(loaded.task, [" ".join(words)])
    tokens, reasons = parsed.inputs[0], iter(loaded.reasons(parsed))
    print(bracketed(parsed.shapes[0].root, tokens))
    for host, roles in enumerate(loaded.assign(parsed).rows()):
        print(f"\nThe state at word {host + 1}, {tokens[host]}:" if loaded.task.hosting else "")
        for word, role, reason in zip(tokens, roles, reasons, strict=False):
            print(f"{word:<{max(map(len, tokens))}}  role {role:<{max(map(len, roles))}}  {reason}")


def export(
    rules: o.RulesFile,
    to: Annotated[str, option("FORM", f"One of {', '.join(FORMS)}. Default: english.")] = "english",
    out: o.Out = None,
    grammar: o.Grammar = None,
    features: o.Features = None,
) -> None:
    """Write rules as English, JSON, Python or LaTeX."""
    loaded = _load(rules, grammar, features)
    o.require_distinct(out, rules, rules / "fitted.rules", loaded.task.grammar.source, features)
    o.emit(export_rules(loaded, to), out)


def diff(
    first: Annotated[
        Path, typer.Argument(metavar="A", help="A rules file, or a file of roles for --inputs.")
    ],
    second: Annotated[
        Path, typer.Argument(metavar="B", help="Another. scan-appendix-a5 is bundled.")
    ],
    inputs: MaybeInputs = None,
    grammar: o.Grammar = None,
    features: o.Features = None,
    as_json: o.Json = False,
    interpreter: o.Interpreter = None,
    network: TracedNetwork = None,
    input_column: o.InputColumn = None,
    format: o.FileFormat = None,
) -> None:
    """Compare two role schemes, up to a renaming of roles."""
    from .. import api
    from ..data.text import read_text

    def side(path: Path) -> RuleList | Path:
        is_roles = (
            path.is_file()
            and path.suffix != ".rules"
            and "rolerules" not in read_text(path).split()
        )
        return path if is_roles else _load(path, grammar, features, interpreter, network)

    found = api.diff(
        side(first), side(second), inputs and o.read(inputs, input_column, False, format)
    )
    if as_json:
        print(found.model_dump_json(indent=1))
        return
    print("Renaming, A to B: " + ", ".join(f"{a} → {b}" for a, b in found.renaming.items()))
    for title, divisions in (
        ("Roles of A that B splits", found.splits),
        ("Roles of B that merge roles of A", found.merges),
    ):
        print(f"\n{title}:{'' if divisions else ' none'}")
        for division in divisions:
            print(f"  {division.role}")
            for part in division.parts:
                print(f"    {part.role}: {counted(part.words, 'word')}, such as {part.example}")
    for example in found.examples:
        print(f"\n{example.input}\n  A: {' '.join(example.first)}\n  B: {' '.join(example.second)}")
    print(
        f"\nUnder that renaming, they agree on {percent(found.word_agreement, 2)} of the words and "
        f"{percent(found.input_agreement, 2)} of {counted(found.inputs, 'input')}."
    )


def check_grammar(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="GRAMMAR", help="A lark file, or a bundled name.", show_default=False
        ),
    ] = None,
    inputs: MaybeInputs = None,
    grammar: Annotated[str | None, typer.Option(hidden=True)] = None,
    features: o.Features = None,
    input_column: o.InputColumn = None,
    format: o.FileFormat = None,
    lowercase: o.Lowercase = False,
) -> None:
    """Show a grammar's parses, classes, features and ambiguity.

    Exits with 1 if some input does not parse.
    """
    from ..report.grammar import grammar_report
    from ..tasks.registry import DEFAULT_TASK, load_task

    task = load_task(name or grammar or DEFAULT_TASK, features=features)
    text, all_parse = grammar_report(
        task, o.read(inputs, input_column, lowercase, format) if inputs else None
    )
    print(text)
    if not all_parse:
        raise typer.Exit(1)


COMMANDS = (induce, assign, verify, explain, export, diff, check_grammar)
