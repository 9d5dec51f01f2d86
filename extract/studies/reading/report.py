"""A recurrent network's reading in words, as tables, and as one input's roles step by step."""

from functools import partial
from itertools import pairwise

from matplotlib import colormaps
from matplotlib.figure import Figure

from ...render.html import svg_data_url, templates
from ...render.plots import rendered
from ...render.tables import Table, tabulate
from ...render.terminal import paragraphs, table_text, wrap
from ...runs.schemes.labels import TIMES
from ...support.wording import listed, percent, quoted
from .results import Reading, Rebinding, WordByWord
from .so_far import OPEN

_GOOD = 0.8  # An account does well if it reaches this share of the ceiling.
_STEPS = "The role of each word so far, after each word is read"


def _where(rebinding: Rebinding) -> str:
    """Say at which words a rebinding was tested, as in: the word after "and" or "after"."""
    words = [quoted(word) for word in rebinding.words[:4]]
    if len(rebinding.words) > 4:
        words.append("the like")
    return "the word after " * rebinding.delay + listed(words, "or")  # `delay` is a count.


def _rebinding_sentences(reading: Reading) -> list[str]:
    """Say where earlier words are bound anew, each at the shortest delay that shows it."""
    # Rebindings are in order of delay, so in reverse the shortest overwrites the others.
    anew = {(r.feature, r.label, *r.words): r for r in reversed(reading.rebindings) if r.is_anew}
    if not anew:
        return ["No word was shown to bind earlier ones anew."]
    return [
        f"An earlier word is bound anew at {_where(rebinding)}, to the label {rebinding.label} for "
        f"{reading.topics[rebinding.feature]}: there, only {percent(rebinding.old.value, 0)} of "
        "swaps still work with its old vectors."
        for rebinding in reversed(anew.values())
    ]


def reading_finding(result: WordByWord) -> str:
    """Say what words are bound to in the end and meanwhile, and how well surgery bears that out."""
    reading = result.reading
    chosen = reading.surgery[reading.account]
    bag = reading.surgery["no role"]
    sentences = [
        f"In the final encoding, each word is bound to {listed(reading.topics.values(), 'and to')}."
        if reading.topics
        else "No roles were found in the final encoding."
    ]
    if chosen.value < _GOOD * reading.ceiling.value:
        sentences.append(
            f"None of {len(reading.surgery)} accounts does well while the input is read. The one "
            f"chosen binds a word to {reading.about}."
        )
    else:
        sentences.append(f"While the input is read, a word is bound to {reading.about}.")
        sentences += _rebinding_sentences(reading)
    sentences.append(
        "Swapping a word in mid-sentence by this account, and reading on, gives the edited input's "
        f"output in {percent(chosen.value)} of {chosen.count:,} trials. The true state gives "
        f"{percent(reading.ceiling.value)}, and words with no role give {percent(bag.value)}."
    )
    return " ".join(sentences)


def _steps_table(reading: Reading) -> Table:
    """Tabulate the example: a row for each word that is read, with the roles of those so far."""
    headings = ["After", *(f"{n}. {word}" for n, word in enumerate(reading.words, 1))]
    columns = dict.fromkeys(headings, "text")
    blanks = [""] * len(reading.words)
    rows = [
        [word, *roles, *blanks[len(roles) :]]
        for word, roles in zip(reading.words, reading.roles, strict=True)
    ]
    note = f"A role joins a word's labels for {reading.formula}. "
    note += f"A label is {OPEN} until the words read decide it."
    return Table("steps", _STEPS, columns, rows if reading.formula else [], note)


