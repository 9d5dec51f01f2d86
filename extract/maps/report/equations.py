"""A site's equation: as a sum of looked-up vectors, and as tensor products in three notations."""

import inspect
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pprint import pformat
from typing import Any

import sympy

from ...render.latex import escape
from .. import variables
from ..fitting.fit import SiteFit
from ..fitting.search import Chosen
from ..formats.vectors import array_name, product_names
from ..origin import Origin
from ..results import Formula, MapResult
from ..roles.terms import Term
from ..sites import Site

_PROGRAM = '''
_LOADED = {}


def _vectors():
    from hashlib import sha256
    from pathlib import Path

    from safetensors.numpy import load

    if not _LOADED:
        path = Path(__file__).with_name("vectors.safetensors")
        content = path.read_bytes()
        if sha256(content).hexdigest() != VECTORS_SHA256:
            raise ValueError(f"{path} is damaged, or belongs to another map")
        _LOADED.update(load(content))
    return _LOADED


def encode(site, words, template=1):
    """The state b + Σ over the terms of W Σ f ⊗ r, for one of the `SITES`.

    `words` maps each slot to its word. If the prompts differ in their slots or in the order of
    those, it must list the slots as its prompt has them.
    """
    from types import SimpleNamespace

    name, later, terms = SITES[site]
    if missing := [slot for slot in NEEDED if slot not in words and slot not in later]:
        raise ValueError(f"{site} needs the word in {missing[0]!r}")
    words = {slot: words[slot] for slot in ORDER if slot in words} or words
    arrays = _vectors()
    filled = [
        SimpleNamespace(text=text, slot=slot, kind=LISTS.get(slot))
        for slot, text in words.items()
        if slot not in later
    ]

    def given(variable):
        reads, values = GIVEN[variable]
        return values["\\x1f".join(words.get(slot, "") for slot in reads)]

    scene = Scene(filled, template - 1, given)
    state = arrays[name][-1].copy()
    for slots, rules, factors, fillers, roles, product in terms:
        f, r, w = (arrays[part] for part in product)
        for word, role in bound(slots, rules, factors, scene):
            if word not in fillers or role not in roles:
                raise ValueError(f"{site} was not fitted on {word!r} in the role {role!r}")
            state += r[roles.index(role)] @ (f[fillers[word]] @ w.swapaxes(0, 1))
    return state
'''


def equation_files(
    result: MapResult, formulas: Mapping[Site, Chosen], origin: Origin, vectors: bytes
) -> dict[str, str]:
    """Write the bilinear equations of the sites that have roles, if there are any."""
    sites = (*result.sites, *result.parts)
    bilinear = {s.site: s.formula for s in sites if s.formula and s.formula.sizes}
    if not bilinear:
        return {}
    latex = ""
    symbolic = ""
    for site, formula in bilinear.items():
        # Unlike a displayed equation, one in a paragraph breaks where the page ends.
        line = rf"{escape(str(site))}: $\displaystyle {bilinear_latex(formula)}$"
        latex += f"\\begin{{flushleft}}\n{line}\n\\end{{flushleft}}\n"
        symbolic += f"{{{str(site)!r}: {sympy.srepr(bilinear_sympy(formula))}}}\n"
    program = _program({site: formulas[site].fit for site in bilinear}, origin, vectors)
    return {"equation.py": program, "equation.tex": latex, "equation.sympy.txt": symbolic}


def table_equation(terms: Sequence[Term]) -> str:
    """Write the state as a sum of vectors that are looked up in a table for each term."""
    summands = []
    for number, term in enumerate(terms, start=1):
        over = f"Σ(s in {', '.join(term.slots)}) " if len(term.slots) > 1 else ""
        summands.append(f"{over}V{number}[{', '.join(_keys(term).values())}]")
    return " + ".join(["h = b", *summands])


def table_latex(terms: Sequence[Term]) -> str:
    """Write `table_equation` in LaTeX."""
    summands = (
        _latex_sum(term) + _latex_lookup("V", number, ", ".join(_keys(term).values()))
        for number, term in enumerate(terms, start=1)
    )
    return " + ".join(["h = b", *summands])


