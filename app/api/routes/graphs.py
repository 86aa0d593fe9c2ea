"""A model's graph, its shift operators, and the graphs that it learned."""

from collections.abc import Callable
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Response

from upriver.app.api.openapi import Ref
from upriver.app.api.schemas import GraphPage, LearnedGraphs, ShiftOperator
from upriver.app.api.service import Service, TheService
from upriver.app.registry.errors import NotFoundError
from upriver.models.bundle.bundle import Bundle
from upriver.models.errors import InputError
from upriver.models.graph.shifts import shift_operator

router = APIRouter(prefix="/v1/models/{ref}", tags=["graphs"])

EDGES_PER_PAGE = 100_000


@router.get("/graph", response_model=GraphPage)
async def graph(
    ref: Ref,
    service: TheService,
    offset: Annotated[int, Query(ge=0, description="The previous page's `next`.")] = 0,
    limit: Annotated[int, Query(ge=1, le=EDGES_PER_PAGE)] = EDGES_PER_PAGE,
) -> Response:
    """The nodes, and a page of the edges. An edge points the way that an effect spreads."""

    def describe(bundle: Bundle) -> dict[str, Any]:
        graph, page = bundle.graph, slice(offset, offset + limit)
        nodes, count = graph.nodes, len(graph.weights)
        columns = (
            column[page].tolist() for column in (graph.sources, graph.targets, graph.weights)
        )
        return {
            "directed": graph.directed,
            "nodes": nodes,
            "edge_count": count,
            "edges": [
                {"source": nodes[source], "target": nodes[target], "weight": weight}
                for source, target, weight in zip(*columns, strict=True)
            ],
            "next": page.stop if page.stop < count else None,
        }

    return await _answer(service, ref, describe)


@router.get("/shifts/{node:path}", response_model=ShiftOperator)
async def shift(ref: Ref, node: str, service: TheService) -> Response:
    """One node's causal graph shift operator, as sparse triples."""

    def describe(bundle: Bundle) -> dict[str, Any]:
        if bundle.factors is None:
            raise NotFoundError("this model's network uses no shift operators of a DAG")
        try:
            position = bundle.graph.position(node)
        except InputError as error:
            raise NotFoundError(str(error)) from error
        operator, nodes = shift_operator(bundle.graph, bundle.factors, position), bundle.graph.nodes
        entries = zip(operator.row.tolist(), operator.col.tolist(), operator.data, strict=True)
        triples = [{"row": nodes[i], "column": nodes[j], "value": value} for i, j, value in entries]
        return {"node": node, "triples": triples}

    return await _answer(service, ref, describe)


@router.get("/learned-graphs", response_model=LearnedGraphs)
async def learned_graphs(ref: Ref, service: TheService) -> Response:
    """The adjacency matrix that each AA-GCN layer learned; none for other networks."""

    def describe(bundle: Bundle) -> dict[str, Any]:
        layers = enumerate(bundle.learned_graphs, start=2)
        return {"graphs": [{"layer": layer, "adjacency": matrix} for layer, matrix in layers]}

    return await _answer(service, ref, describe)


async def _answer(
    service: Service, ref: str, describe: Callable[[Bundle], dict[str, Any]]
) -> Response:
    model = await service.models.get(ref)

    def encode() -> bytes:
        fields = {"model": model.name, "version": model.version} | describe(model.predictor.bundle)
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)

    return Response(await service.coders.run(encode), media_type="application/json")
