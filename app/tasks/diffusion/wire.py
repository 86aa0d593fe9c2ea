"""`POST /v1/models/{ref}/diffusion`. An answer has the shape of its request."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from msgspec import Meta

from upriver.app.api.messages import Call, Reply, StreamedReply
from upriver.app.api.wire.answers import (
    FromModel,
    by_name,
    fill_template,
    names_template,
    raw_reply,
)
from upriver.app.api.wire.requests import RAW_TYPE, Count, RequestReader, WindowRequest
from upriver.app.api.wire.streaming import json_reply
from upriver.app.inference.ranking import largest
from upriver.app.serving.limits import BatchLimits
from upriver.app.tasks.diffusion.query import DiffusionQuery
from upriver.models.arrays import Floats, Indices
from upriver.models.errors import InputError

if TYPE_CHECKING:
    from upriver.app.serving.resolver import LoadedModel

Values = list[float] | dict[str, float]


class DiffusionRequest(WindowRequest):
    interval: Annotated[bool, Meta(description="Add each node's 90% interval.")] = False
    top_k: Annotated[
        Count | None, Meta(description="Answer only for this many nodes, the largest in size.")
    ] = None
    nodes: Annotated[list[str] | None, Meta(description="Answer only for these nodes.")] = None


class DiffusionAnswer(FromModel):
    signal: Values = []
    signals: list[Values] = []
    """In place of `signal`, for a batch. `lower` and `upper` are then lists too."""
    lower: Values | list[Values] = []
    upper: Values | list[Values] = []


_READER = RequestReader(DiffusionRequest)


class DecodedDiffusion:
    def __init__(self, model: "LoadedModel", call: Call, limits: BatchLimits) -> None:
        info = model.predictor.info
        info.require("diffusion")
        request, given = _READER.read(call, info, limits)
        self.query = DiffusionQuery(info, given.readings, request.interval)
        self._model, self._top_k = model, request.top_k
        self._named, self._single = given.named or (), given.single
        self._chosen: Indices | None = None
        if request.nodes is not None:
            if request.top_k or not request.nodes:
                raise InputError("`nodes` needs at least one node, and cannot go with `top_k`")
            positions = info.reader.signals.positions(list(dict.fromkeys(request.nodes)))
            self._chosen = np.array(list(dict.fromkeys(positions.tolist())))  # by any spelling

        accept = call.headers.get(b"accept", b"")
        self._raw = RAW_TYPE in accept or (given.named is None and b"json" not in accept)

    def reply(self, outputs: list[Floats]) -> Reply | StreamedReply:
        answer, model = self.query.answer(outputs), self._model
        chosen = self._chosen
        if self._top_k:
            chosen = largest(np.abs(answer.signal), self._top_k)
        elif self._raw and answer.lower is None:
            return raw_reply(model, answer.signal if chosen is None else answer.signal[:, chosen])
        key = "signal" if self._single else "signals"
        fields = {"model": model.name, "version": model.version}
        fields[key] = self._shaped(answer.signal, chosen)
        if answer.lower is not None and answer.upper is not None:
            fields["lower"] = self._shaped(answer.lower, chosen)
            fields["upper"] = self._shaped(answer.upper, chosen)
        return json_reply(fields, outputs[0].size)

    def _shaped(self, rows: Floats, chosen: Indices | None) -> Any:
        shaped: Iterator[Any]
        if chosen is not None:
            nodes = self._model.predictor.manifest.nodes
            each = np.broadcast_to(chosen, (len(rows), chosen.shape[-1]))
            shaped = (by_name(nodes, row, kept) for row, kept in zip(rows, each, strict=True))
        elif True in self._named:
            template = names_template(self._model.predictor.bundle.graph)
            shaped = (
                fill_template(template, rows[row]) if named else rows[row]
                for row, named in enumerate(self._named)
            )
        else:
            return rows[0] if self._single else rows
        return next(shaped) if self._single else shaped
