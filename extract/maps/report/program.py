"""The tables and sentences of a program's test."""

from collections.abc import Iterator, Mapping

from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...stats.intervals import Estimate
from ...support.wording import counted, listed, probability, quoted, visible
from ..program_figures import Figures, ProgramSummary, ProgramTest
from ..results import MapResult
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


def program_tables(test: ProgramTest) -> list[Table]:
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
    by_term = "Only that term's vectors are set, at all the sites of a layer that hold it."
    return [
        _table("program", "The program, on fresh interchanges", "Predicted by", rows, note),
        _table("program-layers", "By layer", "Layer", by_layer),
        _table("program-variables", "By variable", "Term", test.by_variable, by_term),
    ]


def worst_cases(test: ProgramTest) -> Iterator[str]:
    for case in test.worst:
        patches = (f"{visible(at)} from {quoted(other)}" for _, at, other in case.patches)
        yield (
            f"{quoted(case.prompt)}, at layer {case.patches[0][0]} with {listed(patches)}. "
            f"The model goes from {_answer(*case.model_unpatched)} to {_answer(*case.model)}, and "
            f"the program from {_answer(*case.program_unpatched)} to {_answer(*case.program)}."
        )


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
    cases = (wrap(f"- {case}", indent="  ") for case in worst_cases(test))
    return paragraphs(
        *map(table_text, program_tables(test)), "\n".join(["The worst cases", *cases])
    )
