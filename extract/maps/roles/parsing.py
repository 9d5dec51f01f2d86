"""Read a formula that a user has typed, as a map prints it."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

from lark import Lark, Token, Tree, UnexpectedInput
from lark.lexer import PatternRE, TerminalDef

from ...support.errors import RoleRulesError, caret_under, suggest
from ...support.wording import counted, listed
from ..variables import KINDS, OTHER, Groups, Rule, Variable
from .proposals import Proposals
from .terms import Sum, Term

_GRAMMAR = """
start: term ("+" term)*
term: (call | rules) ("*" (call | rules))*
rules: "[" rule ("," rule)* "]"
rule: call ["=" NAME]
call: NAME ("(" argument ("," argument)* ")")?
argument: NAME ["=" NAME]
NAME: /./
%ignore " "
"""
_SIGNS = r",()\[\]*+="
_FILLERS = ("word", "group", "curve")


class FormulaReader:
    """Reads formulas for one position. `groups_of` gives the groups of some slots' words."""

    def __init__(
        self,
        proposals: Proposals,
        slots: Sequence[str],
        groups_of: Callable[[tuple[str, ...]], Groups],
    ) -> None:
        self._proposals = proposals
        self._slots = slots
        self._groups_of = groups_of
        self._given = {variable.name: variable for variable in proposals.given}
        self._text = ""

    def _allow_known_names(self, terminal: TerminalDef) -> None:
        """A name ends at a sign, unless it is that of a slot or of a user's variable."""
        if terminal.name == "NAME":
            names = sorted([*self._slots, *self._given], key=len, reverse=True)
            known = f"(?:{'|'.join(map(re.escape, names))})(?= *(?:[,)\\]*+=]|$))"
            terminal.pattern = PatternRE(f"{known}|[^ {_SIGNS}]+(?: [^ {_SIGNS}]+)*")

    def read(self, text: str) -> Sum:
        self._text = text
        parser = Lark(_GRAMMAR, parser="lalr", edit_terminals=self._allow_known_names)
        try:
            tree = parser.parse(text)
        except UnexpectedInput as error:
            token = getattr(error, "token", None)
            has_ended = token is not None and token.type == "$END"
            start = len(text) if has_ended else error.pos_in_stream or 0
            cause = "the formula ends too early" if has_ended else "this cannot stand here"
            example = "word(a, b) * [count = once, other] + source(c)"
            raise RoleRulesError(
                f"{cause}. A formula looks like {example}\n{caret_under(text, start, start + 1)}"
            ) from None
        return tuple(self._term(term) for term in tree.find_data("term"))

    def _fail(self, name: Token, cause: str, known: Iterable[str] = ()) -> NoReturn:
        known = list(known)
        hint = suggest(str(name), known) or (f" There are {listed(known)}." if known else "")
        carets = caret_under(self._text, name.start_pos or 0, name.end_pos or 0)
        raise RoleRulesError(f"{cause}.{hint}\n{carets}")

    def _slots_in(self, arguments: Sequence[Tree[Token]]) -> tuple[str, ...]:
        names: list[Token] = []
        for name, value in map(_tokens, arguments):
            if value is not None:
                self._fail(name, "only a curve takes a setting, as in curve(a, knots = 4)")
            if name not in self._slots:
                self._fail(name, f"there is no slot {str(name)!r} up to this position", self._slots)
            if name in names:
                self._fail(name, "this slot is named twice")
            names.append(name)
        return tuple(map(str, names))

    def _term(self, tree: Tree[Token]) -> Term:
        parts = [part for part in tree.children if isinstance(part, Tree)]
        filler = next((part for part in parts if _first_name(part, "call") in _FILLERS), None)
        held = self._filler(filler) if filler else Term(())
        factors = []
        rules: tuple[Rule, ...] = ()
        for part in parts:
            if part.data == "rules":
                if rules or not held.slots:
                    self._fail(_first_name(part), "a list of rules follows one word(…), once")
                rules = self._rules(part, held.slots)
            elif part is not filler:
                factors.append(
                    self._proposals.counted(self._variable(part, held.slots), held.slots)
                )
        return Term(held.slots, tuple(factors), rules, held.groups, held.knots)

    def _filler(self, call: Tree[Token]) -> Term:
        name = _first_name(call)
        arguments = list(call.find_data("argument"))
        knots = 0
        if name == "curve":
            key, value = _tokens(arguments.pop()) if arguments else (name, None)
            if key != "knots" or value is None or not re.fullmatch(r"[2-9]|[1-9]\d", value):
                self._fail(value or key, "write curve(a, knots = 4), with 2 to 99 knots")
            knots = int(value)
        slots = self._slots_in(arguments)
        if not slots:
            self._fail(name, f"{name} needs a slot, as in {name}({self._slots[0]})")
        if knots and not self._proposals.are_numbers(slots):
            self._fail(name, "a curve needs words that are numbers, days, months or letters")
        return Term(slots, groups=self._groups(name, slots) if name == "group" else (), knots=knots)

    def _groups(self, name: Token, slots: tuple[str, ...]) -> Groups:
        groups = self._groups_of(slots)
        if not groups:
            self._fail(name, "these words have no labels, and fall into no clear groups here")
        return groups

    def _variable(self, call: Tree[Token], held: Sequence[str]) -> Variable:
        name = _first_name(call)
        slots = self._slots_in(list(call.find_data("argument")))
        if (whole := str(Variable(name, slots))) in self._given:
            return self._given[whole]
        if name in self._given and not slots:
            return self._given[name]
        built_in = [kind for kind in KINDS if KINDS[kind].slots is not None and " " not in kind]
        if name not in built_in:
            known = [*built_in, "curve", *self._given]
            self._fail(name, f"there is no variable {whole!r} at this position", known)
        kind = KINDS[name]
        if len(slots) != kind.slots:
            self._fail(name, f"as a role, {name} takes {counted(kind.slots or 0, 'slot')}")
        if kind.is_of_word and not held:
            self._fail(name, f"{name} is said of a word, as in word(a, b) * {whole}")
        if name == "offset":
            return self._proposals.offset(held, slots[0])
        return Variable(
            str(name), slots, groups=self._groups(name, slots) if name == "group" else ()
        )

    def _rules(self, tree: Tree[Token], slots: tuple[str, ...]) -> tuple[Rule, ...]:
        rules: list[Rule] = []
        for rule in tree.find_data("rule"):
            [call] = rule.find_data("call")
            name = _first_name(call)
            value = rule.children[1]
            if Rule() in rules:
                self._fail(name, f"no word is left for a rule after {OTHER}")
            if not isinstance(value, Token):
                if name != OTHER:
                    self._fail(name, f"a rule is {OTHER}, or a test such as count = once")
                rules.append(Rule())
                continue
            variable = self._variable(call, slots)
            values = self._proposals.values_at(slots, variable)
            if value not in values:
                self._fail(value, f"{variable} is never {str(value)!r} here", values[:12])
            rules.append(Rule(variable, str(value)))
        return tuple(rules)


def _first_name(tree: Tree[Token], only: str | None = None) -> Token:
    """Give a tree's first name, or an empty one if the tree is not of the `only` kind."""
    if only and tree.data != only:
        return Token("NAME", "")
    return next(tree.scan_values(lambda value: isinstance(value, Token)))


def _tokens(argument: Tree[Token]) -> tuple[Token, Token | None]:
    value = argument.children[1]
    return _first_name(argument), value if isinstance(value, Token) else None
