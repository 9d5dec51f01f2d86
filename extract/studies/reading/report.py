"""A recurrent network's reading in words, as tables, and as one input's roles step by step."""

from __future__ import annotations

from functools import partial

from matplotlib import colormaps
from matplotlib.figure import Figure

from ...render.html import as_address, templates
from ...render.plots import rendered
from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, show, wrap
from ...support.wording import listed, percent, quoted
from .results import Reading, Rebinding, WordByWord
from .so_far import OPEN

_GOOD = 0.8  # An account does well if it reaches so much of the ceiling.
_STEPS = "The role of each word so far, after each word is read"


def _at(each: Rebinding) -> str:
    words = listed([*map(quoted, each.words[:4]), *["the like"] * (len(each.words) > 4)], "or")
    return "the word after " * each.delay + words


def reading_finding(result: WordByWord) -> str:
    reading = result.reading
    own, bag = reading.surgery[reading.account], reading.surgery["no role"]
    sentences = [
        f"In the final encoding, each word is bound to {listed(reading.topics.values(), 'and to')}."
        if reading.topics
        else "No roles were found in the final encoding."
    ]
    if own.value < _GOOD * reading.ceiling.value:
        sentences.append(
            f"None of {len(reading.surgery)} accounts does well while the input is read. The one "
            f"chosen binds a word to {reading.about}."
        )
    else:
        sentences.append(f"While the input is read, a word is bound to {reading.about}.")
        anew = {
            (e.feature, e.label, *e.words): e for e in reversed(reading.rebindings) if e.is_anew
        }
        sentences += [
            f"An earlier word is bound anew at {_at(each)}, to the label {each.label} for "
            f"{reading.topics[each.feature]}: there, only {percent(each.old.value, 0)} of swaps "
            "still work with its old vectors."
            for each in reversed(anew.values())
        ] or ["No word was shown to bind earlier ones anew."]
    sentences.append(
        "Swapping a word in mid-sentence by this account, and reading on, gives the edited input's "
        f"output in {percent(own.value)} of {own.count:,} trials. The true state gives "
        f"{percent(reading.ceiling.value)}, and words with no role give {percent(bag.value)}."
    )
    return " ".join(sentences)


def _steps(reading: Reading) -> Table:
    columns = {
        "After": "text",
        **{f"{n}. {word}": "text" for n, word in enumerate(reading.words, 1)},
    }
    blanks = [""] * len(reading.words)
    rows = [
        [word, *roles, *blanks[len(roles) :]]
        for word, roles in zip(reading.words, reading.roles, strict=True)
    ]
    note = f"A role joins a word's labels for {reading.formula}. "
    note += f"A label is {OPEN} until the words read decide it."
    return Table("steps", _STEPS, columns, rows if reading.formula else [], note)


def _tables(result: WordByWord) -> list[Table]:
    reading = result.reading
    rebindings = (
        {
            "Label": each.label,
            "Swapped at": _at(each),
            "New vectors": each.surgery,
            "Old vectors": each.old,
            "Elsewhere": each.old_elsewhere.value if each.old_elsewhere else None,
            "Anew": "yes" if each.is_anew else "not shown",
        }
        for each in reading.rebindings
    )
    note = (
        "Once a word has decided a label of an earlier one, that earlier word is swapped: by the "
        "starred account, and by the true change from before the decision. Elsewhere is the score "
        "of as old a change where no label was decided."
    )
    accounts = (
        {"": "*" * (name == reading.account), "Account": name, "Surgery": each}
        for name, each in reading.surgery.items()
    )
    sites = (
        {"After": s.position, "Surgery": s.recovered, "Trials": s.test_edits} for s in result.sites
    )
    return [
        tabulate("rebindings", "Where words are bound anew", rebindings, note),
        tabulate(
            "accounts",
            "What a word may be bound to meanwhile",
            accounts,
            "Validation inputs chose the starred one.",
        ),
        tabulate("sites", "The starred account, after each word", sites),
    ]


def reading_text(result: WordByWord) -> str:
    reading = result.reading
    return paragraphs(*map(show, (_steps(reading), *_tables(result))), wrap(result.finding))


def _picture(reading: Reading) -> Figure:
    words, roles = (
        reading.words,
        list(dict.fromkeys(role for step in reading.roles for role in step)),
    )
    figure = Figure(
        figsize=(1.2 + 1.15 * len(words), 1.2 + 0.45 * len(words)), layout="constrained"
    )
    axes = figure.add_subplot()
    for t, step in enumerate(reading.roles):
        for i, role in enumerate(step):
            is_anew = i < t and reading.roles[t - 1][i] != role
            colour = colormaps["Set3"](roles.index(role) % 12)
            axes.bar(
                i, 0.88, 0.94, t - 0.44, color=colour, edgecolor="black", linewidth=1.5 * is_anew
            )
            axes.text(i, t, role, ha="center", va="center", size=9)
    axes.set_xticks(range(len(words)), words)
    axes.set_yticks(range(len(words)), words)
    axes.set(
        ylim=(len(words) - 0.5, -0.5), ylabel="After reading", xlabel="A frame marks a changed role"
    )
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def reading_files(result: WordByWord) -> dict[str, str | bytes]:
    reading = result.reading
    figures, tables = rendered({"steps": partial(_picture, reading)}), _tables(result)
    page = templates(__package__).get_template("reading.html.jinja")
    return {
        **{f"figures/{name}": content for name, content in figures.items()},
        **{f"tables/{table.name}.csv": table.csv() for table in tables},
        **{f"tables/{table.name}.tex": table.latex() for table in tables},
        "report.html": page.render(
            result=result,
            steps=_steps(reading),
            tables=tables,
            picture=as_address(figures["steps.svg"]),
        ),
    }
