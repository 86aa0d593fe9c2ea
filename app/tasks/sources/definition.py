"""The source task's entry in the table."""

from upriver.app.api.wire.tensors import TensorProtocol
from upriver.app.tasks.definition import TaskDefinition
from upriver.app.tasks.sources import commands, tensors, wire
from upriver.app.tasks.sources.request import ArrivalRequest

SOURCES = TaskDefinition(
    name="source",
    does="finds sources",
    description="Where did it start? Rank the likeliest sources.",
    request=ArrivalRequest,
    answer_schema=wire.SourceAnswer,
    decoder=wire.DecodedSources,
    tensors=TensorProtocol(tensors.outputs, tensors.query, tensors.inputs),
    own_options=(
        *("during", "baseline", "incidents", "alerted", "alerted_measurement"),
        *("source_set", "explain"),
    ),
    columns=commands.columns,
    evaluate=commands.evaluate,
)
