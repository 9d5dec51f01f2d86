"""Read a rules file. `docs/rules.md` describes the format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import takewhile
from pathlib import Path

from ...data.hosts import Hosting
from ...data.text import read_text
from ...support.errors import RoleRulesError, place
from ...tasks.registry import is_bundled, load_task, task_of_text
from ...tasks.task import FeatureFunction, Interpreter, Task
from .formula import Formula
from .formula_reading import GROUP, FormulaReader
from .language import Rule
from .lines import RulesLine, read_feature, read_test, read_value
from .rule_list import RuleList
from .writing import FORMAT, GRAMMAR_MARK

_VALUE_GROUP = re.compile(rf"\s*{GROUP}")  # A line `NAME: VALUE, …` below a factor.


def load_rules(
    path: str | Path,
    grammar: str | Path | Task | None = None,
    *,
    features: FeatureFunction | str | None = None,
    interpreter: Interpreter | str | None = None,
) -> RuleList:
    """Read a rules file, or a bundled one by name. `grammar` replaces the one that it records.

    `interpreter` is for rules that use the output's features.
    """
    bundled = files("rolerules.grammar").joinpath(f"{Path(path).name}.rules")
    if str(path) == Path(path).name and not Path(path).exists() and bundled.is_file():
        text = bundled.read_text(encoding="utf-8")
    else:
        text = read_text(path)
    task = None if grammar is None else load_task(grammar)
    rules = parse_rules(text, str(path), task)
    return replace(rules, task=load_task(rules.task, features=features, interpreter=interpreter))


def parse_rules(text: str, source: str = "the rules", task: Task | None = None) -> RuleList:
    """Read a rules file's text. `source` names it in errors, and `task` replaces its grammar."""
    rows = text.split("\n")
    mark = next((n for n, row in enumerate(rows) if row.strip() == GRAMMAR_MARK), len(rows))
    lines = [RulesLine(row, place(source, n)) for n, row in enumerate(rows[:mark], start=1)]
    lines = [line for line in lines if not line.at_end()]
    if not lines:
        raise RoleRulesError(f"{source} holds no rules")
    _check_version(lines.pop(0))
    task = _pop_task_lines(lines, task, source, embedded="\n".join(rows[mark + 1 :]))
    rules, formula = _read_body(lines, task)
    if not formula and (not rules or rules[-1].tests):
        where = lines[-1].where if lines else source
        raise RoleRulesError(
            f"{where}: the last rule must be a default: 'role NAME otherwise', or a formula."
        )
    return RuleList(tuple(rules), task, formula)


def _check_version(header: RulesLine) -> None:
    header.need_keyword("rolerules", wanted=f"a rules file to begin with 'rolerules {FORMAT}'")
    if not 1 <= int(header.need(r"\d{1,9}", "the format's version")) <= FORMAT:
        header.fail(f"this release reads formats 1 to {FORMAT} only. Upgrade rolerules.", back=True)
    header.finish()


def _pop_task_lines(lines: list[RulesLine], task: Task | None, source: str, embedded: str) -> Task:
    """Take the `grammar`, `hosts` and `trace` lines off the front, and return their task."""
    if lines and lines[0].keyword("grammar"):
        line = lines.pop(0)
        name = line.text_or(r"[^\s#]+", "the grammar's name")
        line.finish()
        task = task or _recorded_task(line, name, embedded, Path(source).parent)
    if task is None:
        if lines and lines[0].nearest_keyword():  # The line starts with a misspelt "grammar".
            lines[0].fail("expected a line such as 'grammar scan'.")
        raise RoleRulesError(f"{source} names no grammar. Add a line such as 'grammar scan'.")
    if lines and lines[0].keyword("hosts"):
        line = lines.pop(0)
        causal = line.need_keyword("all", "causal") == "causal"
        line.finish()
        task = task if task.hosting else replace(task, hosting=Hosting(causal))
    if lines and lines[0].keyword("trace"):
        task = _with_tracing(lines.pop(0), task)
    return task


