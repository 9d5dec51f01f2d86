"""Variables, rules and terms in English."""

from collections.abc import Mapping, Sequence

from ...support.wording import listed, quoted, visible
from ..prompts.prompt import braced
from ..variables import KINDS, NO_REPEAT, Rule, Variable
from .terms import Term


def about(variable: Variable, it: str | None = None) -> str:
    """Complete "the site holds …" or "it is bound to …". The slot `it` has just been named."""
    slots = ("it" if slot == it else braced(slot) for slot in variable.of)
    return KINDS[variable.kind].english.format(*slots, name=visible(variable.name))


def clause(rule: Rule) -> str:
    """Complete "the word that …"."""
    variable, value = rule
    if variable is None:
        return "passes no other rule"
    if variable.kind == "count":
        return f"has appeared {value}"
    if variable.kind == "slot":
        return f"stands in {braced(value)}"
    if not variable.kind.startswith("offset") or value == NO_REPEAT:
        return f"has {quoted(value)} for {about(variable)}"
    repeated = f"the word that {braced(variable.of[0])} repeats"
    distance = abs(int(value))
    where = "right" if distance == 1 else f"{distance} places"
    where += " after" if int(value) > 0 else " before"
    if variable.kind == "offset":
        return f"comes {where} {repeated}" if distance else f"is {repeated}"
    return f"comes {where} the partner of {repeated}" if distance else f"goes with {repeated}"


def _words_of(term: Term, which: str) -> str:
    if term.groups:
        return f"the {'groups' if which.startswith('the words') else 'group'} of {which}"
    return which


def word_in_role(term: Term, rule: Rule, example: str | None = None) -> str:
    """Name the word that a term's rule picks, as in "the word in {a} or {b} that …"."""
    named = [other for other in term.rules if other.variable]
    is_count = all(other.variable and other.variable.kind == "count" for other in named)
    is_any = is_count and len(term.slots) > 2  # Several words may have appeared equally often.
    which = f"{'any' if is_any else 'the'} word in {listed(map(braced, term.slots), 'or')}"
    if rule.variable:
        which += f" that {clause(rule)}"
    elif is_count and [other.value for other in named] == ["once"]:
        which += " that has appeared more than once"
    else:
        if len(term.slots) > len(term.rules):
            which = f"the words in {listed(map(braced, term.slots))}"
            example = None
        which += f" other than one that {' or '.join(map(clause, named))}"
    text = _words_of(term, which)
    such = "such as " if is_any else ""
    return f"{text} ({such}{quoted(example)} in the first prompt)" if example else text


def english(term: Term, position: str = "") -> str:
    """Complete "the site holds …", for a site at this position."""
    it = term.slots[0] if len(term.slots) == 1 else None
    roles = [about(factor, it if term.slots else position) for factor in term.factors]
    if not term.slots:
        return " together with ".join(roles)
    if it is None:
        held = _words_of(term, f"the words in {listed(map(braced, term.slots))}")
    else:
        held = _words_of(term, "its own word" if it == position else f"the word in {braced(it)}")
    each = "" if it else "each "
    named = [rule for rule in term.rules if rule.variable]
    if named and len(named) == len(term.rules):
        others = "".join(f", and the one that {clause(rule)}" for rule in named[1:])
        held = word_in_role(term, named[0]) + others
    elif named:
        ways = ", in another if it ".join(map(clause, named))
        held += f", {each}stored in one way if it {ways}, and in another if not"
        each = "and "
    if term.knots:
        held += f", as a number on a curve with {term.knots} knots"
    return f"{held}, {each}bound to {' and to '.join(roles)}" if roles else held


def role_texts(terms: Sequence[Term], examples: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Name the word that each rule of a formula picks, with its example."""
    return {
        str(rule): word_in_role(term, rule, words.get(str(rule)))
        for term, words in zip(terms, examples, strict=True)
        for rule in term.rules
        if rule.variable
    }


def in_words(terms: Sequence[Term], position: str = "") -> str:
    return "; and ".join(english(term, position) for term in terms)
