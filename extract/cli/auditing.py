"""Commands that refit and test a role scheme on a run's data, without training anything."""

from pathlib import Path

import typer

from ..data.corpus import as_words
from ..runs.settings import Settings
from ..support.errors import RoleRulesError, log
from ..support.files import write_atomically
from ..support.wording import percent
from . import maps
from . import options as o
from .options import flag, option, with_settings
from .progress import ShownProgress

_SCHEME = option(
    "RULES",
    "A rules file, a scheme such as LTR or ROLE, FILE.py:NAME, or 'formula A * B'. "
    "Default: fitted.rules.",
)


def _files_read(folder: Path, rules: str | None, settings: Settings) -> list[Path | str | None]:
    """List the rules and the user's code that a command may read, and so must not overwrite."""
    code = settings.network, settings.interpreter, settings.features
    return [rules, folder / (rules or "fitted.rules"), *code]


@with_settings(*o.RUN_SETTINGS)
def audit(
    settings: Settings,
    folder: Path = o.FOLDER,
    rules: str | None = _SCHEME,
    min_accuracy: float | None = o.share("Exit with 1 if surgery is below this at any length."),
    as_json: bool = o.JSON,
    exhaustive: bool = flag("--exhaustive", "Add every single swap of the language."),
    save: Path | None = option("FILE", "Save the audit as JSON."),
    against: Path | None = option("FILE", "Compare with this saved audit, not the run's own."),
    prompts: str | None = option("FILE", "For a map: other prompts with the same slots."),
    program: Path | None = option("FILE", "For a map: your own version of program.py."),
    min_recovered: float | None = o.share("For a map: exit with 1 if anything recovers less."),
) -> None:
    """Test a run's rules causally, or a map and its program on fresh edits.

    With another --network, such as a new checkpoint, a run's rules are refitted to it. A map's
    formulas and program stay as they are.
    """
    if maps.is_map(folder):
        maps.refuse("a run", rules=rules, min_accuracy=min_accuracy, exhaustive=exhaustive)
        maps.refuse("a run", save=save, against=against, interpreter=settings.interpreter)
        maps.audit(folder, settings, prompts, program, min_recovered, as_json)
        return
    maps.refuse("a map", prompts=prompts, program=program, min_recovered=min_recovered)

    from ..runs.causal.results import Audit
    from ..runs.report.terminal import audit_text
    from ..storage.records import read_record

    o.require_distinct(save, *_files_read(folder, rules, settings))
    earlier = read_record(against, Audit) if against else None
    with ShownProgress() as progress:
        result = o.open_run(folder, settings).audit(rules, exhaustive=exhaustive, progress=progress)
    if earlier:
        result = result.compared_with(earlier)
    print(result.model_dump_json(indent=1) if as_json else audit_text(result))
    if save is not None:
        o.emit(result.model_dump_json(indent=1) + "\n", save)
    if min_accuracy is not None and not result.passes(min_accuracy):
        lowest = result.lowest_surgery
        is_low = lowest is not None and lowest < min_accuracy
        cause = f"surgery falls to {percent(lowest, 2)}" if is_low else result.reasons[0]
        log.warning("--min-accuracy %s is not met: %s", min_accuracy, cause)
        raise typer.Exit(1)


@with_settings(*o.RUN_SETTINGS)
def surgery(
    settings: Settings,
    folder: Path = o.FOLDER,
    words: str = o.argument("INPUT", "One input, in quotes."),
    swap: list[str] | None = option("OLD=NEW", "Swap a word; @2=NEW swaps the second. Repeatable."),
    to: list[str] | None = option("INPUT", "Then edit into this input. Repeatable."),
    rules: str | None = _SCHEME,
    without: int | None = option("N", "Leave out the rule or factor of this number."),
    as_json: bool = o.JSON,
) -> None:
    """Edit one input's real encoding, step by step."""
    from ..runs.causal.surgery import remarks
    from ..runs.report.audit_tables import chain_text

    if not swap and not to:
        raise RoleRulesError("say what to change, with --swap OLD=NEW or --to INPUT")
    run = o.open_run(folder, settings)
    chain = run.surgery(words, *(swap or ()), to=to or (), scheme=rules, without=without)
    if as_json:
        print(chain.model_dump_json(indent=1))
    else:
        print(chain_text(chain), *remarks(chain), sep="\n")