def rule_line_numbers(text: str) -> list[int]:
    """Return the line number of each rule, and then of the formula, in a rules file's text."""
    rows = takewhile(lambda row: row.strip() != GRAMMAR_MARK, text.split("\n"))
    return [
        number
        for number, row in enumerate(rows, start=1)
        if re.match(r"\s*(role|formula)\b", row) and not _VALUE_GROUP.match(row)
    ]


def _with_tracing(line: RulesLine, task: Task) -> Task:
    """Apply a `trace` line. Tracing swaps a word, to see where the output changes.

    The line says what gives the output, and lists stand-ins for a task that has none of its own.
    """
    by_network = line.need_keyword("interpreter", "network") == "network"
    words = []
    while not line.at_end():
        words.append(str(read_value(line, "word", task)))
    if by_network and not task.tracing.by_network:
        task = replace(task, interpreter=None).traced(by_network=True)
    return task if task.tracing.stand_ins else task.traced(stand_ins=tuple(words))


def _read_body(lines: Sequence[RulesLine], task: Task) -> tuple[list[Rule], Formula | None]:
    """Read the rules and the formula. An 'otherwise' on the last line is the list's default."""
    rules: list[Rule] = []
    reader = FormulaReader(task)
    formula = heading = None
    heading_has_default = False
    for line in lines:
        if formula or (rules and rules[-1].is_default):
            line.fail("this comes after the default rule, so it could never apply.")
        if _VALUE_GROUP.match(line.text):
            reader.group(line)
        elif line.keyword("factor"):
            reader.factor(line)
        elif line.keyword("formula"):
            formula = reader.formula(line)
        elif line.keyword("when"):
            heading = read_test(line, task)
            heading_has_default = False
            line.finish()
        elif line.keyword("grammar", "hosts", "trace"):
            line.fail("this belongs at the top, in the order grammar, hosts, trace.", back=True)
        else:
            rule = _read_rule(line, task)
            is_list_default = rule.is_default and line is lines[-1]
            if heading and not is_list_default:
                if heading_has_default:
                    line.fail(
                        "this comes after its heading's 'otherwise', so it could never apply."
                    )
                heading_has_default = rule.is_default
                rule = replace(rule, tests=(heading, *rule.tests), headed=True)
            rules.append(rule)
    if formula is None:
        reader.require_used(())  # With no formula, any `factor` line is a mistake.
    return rules, formula


def _recorded_task(line: RulesLine, name: str, embedded: str, folder: Path) -> Task:
    """Load the grammar that the file embeds, or else the one that it names."""
    try:
        if embedded.strip():
            return task_of_text(embedded, str(folder / name))
        return load_task(name if is_bundled(name) else folder / name)
    except RoleRulesError as error:
        raise RoleRulesError(f"{line.where}: {error}") from None


def _read_rule(line: RulesLine, task: Task) -> Rule:
    wanted = "a rule, such as 'role NAME if TEST', or 'formula', 'factor' or 'when'"
    line.need_keyword("role", wanted=wanted, then=r"(?=\s)")
    from_feature = bool(line.take(r"\{"))
    if from_feature:
        role = read_feature(line, task)
        line.need(r"\}", "'}'")
    else:
        role = line.text_or(r'[^\s"#{}]+', "the role's name")
        if role.split() != [role]:
            line.fail("a role's name cannot be empty or hold spaces.", back=True)
    tests = []
    wanted = "'if' or 'otherwise' after the role's name"
    if line.need_keyword("if", "otherwise", wanted=wanted) == "if":
        tests.append(read_test(line, task))
        while line.keyword("and"):
            tests.append(read_test(line, task))
    line.finish("'and' or the end of the line" if tests else "the end of the line")
    return Rule(role, tuple(tests), from_feature)
