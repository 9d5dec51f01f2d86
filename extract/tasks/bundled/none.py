"""No grammar: any words in any order, with features of position alone."""

from ..grammars.grammar import Grammar
from ..task import Task

NO_GRAMMAR = "none"
TASKS = {NO_GRAMMAR: lambda: Task(NO_GRAMMAR, Grammar(None, NO_GRAMMAR))}
