"""The forecast task's entry in the table."""

from upriver.app.api.wire.tensors import TensorProtocol
from upriver.app.tasks.definition import TaskDefinition
from upriver.app.tasks.forecast import commands, tensors, wire

FORECAST = TaskDefinition(
    name="forecast",
    does="forecasts",
    description="What happens next? Forecast each node's coming steps from a window.",
    request=wire.ForecastRequest,
    answer_schema=wire.ForecastAnswer,
    decoder=wire.DecodedForecast,
    tensors=TensorProtocol(tensors.outputs, tensors.query),
    own_options=("interval", "start", "known_drivers"),
    columns=commands.columns,
    evaluate=commands.evaluate,
)
