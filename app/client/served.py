"""A served model, which takes and gives what a local `Predictor` does."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from upriver.app.api.schemas import ModelDetails
from upriver.app.client.session import AliasMovedError, ModelSession
from upriver.app.client.transport import ServiceError, Transport, model_path
from upriver.app.inference.forms import Signals, Window
from upriver.app.tasks.diffusion import remote as remote_diffusion
from upriver.app.tasks.diffusion.query import Diffusion
from upriver.app.tasks.forecast import remote as remote_forecast
from upriver.app.tasks.forecast.coming import Coming
from upriver.app.tasks.forecast.inputs import ForecastReader
from upriver.app.tasks.forecast.query import Forecast
from upriver.app.tasks.sources import remote as remote_sources
from upriver.app.tasks.sources.alerted import Alerted
from upriver.app.tasks.sources.answer import Sources
from upriver.app.tasks.sources.observed import SourceArguments
from upriver.app.tasks.sources.query import SourceOptions
from upriver.models.errors import InputError
from upriver.models.notices import with_notices

Answer = TypeVar("Answer")

_UNUSABLE_INPUT = (400, 422)  # under `/v2` and `/v1`
_ATTEMPTS = 8


class ServedModel:
    """Readings travel as raw float32, in the shape that the manifest declares.

    When the alias has moved, `manifest` is read again and the whole question is repeated.
    """

    def __init__(self, transport: Transport, reference: str) -> None:
        self._transport, self._path = transport, model_path(reference)
        self._refresh()

    @property
    def manifest(self) -> ModelDetails:
        return self._session.manifest

    @with_notices
    def diffusion(
        self,
        signals: Signals | None = None,
        *,
        window: Window | None = None,
        windows: Sequence[Window] | None = None,
        times: Any = None,
        fill: float | None = None,
        interval: bool = False,
    ) -> Diffusion:
        def ask(session: ModelSession) -> Diffusion:
            readings = session.reader.read(signals, window, windows, times, fill)
            return remote_diffusion.ask(session, readings, interval)

        return self._following(ask)

    @with_notices
    def sources(
        self,
        signals: Signals | None = None,
        *,
        window: Window | None = None,
        windows: Sequence[Window] | None = None,
        times: Any = None,
        baseline: Any = None,
        incidents: Any = None,
        alerted: Alerted = None,
        alerted_measurement: Alerted = None,
        top_k: int = 3,
        fill: float | None = None,
        source_set: bool = False,
        explain: bool = False,
    ) -> Sources:
        """Only the `top_k` nodes come back with a probability: the others have NaN."""
        given = SourceArguments(signals, window, windows, times, baseline, incidents)
        asked = SourceOptions(top_k, alerted, alerted_measurement, source_set, explain)
        return self._following(lambda session: remote_sources.ask(session, given, fill, asked))

    @with_notices
    def forecast(
        self,
        signals: Signals | None = None,
        *,
        window: Window | None = None,
        windows: Sequence[Window] | None = None,
        times: Any = None,
        coming: Coming | None = None,
        start: Any = None,
        known_drivers: bool = False,
        fill: float | None = None,
        interval: bool = False,
    ) -> Forecast:
        def ask(session: ModelSession) -> Forecast:
            reader = ForecastReader(session.manifest, session.reader)
            given = reader.read(signals, window, windows, times, coming, start, known_drivers, fill)
            return remote_forecast.ask(session, given, interval)

        return self._following(ask)

    def _refresh(self) -> None:
        self._session = ModelSession(self._transport, self._path)

    def _following(self, ask: Callable[[ModelSession], Answer]) -> Answer:
        for _ in range(_ATTEMPTS):
            try:
                return ask(self._session)
            except AliasMovedError:
                self._refresh()
            except (InputError, ServiceError) as error:
                if isinstance(error, ServiceError) and error.status not in _UNUSABLE_INPUT:
                    raise
                asked = self.manifest.version
                self._refresh()
                if self.manifest.version == asked:
                    raise
        raise ServiceError("the alias keeps moving: ask a fixed version, as name@3")
