"""What a request will take of memory, worked out before that memory is taken."""

import math
from typing import Any

from upriver.app.api.wire.streaming import MOST_VALUES_WHOLE
from upriver.app.inference.query import ModelInfo, Query
from upriver.models.data.windows import Windows

# Bytes at the peak, with the copies that are made on the way.
_PER_PARSED_VALUE = 40
_PER_PARSED_NAME = 80
PER_READ_VALUE = 16
_PER_RANKED_VALUE = 16
PER_SHIFT_ENTRY = 48


def parsing_bytes(body: bytes) -> int:
    """The body, and the Python objects or the columns that its text becomes.

    Any of it may be text, whatever its headers say. Binary data has few commas.
    """
    values, names = body.count(b","), body.count(b'":')
    return 2 * len(body) + _PER_PARSED_VALUE * values + _PER_PARSED_NAME * names


def answer_bytes(query: Query[Any], model: ModelInfo) -> int:
    """The inputs, and the declared outputs with room to join their pieces or to rank them.

    Of a table's windows, only the table is held. The text of a long answer is never held whole.
    """
    inputs = (rows.values if isinstance(rows, Windows) else rows for rows in query.inputs.values())
    declared = model.manifest.signature.outputs[: len(query.outputs)]
    values = [math.prod(spec.smallest_shape(query.rows)) for spec in declared]
    outputs = (8 if model.manifest.output_levels else 4) * sum(values)
    # Short answers are made one at a time, so all of them share their working room.
    working = max(outputs, _PER_RANKED_VALUE * values[0]) if values[0] > MOST_VALUES_WHOLE else 0
    return sum(array.nbytes for array in inputs) + outputs + working