@with_settings(*o.RUN_SETTINGS)
def fit(
    settings: Settings,
    folder: Path = o.FOLDER,
    rules: str | None = _SCHEME,
    site: str | None = option("LAYER:POSITION", "For a map: where to fit, such as 10:last."),
    variable: list[str] | None = option("FILE.py:NAME", "For a map: a function that it may use."),
    add: str | None = option("FEATURE", "Show what this feature adds to the rules as a factor."),
    as_json: bool = o.JSON,
) -> None:
    """Fit other rules beside a run's schemes, or another formula at a site of a map.

    For a map, --rules is a formula such as 'word(a, b) * [count = once, other]'.
    """
    if maps.is_map(folder):
        maps.refuse("a run", add=add, interpreter=settings.interpreter, features=settings.features)
        maps.fit(folder, settings, site, rules, variable or [], as_json)
        return
    maps.refuse("a map", site=site, variable=variable)

    from ..render.terminal import table_text
    from ..runs.causal.study import SchemeRow
    from ..runs.report.formula_tables import addition_table
    from ..runs.report.run_tables import comparison

    run = o.open_run(folder, settings)
    added = None if add is None else run.add(add, rules)
    figures = added.after if added else run.fit(rules)
    if run.summary.data.can_decode and figures.substitution is None:
        log.warning("substitution and surgery need the run's network; name it with --network")
    if as_json:
        print((added or figures).model_dump_json(indent=1))
    elif added:
        print(table_text(addition_table(added, rules or "fitted.rules", run.summary.data.chain)))
    else:
        row = SchemeRow(name=f"> {rules or 'fitted.rules, as it is now'}", **dict(figures))
        rows = [row, *run.summary.comparison]
        print(table_text(comparison(run.summary.model_copy(update={"comparison": rows}))))


@with_settings(*o.RUN_SETTINGS)
def equation(
    settings: Settings,
    folder: Path = o.FOLDER,
    words: str | None = o.argument("[INPUT]", "Write it out for this input.", None),
    to: str | None = option("INPUT", "Print the surgery from INPUT to this one, as a difference."),
    form: str = option("text|latex|sympy", "How to print it.", "text"),
    out: Path | None = option("FILE.py", "Write it as a program, with its weights beside it."),
    rules: str | None = option("RULES", "Fit it for these rules. Default: fitted.rules."),
    site: str | None = option("LAYER:POSITION", "For a map: one site, such as 10:last."),
) -> None:
    """Print the closed-form equation of a run, or those of a map's sites."""
    from ..runs.causal.surgery import Edit
    from ..runs.fit.equation import unseen_note

    if form not in ("text", "latex", "sympy"):
        raise RoleRulesError(f"there is no form {form!r}; there are text, latex and sympy")
    if maps.is_map(folder):
        maps.refuse("a run", input=words, to=to, out=out, rules=rules)
        maps.equation(folder, site, form)
        return
    maps.refuse("a map", site=site)
    if to is not None and (words is None or form != "text"):
        raise RoleRulesError("--to needs an input to start from, and --form text")
    if words is not None and form == "latex":
        raise RoleRulesError("an input needs --form text or sympy")
    if out is not None:
        sources = _files_read(folder, rules, settings)
        weights = out.with_suffix(".safetensors")
        o.require_distinct(out, *sources)
        if weights.exists():  # Only those of a program that this command wrote may be replaced.
            o.require_distinct(weights, *sources)
            if not out.is_file() or not out.read_bytes().startswith(b'"""The closed form'):
                raise RoleRulesError(f"the weights would replace {weights}. Give another --out.")
    closed_form = o.open_run(folder, settings).equation(rules)
    if out is not None:
        write_atomically(weights, closed_form.weights())
        write_atomically(out, closed_form.python())
    if form != "text":
        print(closed_form.latex() if form == "latex" else closed_form.sympy(words))
    elif words is None or to is None:
        print(closed_form if words is None else closed_form.expanded(words))
    else:
        bindings = [closed_form.bindings(words), closed_form.bindings(to)]
        edit = Edit.between([as_words(words), as_words(to)], bindings)
        print(f"{edit}{unseen_note(closed_form.unseen([*edit.remove, *edit.add]))}")


@with_settings(*o.RUN_SETTINGS)
def analogies(
    settings: Settings,
    folder: Path = o.FOLDER,
    file: Path | None = option("FILE", "Your own: a table with the columns a, b, c and perhaps d."),
    count: int = option("N", "How many of each kind.", 1000, min=1),
    as_json: bool = o.JSON,
) -> None:
    """Decode a − b + c, and see which scheme predicts it."""
    from ..render.terminal import paragraphs, table_text
    from ..runs.report import audit_tables

    result = o.open_run(folder, settings).analogies(file, count=count)
    cases = [
        f"{case.analogy}\n    → {case.output} ({'holds' if case.holds else 'FAILS'}); "
        f"predicted by {', '.join(case.predicted_by) or 'no scheme'}"
        for case in (result.cases if file else ())
    ]
    text = paragraphs("\n".join(cases), *map(table_text, audit_tables.analogies(result)))
    print(result.model_dump_json(indent=1) if as_json else text)


COMMANDS = (audit, surgery, analogies, fit, equation)
