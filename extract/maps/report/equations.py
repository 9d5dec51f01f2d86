"""A site's equation: as a sum of looked-up vectors, and as tensor products in three notations."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pprint import pformat
from typing import Any

import sympy

from ...render.latex import escape
from ..fitting.fit import SiteFit
from ..prompts.prompt import Prompt
from ..results import Result
from ..roles import slot_roles
from ..roles.terms import Term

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

    `words` maps each slot to its word. It must list the slots in the order of the prompt.
    """
    from types import SimpleNamespace

    key, later, terms = SITES[site]
    arrays = _vectors()
    filled = [
        SimpleNamespace(text=text, slot=slot, kind=KINDS.get(slot))
        for slot, text in words.items()
        if slot not in later
    ]
    state = arrays[key][-1].copy()
    for number, (slots, factors, fillers, roles) in enumerate(terms):
        f, r, w = (arrays[f"{number}{name}/{key}"] for name in "frw")
        for word, role in bound(slots, factors, filled, template - 1):
            state += r[roles.index(role)] @ (f[fillers[word]] @ w.swapaxes(0, 1))
    return state
'''


def table_equation(terms: Sequence[Term], *, latex: bool = False) -> str:
    """The state, as a sum of vectors that are looked up in a table for each term."""

    def written(number: int, term: Term) -> str:
        keys = ", ".join(filter(None, _keys(term)))
        if latex:
            return rf"{_latex_sum(term)}V_{{{number}}}[\textrm{{{escape(keys)}}}]"
        return f"Σ(s in {', '.join(term.slots)}) " * (len(term.slots) > 1) + f"V{number}[{keys}]"

    return " + ".join(["h = b", *(written(n, term) for n, term in enumerate(terms, start=1))])


def _latex_sum(term: Term) -> str:
    return rf"\sum_{{s \in \textrm{{{escape(', '.join(term.slots))}}}}} " * (len(term.slots) > 1)


def _keys(term: Term) -> tuple[str, str]:
    """What picks a term's filler vector, and what picks its role vector."""
    each = "s" if term.slots[1:] else "".join(term.slots)
    filler = f"{'group' if term.groups else 'word'}({each})" if term.slots else ""
    return filler, ", ".join(map(str, term.factors))


def bilinear_latex(result: Result) -> str:
    def written(n: int, term: Term, sizes: tuple[int, int]) -> str:
        vectors = (
            rf"{name}_{{{n}}}[\textrm{{{escape(key)}}}]"
            for name, key in zip("fr", _keys(term), strict=True)
            if key
        )
        return rf"W_{{{n}}} {_latex_sum(term)}" + r" \otimes ".join(vectors)

    terms = list(enumerate(zip(result.structure or (), result.sizes or (), strict=True), start=1))
    spaces = (
        rf"{name}_{{{n}}} \in \mathbf{{R}}^{{{size}}}"
        for n, (term, sizes) in terms
        for name, key, size in zip("fr", _keys(term), sizes, strict=True)
        if key
    )
    return (
        " + ".join(["h = b", *(written(n, *each) for n, each in terms)])
        + r", \quad "
        + r",\ ".join(spaces)
    )


def bilinear_sympy(result: Result) -> Any:
    """Component i of the state. Slot s has `word[s]`, whose role in term 1 is `role1[s]`."""
    i, j, k = sympy.symbols("i j k", integer=True)
    total, word = sympy.IndexedBase("b")[i], sympy.IndexedBase("word")
    terms = zip(result.structure or (), result.sizes or (), strict=True)
    for number, (term, (m, n)) in enumerate(terms, start=1):
        w, f, r, role = (sympy.IndexedBase(f"{name}{number}") for name in ("W", "f", "r", "role"))
        slots = [*map(sympy.Symbol, term.slots)]
        pairs = (
            sum(f[word[s], j] * r[role[s], k] for s in slots) if slots else f[0, j] * r[role[0], k]
        )
        total += sympy.Sum(w[j, k, i] * pairs, (j, 0, m - 1), (k, 0, n - 1))
    return total


def bilinear_python(
    fits: Mapping[str, tuple[Result, SiteFit]], examples: Sequence[Prompt], vectors: bytes
) -> str:
    """A program that needs only safetensors and the map's vectors. `fits` go by their keys."""
    slots = [part for prompt in examples for part in prompt.parts if part.slot]
    sites = {}
    for key, (result, fit) in fits.items():
        held = {part.slot for prompt in examples for part in prompt.slots_up_to(result.position)}
        terms = []
        for number, term in enumerate(part.term for part in fit.parts):
            words, roles = fit.keys(number)
            fillers = {word: n for n, word in enumerate(words)}
            fillers |= {word: fillers[group[0]] for group in term.groups for word in group}
            terms.append((term.slots, [*map(tuple, term.factors)], fillers, roles))
        sites[result.name] = key, sorted({part.slot for part in slots} - held), terms
    kinds = {part.slot: part.kind for part in slots}
    _, _, code = inspect.getsource(slot_roles).partition("\n")
    title = '"""The bilinear equations of a map\'s sites. See `encode`, at the end."""'
    data = f"KINDS = {pformat(kinds)}\nSITES = {pformat(sites, compact=True, sort_dicts=False)}"
    data += f"\nVECTORS_SHA256 = {sha256(vectors).hexdigest()!r}"
    return f"{title}\n{code}\n\n{data}\n{_PROGRAM}"


def equation_files(
    fits: Mapping[str, tuple[Result, SiteFit]], examples: Sequence[Prompt], vectors: bytes
) -> dict[str, str]:
    results = [result for result, _ in fits.values()]
    return {
        "equation.py": bilinear_python(fits, examples, vectors) if fits else "",
        "equation.tex": "".join(f"{escape(r.name)}:\n\\[{bilinear_latex(r)}\\]\n" for r in results),
        "equation.sympy.txt": "".join(
            f"{{{r.name!r}: {sympy.srepr(bilinear_sympy(r))}}}\n" for r in results
        ),
    }
