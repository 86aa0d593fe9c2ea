"""Named nodes, weighted edges, their order and their shift operators."""