def _score_tables(result: WordByWord) -> list[Table]:
    """Tabulate surgery by rebinding, by account, and by the word after which it is made."""
    reading = result.reading
    rebindings = (
        {
            "Label": rebinding.label,
            "Swapped at": _where(rebinding),
            "New vectors": rebinding.surgery,
            "Old vectors": rebinding.old,
            "Elsewhere": rebinding.old_elsewhere.value if rebinding.old_elsewhere else None,
            "Anew": "yes" if rebinding.is_anew else "not shown",
        }
        for rebinding in reading.rebindings
    )
    note = (
        "Once a word has decided a label of an earlier one, that earlier word is swapped: by the "
        "starred account, and by the true change from before the decision. Elsewhere is the score "
        "of as old a change where no label was decided."
    )
    accounts = (
        {"": "*" if name == reading.account else "", "Account": name, "Surgery": score}
        for name, score in reading.surgery.items()
    )
    starred = "Validation inputs chose the starred one."
    sites = (
        {"After": s.position, "Surgery": s.recovered, "Trials": s.test_edits} for s in result.sites
    )
    return [
        tabulate("rebindings", "Where words are bound anew", rebindings, note),
        tabulate("accounts", "What a word may be bound to meanwhile", accounts, starred),
        tabulate("sites", "The starred account, after each word", sites),
    ]


def reading_text(result: WordByWord) -> str:
    """Give the tables and the finding, for the terminal."""
    tables = [_steps_table(result.reading), *_score_tables(result)]
    return paragraphs(*(table_text(table) for table in tables), wrap(result.finding))


def bound_anew(reading: Reading) -> set[tuple[int, int]]:
    """Find where swaps showed a rebinding, as the example's (word read, word bound anew).

    That may be later than the word that decides the label, and for some labels it is nowhere.
    """
    cells = set()
    for t, (before, after) in enumerate(pairwise(reading.roles), start=1):
        for i, (old, new) in enumerate(zip(before, after, strict=False)):
            labels = zip(reading.topics, old.split(TIMES), new.split(TIMES), strict=False)
            for decided in [(feature, label) for feature, was, label in labels if was == OPEN]:
                delays = [
                    r.delay
                    for r in reading.rebindings
                    if r.is_anew and (r.feature, r.label) == decided and reading.words[t] in r.words
                ]
                if delays:
                    cells.add((t + min(delays), i))
    return cells


def _picture(reading: Reading) -> Figure:
    """Draw the example as a grid, whose row t has each word's role after word t is read."""
    words = reading.words
    roles = list(dict.fromkeys(role for step in reading.roles for role in step))
    size = (1.2 + 1.15 * len(words), 1.2 + 0.45 * len(words))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    framed = bound_anew(reading)
    for t, step in enumerate(reading.roles):
        for i, role in enumerate(step):
            # A word keeps its old colour until it is bound anew.
            is_waiting = (t + 1, i) in framed and reading.roles[t + 1][i] == role
            colour = colormaps["Set3"](
                roles.index(reading.roles[t - 1][i] if is_waiting else role) % 12
            )
            frame = 1.5 if (t, i) in framed else 0.0
            axes.bar(i, 0.88, 0.94, t - 0.44, color=colour, edgecolor="black", linewidth=frame)
            axes.text(i, t, role.replace(TIMES, f"{TIMES}\n", 1), ha="center", va="center", size=9)
    axes.set_xticks(range(len(words)), words)
    axes.set_yticks(range(len(words)), words)
    axes.set_ylim(len(words) - 0.5, -0.5)
    axes.set(
        ylabel="After reading",
        xlabel="Label: what the words so far decide\nFrame: where swaps show it bound anew",
    )
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def reading_files(result: WordByWord) -> dict[str, str | bytes]:
    """Give the contents of the report's files, by their paths in the folder."""
    figures = rendered({"steps": partial(_picture, result.reading)})
    tables = _score_tables(result)
    page = templates(__package__).get_template("reading.html.jinja")
    return {
        **{f"figures/{name}": content for name, content in figures.items()},
        **{f"tables/{table.name}.csv": table.csv() for table in tables},
        **{f"tables/{table.name}.tex": table.latex() for table in tables},
        "report.html": page.render(
            result=result,
            steps=_steps_table(result.reading),
            tables=tables,
            picture=svg_data_url(figures["steps.svg"]),
        ),
    }
