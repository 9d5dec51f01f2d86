"""Commands that refit and test a role scheme on a run's data, without training anything."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..support.errors import RoleRulesError, log
from ..support.wording import percent
from . import options as o
from .options import flag, option

if TYPE_CHECKING:
    from ..store.finished import Run

Swaps = Annotated[
    list[str] | None, option("OLD=NEW", "Swap a word; @2=NEW swaps the second. Repeatable.")
]
Targets = Annotated[list[str] | None, option("INPUT", "Then edit into this input. Repeatable.")]


def _open(
    folder: Path,
    network: str | None,
    interpreter: str | None,
    features: str | None,
    device: str | None,
) -> Run:
    from ..store.finished import Run

    return Run(
        folder, network=network, interpreter=interpreter, features=features, device=device or "cpu"
    )


def audit(
    folder: o.Folder,
    rules: o.Scheme = None,
    network: o.Network = None,
    min_accuracy: Annotated[
        float | None, o.share("Exit with 1 if surgery is below this share at any length.")
    ] = None,
    as_json: o.Json = False,
    exhaustive: Annotated[
        bool, flag("--exhaustive", "Add every single swap of the language.")
    ] = False,
    save: Annotated[Path | None, option("FILE", "Save the audit as JSON.")] = None,
    against: Annotated[
        Path | None, option("FILE", "Compare with this saved audit, not the run's own.")
    ] = None,
    interpreter: o.Interpreter = None,
    features: o.Features = None,
    device: o.Device = None,
) -> None:
    """Test rules causally, with controls and a verdict.

    With another --network, such as a new checkpoint, the same rules are refitted to it.
    """
    from ..causal.results import Audit
    from ..report.terminal import audit_text
    from ..store.manifest import read_record

    o.require_distinct(
        save, rules, folder / (rules or "fitted.rules"), network, interpreter, features
    )
    earlier = against and read_record(against, Audit)
    with o.showing_progress() as progress:
        result = _open(folder, network, interpreter, features, device).audit(
            rules, exhaustive=exhaustive, progress=progress
        )
    if earlier:
        result = result.compared_with(earlier)
    print(result.model_dump_json(indent=1) if as_json else audit_text(result))
    if save is not None:
        o.emit(result.model_dump_json(indent=1) + "\n", save)
    if min_accuracy is not None and not result.passes(min_accuracy):
        lowest = result.lowest_surgery
        cause = (
            result.reasons[0]
            if lowest is None or lowest >= min_accuracy
            else f"surgery falls to {percent(lowest, 2)}"
        )
        log.warning("--min-accuracy %s is not met: %s", min_accuracy, cause)
        raise typer.Exit(1)


def surgery(
    folder: o.Folder,
    words: Annotated[
        str, typer.Argument(metavar="INPUT", help="One input, in quotes.", show_default=False)
    ],
    swap: Swaps = None,
    to: Targets = None,
    rules: o.Scheme = None,
    network: o.Network = None,
    as_json: o.Json = False,
    interpreter: o.Interpreter = None,
    features: o.Features = None,
    device: o.Device = None,
) -> None:
    """Edit one input's real encoding, step by step."""
    from ..report.audit_tables import chain_text

    if not swap and not to:
        raise RoleRulesError("say what to change, with --swap OLD=NEW or --to INPUT")
    chain = _open(folder, network, interpreter, features, device).surgery(
        words, *swap or (), to=to or (), scheme=rules
    )
    print(chain.model_dump_json(indent=1) if as_json else chain_text(chain))