def bilinear_latex(formula: Formula) -> str:
    """Write the state as a sum of tensor products, followed by the sizes of their vectors."""
    summands = []
    spaces = []
    for number, (term, (m, n)) in enumerate(zip(formula.terms, formula.sizes, strict=True), 1):
        keys = _keys(term)
        vectors = r" \otimes ".join(_latex_lookup(name, number, keys[name]) for name in keys)
        summands.append(rf"W_{{{number}}} {_latex_sum(term)}{vectors}")
        sizes = {"f": m, "r": n}
        spaces += [rf"{name}_{{{number}}} \in \mathbf{{R}}^{{{sizes[name]}}}" for name in keys]
    return " + ".join(["h = b", *summands]) + r", \quad " + r",\ ".join(spaces)


def _keys(term: Term) -> dict[str, str]:
    """Say what picks a term's filler vector "f" and its role vector "r", if it has them."""
    keys = {}
    if term.slots:
        slot = "s" if len(term.slots) > 1 else term.slots[0]
        keys["f"] = term.filler(slot)
    if term.role_parts:
        keys["r"] = ", ".join(term.role_parts)
    return keys


def _latex_sum(term: Term) -> str:
    if len(term.slots) < 2:
        return ""
    return rf"\sum_{{s \in \textrm{{{escape(', '.join(term.slots))}}}}} "


def _latex_lookup(name: str, number: int, key: str) -> str:
    return rf"{name}_{{{number}}}[\textrm{{{escape(key)}}}]"


def bilinear_sympy(formula: Formula) -> Any:
    """Give component i of the state. Slot s has `word[s]`, whose role in term 1 is `role1[s]`."""
    i, j, k = sympy.symbols("i j k", integer=True)
    word = sympy.IndexedBase("word")
    total = sympy.IndexedBase("b")[i]
    for number, (term, (m, n)) in enumerate(zip(formula.terms, formula.sizes, strict=True), 1):
        w, f, r, role = (sympy.IndexedBase(f"{name}{number}") for name in ("W", "f", "r", "role"))
        if term.slots:
            pairs = sum(f[word[s], j] * r[role[s], k] for s in map(sympy.Symbol, term.slots))
        else:
            pairs = f[0, j] * r[role[0], k]
        total += sympy.Sum(w[j, k, i] * pairs, (j, 0, m - 1), (k, 0, n - 1))
    return total


def _program(fits: Mapping[Site, SiteFit], origin: Origin, vectors: bytes) -> str:
    """Write a program that needs only safetensors and the map's vectors."""
    contexts = origin.contexts
    named = {f.name for fit in fits.values() for part in fit.parts for f in part.term.factors}
    given = {name: (g.reads, g.values) for name, g in origin.task.given.items() if name in named}
    kinds = {part.slot: part.kind for prompt in contexts for part in prompt.parts if part.slot}
    orders = {tuple(prompt.words) for prompt in contexts}
    needed = [slot for slot in kinds if all(slot in order for order in orders)]
    sites = {}
    for site, fit in fits.items():
        earlier = {part.slot for prompt in contexts for part in prompt.slots_up_to(site.position)}
        terms = [_term_data(site, fit, number) for number in range(len(fit.parts))]
        sites[str(site)] = (array_name(site), sorted(kinds.keys() - earlier), terms)
    _, _, code = inspect.getsource(variables).partition('\n"""\n')  # Without its docstring.
    return (
        '"""The bilinear equations of a map\'s sites. See `encode`, at the end."""\n'
        f"{code}\n\n"
        f"LISTS = {pformat(kinds)}\n"
        f"NEEDED = {pformat(needed, compact=True)}\n"
        f"ORDER = {pformat(needed if len(orders) == 1 else [], compact=True)}\n"
        f"GIVEN = {pformat(given)}\n"
        f"SITES = {pformat(sites, compact=True, sort_dicts=False)}\n"
        f"VECTORS_SHA256 = {sha256(vectors).hexdigest()!r}\n{_PROGRAM}"
    )


def _term_data(site: Site, fit: SiteFit, number: int) -> tuple[Any, ...]:
    """Give what the program knows of a term, in the order in which `encode` unpacks it."""
    term = fit.parts[number].term
    fillers = {word: row for row, word in enumerate(fit.words(number))}
    fillers |= {word: fillers[group[0]] for group in term.groups for word in group}
    roles = fit.roles(number)
    return term.slots, term.rules, term.factors, fillers, roles, product_names(site, number)
