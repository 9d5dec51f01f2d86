"""A map's program, as users open it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from html import escape

import networkx as nx
from pydantic import PrivateAttr

from ...support.errors import RoleRulesError
from ...support.wording import percent
from ..program_figures import ProgramSummary
from .definition import Definition
from .source import Predict, predictor


class Program(ProgramSummary):
    """It has the keys of `program` in `layers.json`, and predicts without the model."""

    _definition: Callable[[], Definition] = PrivateAttr()

    def __str__(self) -> str:
        return self.listing

    def _repr_html_(self) -> str:
        return (
            f"<pre>{escape(self.listing)}</pre><p>On {self.overall.trials:,} fresh interchanges, "
            f"this program recovers {percent(self.recovered, 0)} of what they do to the model.</p>"
        )

    @cached_property
    def _predict(self) -> Predict:
        return predictor(self._definition())

    def predict(
        self, prompt: str, patches: Mapping[tuple[int, str], str] | None = None
    ) -> dict[str, float]:
        """Give each answer's probability among the answers.

        A patch gives the site (layer, position) the state that it has in another prompt.
        """
        try:
            return self._predict(prompt, patches)
        except ValueError as error:
            raise RoleRulesError(str(error)) from None

    def graph(self) -> "nx.DiGraph[str]":
        """Give the causal graph. Its nodes have a `definition`, and shares by layer as `sites`."""
        graph: nx.DiGraph[str] = nx.DiGraph()
        for node in self.variables:
            graph.add_node(node.name, **node.model_dump(exclude={"name", "parents"}))
            graph.add_edges_from((parent, node.name) for parent in node.parents)
            if node.is_rule:
                graph.add_edge(node.name, "answer")
        return graph
