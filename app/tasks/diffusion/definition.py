"""The diffusion task's entry in the table."""

from upriver.app.api.wire.tensors import TensorProtocol
from upriver.app.tasks.definition import TaskDefinition
from upriver.app.tasks.diffusion import commands, tensors, wire

DIFFUSION = TaskDefinition(
    name="diffusion",
    does="predicts diffusion",
    description="Where will it spread? Predict each node's value.",
    request=wire.DiffusionRequest,
    answer_schema=wire.DiffusionAnswer,
    decoder=wire.DecodedDiffusion,
    tensors=TensorProtocol(tensors.outputs, tensors.query),
    own_options=("interval",),
    columns=commands.columns,
    evaluate=commands.evaluate,
)
