"""A small call graph, and a reading in which nothing has moved."""

from tests.support.bundles import USUAL
from upriver.models.graph.graph import Graph

CALLS = Graph.from_edges([("db", "cart"), ("cart", "web"), ("index", "search"), ("search", "web")])
QUIET = dict.fromkeys(CALLS.nodes, USUAL)