def fit(
    folder: o.Folder,
    rules: o.Scheme = None,
    network: o.Network = None,
    as_json: o.Json = False,
    interpreter: o.Interpreter = None,
    features: o.Features = None,
    device: o.Device = None,
    add: Annotated[
        str | None, option("FEATURE", "Show what this feature adds to the rules as a factor.")
    ] = None,
) -> None:
    """Fit other rules beside the run's schemes, or test one more factor."""
    from ..causal.scorer import SchemeRow
    from ..report.formula_tables import addition_table
    from ..report.run_tables import comparison
    from ..report.terminal import show

    run = _open(folder, network, interpreter, features, device)
    added = None if add is None else run.add(add, rules)
    figures = added.after if added else run.fit(rules)
    if run.summary.data.can_decode and figures.substitution is None:
        log.warning("substitution and surgery need the run's network; name it with --network")
    if as_json:
        print((added or figures).model_dump_json(indent=1))
        return
    if added:
        print(show(addition_table(added, rules or "fitted.rules", run.summary.data.chain)))
        return
    row = SchemeRow(name=f"> {rules or 'fitted.rules, as it is now'}", **dict(figures))
    rows = [row, *run.summary.comparison]
    print(show(comparison(run.summary.model_copy(update={"comparison": rows}))))


def equation(
    folder: o.Folder,
    words: Annotated[
        str | None,
        typer.Argument(metavar="[INPUT]", help="Write it out for this input.", show_default=False),
    ] = None,
    to: Annotated[
        str | None, option("INPUT", "Print the surgery from INPUT to this one, as a difference.")
    ] = None,
    form: Annotated[str, option("text|latex|sympy", "Default: text.")] = "text",
    out: Annotated[
        Path | None, option("FILE.py", "Write it as a program, with its weights beside it.")
    ] = None,
    rules: Annotated[
        str | None, option("RULES", "Fit it for these rules. Default: fitted.rules.")
    ] = None,
    network: o.Network = None,
    features: o.Features = None,
    interpreter: o.Interpreter = None,
) -> None:
    """Print the closed-form equation."""
    from ..causal.surgery import Edit
    from ..data.corpus import as_words
    from ..fit.equation import unseen_note
    from ..support.files import write_atomically

    if form not in ("text", "latex", "sympy"):
        raise RoleRulesError(f"there is no form {form!r}; there are text, latex and sympy")
    if to is not None and words is None:
        raise RoleRulesError("--to needs an input to start from")
    if to is not None and form != "text":
        raise RoleRulesError("--to needs --form text")
    if words is not None and form == "latex":
        raise RoleRulesError("an input needs --form text or sympy")
    sources = (rules, folder / (rules or "fitted.rules"), network, interpreter, features)
    o.require_distinct(out, *sources)
    if out is not None and (weights := out.with_suffix(".safetensors")).exists():
        o.require_distinct(weights, *sources)
        if not out.is_file() or not out.read_bytes().startswith(b'"""The closed form'):
            raise RoleRulesError(f"the weights would replace {weights}. Give another --out.")
    found = _open(folder, network, interpreter, features, None).equation(rules)
    if out is not None:
        write_atomically(out.with_suffix(".safetensors"), found.weights())
        o.emit(found.python(), out)
    if form != "text":
        print(found.latex() if form == "latex" else found.sympy(words))
    elif words is None:
        print(found)
    elif to is None:
        print(found.expanded(words))
    else:
        edit = Edit.between([as_words(words), as_words(to)], [*map(found.bindings, (words, to))])
        print(f"{edit}{unseen_note(found.unseen([*edit.remove, *edit.add]))}")


def analogies(
    folder: o.Folder,
    file: Annotated[
        Path | None, option("FILE", "Your own: a table with the columns a, b, c and perhaps d.")
    ] = None,
    count: Annotated[int, option("N", "How many of each kind. Default: 1000.", min=1)] = 1000,
    network: o.Network = None,
    as_json: o.Json = False,
    interpreter: o.Interpreter = None,
    features: o.Features = None,
    device: o.Device = None,
) -> None:
    """Decode a − b + c, and see which scheme predicts it."""
    from ..report import audit_tables
    from ..report.terminal import paragraphs, show

    found = _open(folder, network, interpreter, features, device).analogies(file, count=count)
    cases = [
        f"{case.analogy}\n    → {case.output} ({'holds' if case.holds else 'FAILS'}); "
        f"predicted by {', '.join(case.predicted_by) or 'no scheme'}"
        for case in (found.cases if file else ())
    ]
    text = paragraphs("\n".join(cases), *map(show, audit_tables.analogies(found)))
    print(found.model_dump_json(indent=1) if as_json else text)


COMMANDS = (audit, surgery, analogies, fit, equation)
