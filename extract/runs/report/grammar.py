"""What a grammar makes of some inputs, as `check-grammar` prints it."""

import textwrap
from collections.abc import Sequence

from ...data.corpus import Corpus
from ...data.trees import bracketed
from ...support.errors import RoleRulesError
from ...support.wording import counted
from ...tasks.grammars.admission import rejected_rows
from ...tasks.grammars.language import sample_language, whole_language
from ...tasks.task import Task
from ..features.parsed import Parsed, feature_names, parse

_SHOWN = 3  # The most inputs whose parse error is shown.
_SAMPLE = 500  # Inputs that are drawn from a language too large to list.
_CLASS_WORDS = 12  # The most words that are listed for one class.
_STAND_INS = ("1", "2", "x", "y", "X", "Y")  # Words for open terminals, such as NUMBER.


def grammar_report(task: Task, corpus: Corpus | None) -> tuple[str, bool]:
    """Return the report, and whether all inputs parse. With no corpus, generate the inputs."""
    grammar = task.grammar
    language = whole_language(grammar)
    size = counted(len(language), "input") if language else "infinite, or too large to list"
    lines = [f"Language: {size}"]
    if corpus is None:
        generated = language or sample_language(
            grammar, _SAMPLE, max_words=15, seed=0, vocabulary=_STAND_INS
        )
        if not generated:
            hint = "Give some with --inputs."
            raise RoleRulesError(f"cannot generate inputs from this grammar. {hint}")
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
    classes = task.word_classes({*grammar.vocabulary, *map(str, parsed.words.values)})
    lines += [_class_line(task, name, members) for name, members in classes.items()]
    names = feature_names(parsed)
    wrapped = textwrap.fill("  ".join(names), 98, break_on_hyphens=False)
    lines += [f"Features ({len(names)}):", textwrap.indent(wrapped, "  ")]
    median = parsed.inputs[int(parsed.lengths.argsort(kind="stable")[len(parsed) // 2])]
    lines.append(f"Example parse: {bracketed(grammar.shape(median).root, median)}")
    lines += _ambiguity(task, parsed)
    return "\n".join(lines), len(rows) == len(corpus)


def _class_line(task: Task, name: str, members: Sequence[str]) -> str:
    marks = []
    if name in (task.content_classes or ()):
        marks.append("hidden")
    if not task.may_swap(name):
        marks.append("not swapped")
    heading = f"{name} ({', '.join(marks)})" if marks else name
    rest = f" … ({len(members):,} words)" if len(members) > _CLASS_WORDS else ""
    return f"  {heading}: {' '.join(members[:_CLASS_WORDS])}{rest}"


def _ambiguity(task: Task, parsed: Parsed) -> list[str]:
    """Count the ambiguous inputs, and show two parses of the shortest."""
    shapes = zip(parsed.inputs, parsed.shape_of.tolist(), strict=True)
    ambiguous = [words for words, n in shapes if parsed.shapes[n] in task.grammar.ambiguous]
    if not ambiguous:
        return ["Ambiguous: none"]
    words = min(ambiguous, key=len)
    used = bracketed(task.grammar.parser.parse(words, rival=False)[0], words)
    other = bracketed(task.grammar.parser.parse(words, rival=True)[0], words)
    if other == used:
        other = "the same tree, derived another way"
    count = counted(len(ambiguous), "input")
    return [f"Ambiguous: {count}", f"  used:  {used}", f"  other: {other}"]
