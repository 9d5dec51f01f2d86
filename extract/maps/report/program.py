"""The tables and sentences of a program's test."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...stats.intervals import Estimate
from ...support.wording import counted, probability, quoted, visible
from ..program_figures import Figures, ProgramSummary, ProgramTest
from ..results import MapResult, SiteResult
from ..roles.english import english
from .tables import with_interval


def _similarity(found: Estimate) -> str:
    return f"{found.value:.2f} [{found.low:.2f}, {found.high:.2f}]"


def _table(
    name: str, title: str, heading: str, rows: Mapping[str, Figures], note: str = ""
) -> Table:
    cells = (
        {
            heading: key,
            "Trials": each.trials,
            "Similarity": _similarity(each.similarity),
            "Agreement": with_interval(each.agreement),
            "Recovered": with_interval(each.recovered),
        }
        for key, each in rows.items()
    )
    return tabulate(name, title, cells, note)


def program_tables(test: ProgramTest, sites: Iterable[SiteResult] = ()) -> list[Table]:
    """A term is put into words if one of the `sites` has it."""
    note = (
        "An interchange gives sites of one layer, mostly used ones, the states of other prompts. "
        "Similarity is 1 less the Jensen-Shannon divergence from the patched model, in bits. "
        "Agreement is how often the likeliest answers are the same. Recovered is as for formulas, "
        "with the program's change in scores added to the model's own unpatched logits."
    )
    rows: dict[str, Figures] = {"The program": test.overall}
    rows |= {f"… on {sort}": each for sort, each in test.by_sort.items()}
    rows |= {f"Baseline: {name}": each for name, each in test.baselines.items()}
    by_layer = {str(layer): each for layer, each in sorted(test.by_layer.items())}
    terms = (replace(term, knots=0) for site in sites for term in site.terms)
    in_words = {str(term): english(term) for term in terms}
    by_term = {in_words.get(term, term): each for term, each in test.by_variable.items()}
    of_terms = "Only those vectors are set, at all the sites of a layer whose formulas have them."
    return [
        _table("program", "The program, on fresh interchanges", "Predicted by", rows, note),
        _table("program-layers", "By layer", "Layer", by_layer),
        _table("program-variables", "By variable", "What is set", by_term, of_terms),
    ]


def worst_cases(test: ProgramTest) -> Iterator[tuple[str, list[str]]]:
    """Say what the model and the program answer in each case, and list its patches."""
    for case in test.worst:
        text = (
            f"For {quoted(case.prompt)}, the model goes from {_answer(*case.model_unpatched)} to "
            f"{_answer(*case.model)}, and the program from {_answer(*case.program_unpatched)} to "
            f"{_answer(*case.program)}. The patches are at layer {case.patches[0][0]}:"
        )
        yield text, [f"{visible(at)}, from {quoted(other)}" for _, at, other in case.patches]


def _answer(text: str, chance: float) -> str:
    return f"{quoted(text)} ({probability(chance)})"


def program_notes(program: ProgramSummary, result: MapResult) -> str:
    texts = [f"Up to {result.settings.most_rules} rules were allowed."]
    if program.answers_share is not None:
        texts.append(
            f"The answers are the {counted(program.answers, 'likeliest token')}, which have "
            f"{probability(program.answers_share)} of the probability on average."
        )
    if program.unread:
        texts.append(f"The formulas also hold what no rule reads: {'; '.join(program.unread)}.")
    return " ".join(texts)


def figures_text(test: ProgramTest) -> str:
    lines = ["The worst cases, by similarity"]
    for case, patches in worst_cases(test):
        lines.append(wrap(f"- {case}", indent="  "))
        lines += [wrap(f"  - {patch}", indent="    ") for patch in patches]
    return paragraphs(*map(table_text, program_tables(test)), "\n".join(lines))
