"""What a grammar makes of some inputs, as `check-grammar` prints it."""

from __future__ import annotations

import textwrap

from ...data.corpus import Corpus
from ...data.trees import bracketed
from ...support.errors import RoleRulesError
from ...support.wording import counted
from ...tasks.grammars.admission import rejected_rows
from ...tasks.grammars.language import sample_language, whole_language
from ...tasks.task import Task
from ..features.parsed import feature_names, parse

_SHOWN = 3
_SAMPLE = 500
_STAND_INS = ("1", "2", "x", "y", "X", "Y")  # Words for open terminals, such as NUMBER.


def grammar_report(task: Task, corpus: Corpus | None) -> tuple[str, bool]:
    """The report, and whether every input parses. Without inputs, the grammar generates some."""
    grammar = task.grammar
    language = whole_language(grammar)
    size = counted(len(language), "input") if language else "infinite, or too large to list"
    lines = [f"Language: {size}"]
    if corpus is None:
        generated = language or sample_language(
            grammar, _SAMPLE, max_words=15, seed=0, vocabulary=_STAND_INS
        )
        if not generated:
            raise RoleRulesError(
                "cannot generate inputs from this grammar. Give some with --inputs."
            )
        corpus = Corpus(generated, source="the generated inputs")
    rejected = rejected_rows(corpus, grammar)
    rows = sorted(set(range(len(corpus))) - set(rejected))
    lines.append(f"Parsed: {len(rows):,} of {len(corpus):,} ({corpus.source})")
    for row in rejected[:_SHOWN]:
        try:
            grammar.shape(corpus.inputs[row], corpus.where(row))
        except RoleRulesError as error:
            lines.append(textwrap.indent(str(error), "  "))
    if not rows:
        return "\n".join(lines), False

    parsed = parse(task, corpus.take(rows))
    lines.append("Word classes:")
    for name, members in task.word_classes(
        {*grammar.vocabulary, *map(str, parsed.words.values)}
    ).items():
        marks = ["hidden"] * (name in (task.content_classes or ())) + ["not swapped"] * (
            task.swappable is not None and name not in task.swappable
        )
        listed = " ".join(members[:12]) + (
            f" … ({len(members):,} words)" if len(members) > 12 else ""
        )
        lines.append(f"  {name}{f' ({chr(44).join(marks)})' if marks else ''}: {listed}")
    names = feature_names(parsed)
    lines += [
        f"Features ({len(names)}):",
        textwrap.fill(
            "  ".join(names),
            100,
            initial_indent="  ",
            subsequent_indent="  ",
            break_on_hyphens=False,
        ),
    ]
    example = parsed.inputs[int(parsed.lengths.argsort(kind="stable")[len(parsed) // 2])]
    lines.append(f"Example parse: {bracketed(grammar.shape(example).root, example)}")
    shapes = zip(parsed.inputs, parsed.shape_of.tolist(), strict=True)
    ambiguous = [words for words, shape in shapes if parsed.shapes[shape] in grammar.ambiguous]
    lines.append(f"Ambiguous: {counted(len(ambiguous), 'input') if ambiguous else 'none'}")
    if ambiguous:
        words = min(ambiguous, key=len)
        used, other = (
            bracketed(grammar.parser.parse(words, rival=r)[0], words) for r in (False, True)
        )
        lines += [
            f"  used:  {used}",
            f"  other: {other if other != used else 'the same tree, derived another way'}",
        ]
    return "\n".join(lines), len(rows) == len(corpus)
