"""A served model, which takes and gives what a local `Predictor` does."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
import orjson

from upriver.app.api.schemas import ModelDetails
from upriver.app.client.transport import ServiceError, Transport, model_path
from upriver.app.inference.diffusion import Diffusion
from upriver.app.inference.signals import SignalReader, Signals
from upriver.app.inference.sources import Alerted, Sources
from upriver.models.arrays import Floats
from upriver.models.errors import InputError
from upriver.models.graph.graph import Graph

Answer = TypeVar("Answer")

_RAW = {"content-type": "application/octet-stream"}
_JSON = {"content-type": "application/json"}
# A longer batch goes in pieces, which stay within the service's default limits even as JSON.
_ROWS_PER_REQUEST = 10_000
_VALUES_PER_REQUEST = 1_000_000


class _MovedError(Exception):
    """Another version answered than the one in whose node order the request was written."""


class ServedModel:
    """Signals travel as raw float32, in the order of `manifest.nodes`.

    When the alias has moved, `manifest` is read again and the whole question is repeated.
    """

    def __init__(self, transport: Transport, reference: str) -> None:
        self._transport, self._path = transport, model_path(reference)
        self._refresh()

    def diffusion(
        self, signals: Signals, *, fill: float | None = None, interval: bool = False
    ) -> Diffusion:
        return self._following(partial(self._diffusion, signals, fill, interval))

    def sources(
        self,
        signals: Signals,
        *,
        top_k: int = 3,
        baseline: Signals | None = None,
        alerted: Alerted = None,
        fill: float | None = None,
        source_set: bool = False,
        explain: bool = False,
    ) -> Sources:
        """Only the `top_k` nodes come back with a probability: the others have NaN."""
        options = {"top_k": top_k, "source_set": source_set, "explain": explain}
        return self._following(partial(self._sources, signals, baseline, alerted, fill, options))

    def _refresh(self) -> None:
        answer = self._transport.request("GET", self._path)
        self.manifest = ModelDetails.model_validate_json(answer.content)
        self._nodes = Graph.from_edges([], nodes=self.manifest.nodes)
        self._reader = SignalReader(self.manifest, self._nodes)
        self._step = min(_ROWS_PER_REQUEST, max(1, _VALUES_PER_REQUEST // len(self._nodes)))

    def _following(self, ask: Callable[[], Answer], attempts: int = 8) -> Answer:
        for _ in range(attempts):
            try:
                return ask()
            except _MovedError:
                self._refresh()
            except (InputError, ServiceError) as error:
                if isinstance(error, ServiceError) and error.status != 422:
                    raise
                asked = self.manifest.version
                self._refresh()
                if self.manifest.version == asked:
                    raise
        raise ServiceError("the alias keeps moving: ask a fixed version, as name@3")

    def _diffusion(self, signals: Signals, fill: float | None, interval: bool) -> Diffusion:
        rows = self._reader.read(signals, fill)
        pieces = [rows[start : start + self._step] for start in range(0, len(rows), self._step)]
        if not interval:
            return Diffusion(np.concatenate([self._raw_diffusion(piece) for piece in pieces]))
        answers = [self._post("diffusion", piece, {"interval": True}) for piece in pieces]
        sides = (_joined(answers, side) for side in ("signals", "lower", "upper"))
        return Diffusion(*(np.array(side, np.float32) for side in sides))

    def _raw_diffusion(self, rows: Floats) -> Floats:
        path = f"{self._path}/diffusion"
        response = self._transport.request("POST", path, content=rows.tobytes(), headers=_RAW)
        if int(response.headers["upriver-version"]) != self.manifest.version:
            raise _MovedError
        return np.frombuffer(response.content, "<f4").reshape(rows.shape)

    def _sources(
        self,
        signals: Signals,
        baseline: Signals | None,
        alerted: Alerted,
        fill: float | None,
        options: dict[str, Any],
    ) -> Sources:
        rows, context = self._reader.read(signals, fill), dict[str, Any]()
        if baseline is not None:
            context["baseline"] = self._reader.read(baseline, fill, any_gaps=True)
        if alerted is not None:
            context["alerted"] = [alerted] if isinstance(alerted, str) else list(alerted)
        for name, values in context.items():
            if len(values) not in (1, len(rows)):
                raise InputError(f"give one `{name}` for all signals or one for each")
        pieces = (slice(start, start + self._step) for start in range(0, len(rows), self._step))
        answers = [
            self._post(
                "sources",
                rows[piece],
                options | {key: x[0] if len(x) == 1 else x[piece] for key, x in context.items()},
            )
            for piece in pieces
        ]
        return _as_sources(self._nodes, answers, options["top_k"])

    def _post(self, route: str, rows: Floats, options: dict[str, Any]) -> dict[str, Any]:
        """Raw, with the options in the query, unless an option is a list."""
        sent: dict[str, Any] = {"content": rows.tobytes(), "params": options}
        sent["headers"] = _RAW | {"accept": "application/json"}
        if any(isinstance(value, list | np.ndarray | None) for value in options.values()):
            body = orjson.dumps(
                {"signals": rows, **options}, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY
            )
            sent = {"content": body, "headers": _JSON}
        response = self._transport.request("POST", f"{self._path}/{route}", **sent)
        answer: dict[str, Any] = orjson.loads(response.content)
        if answer["version"] != self.manifest.version:
            raise _MovedError
        return answer


def _joined(answers: list[dict[str, Any]], field: str) -> list[Any]:
    return [row for answer in answers for row in answer.get(field, ())]


def _as_sources(graph: Graph, answers: list[dict[str, Any]], top_k: int) -> Sources:
    rankings, place = _joined(answers, "sources"), graph.positions
    probabilities = np.full((len(rankings), len(graph)), np.nan, np.float32)
    top = np.empty((len(rankings), min(top_k, len(graph))), np.int64)
    sources = Sources(graph.nodes, probabilities, top)
    for row, ranking in enumerate(rankings):
        ranked = [place[source["node"]] for source in ranking]
        probabilities[row, ranked] = [source["probability"] for source in ranking]
        if len(ranked) < top.shape[1]:  # `alerted` rules out every other node
            probabilities[row] = np.nan_to_num(probabilities[row])
            if sources.possible is None:
                sources.possible = np.ones(probabilities.shape, np.bool_)
            sources.possible[row] = np.isin(np.arange(len(graph)), ranked)
            ranked += np.flatnonzero(~sources.possible[row]).tolist()
        top[row] = ranked[: top.shape[1]]
    if unusual := _joined(answers, "unusual"):
        sources.unusual = np.array(unusual)
    if members := _joined(answers, "source_set"):
        sources.source_set = np.zeros(probabilities.shape, np.bool_)
        for row, names in enumerate(members):
            sources.source_set[row, [place[name] for name in names]] = True
    if causes := _joined(answers, "causes"):
        sources.causes = np.array([[row.get(node, np.nan) for node in place] for row in causes])
        sources.paths = _joined(answers, "paths")
    return sources
