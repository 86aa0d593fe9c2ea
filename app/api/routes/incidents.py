"""Alerts in, incidents out, and what people found their causes to be."""

import asyncio
from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response

from upriver.app.alerts.schemas import (
    AcceptedAlerts,
    GivenCause,
    HitRates,
    IncidentDetails,
    IncidentPage,
)
from upriver.app.alerts.webhook import AlertmanagerWebhook
from upriver.app.api.bodies import read_body
from upriver.app.api.openapi import Name, Ref, json_body
from upriver.app.api.routes.predictions import Claim
from upriver.app.api.service import Service, TheService
from upriver.app.api.wire.decoding import decode_json
from upriver.app.registry.errors import NotFoundError
from upriver.app.tasks.sources.alerted import alerted_positions

router = APIRouter(prefix="/v1", tags=["incidents"])

Id = Annotated[str, Path(description="The incident's id.")]
OfModel = Annotated[str | None, Query(description="Only those of the model with this name.")]

_LARGEST_CAUSE_BODY = 64 << 10
_CAUSE_DECODER = msgspec.json.Decoder(GivenCause)
_ALERT = {"labels": {"alertname": "Slow", "service": "web"}, "startsAt": "2024-05-01T10:05:00Z"}
_ZIP = "application/zip"


@router.post(
    "/models/{ref}/alerts",
    status_code=202,
    openapi_extra=json_body(AlertmanagerWebhook, {"alerts": [_ALERT]}),
)
async def receive_alerts(
    ref: Ref, request: Request, response: Response, service: TheService, claim: Claim
) -> AcceptedAlerts:
    """Alertmanager's webhook, with the alert token. The diagnosis follows at the address."""
    body = await read_body(request, service.largest_body, claim)
    incident = await service.alerts.receive(ref, body)
    url = response.headers["location"] = f"/v1/incidents/{incident}"
    return AcceptedAlerts(incident=incident, url=url)


@router.get("/incidents", response_model_exclude_none=True)
def list_incidents(
    service: TheService,
    model: OfModel = None,
    before: Annotated[str | None, Query(description="The last page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> IncidentPage:
    """The newest first."""
    return service.alerts.incidents.page(model, before, limit)


@router.get("/incidents/{incident}", response_model_exclude_none=True)
def show_incident(incident: Id, service: TheService) -> IncidentDetails:
    return service.alerts.incidents.get(incident)


@router.put(
    "/incidents/{incident}/cause",
    response_model_exclude_none=True,
    openapi_extra=json_body(GivenCause, {"sources": ["database"]}),
)
async def confirm_cause(incident: Id, request: Request, service: TheService) -> IncidentDetails:
    """Confirm or correct the diagnosis, by naming the true sources."""
    store = service.alerts.incidents
    body = await read_body(request, _LARGEST_CAUSE_BODY)
    cause = decode_json(_CAUSE_DECODER, body, _LARGEST_CAUSE_BODY)
    cause.sources = await _as_nodes(
        service, await asyncio.to_thread(store.get, incident), cause.sources
    )
    await asyncio.to_thread(store.set_cause, incident, cause)
    return await asyncio.to_thread(store.get, incident)


@router.delete("/incidents/{incident}/cause", status_code=204, response_class=Response)
def withdraw_cause(incident: Id, service: TheService) -> None:
    service.alerts.incidents.set_cause(incident, None)


@router.get("/hit-rates")
def hit_rates(service: TheService, model: OfModel = None) -> HitRates:
    """How often each version named the cause that a person confirmed."""
    return HitRates(hit_rates=service.alerts.incidents.hit_rates(model))


@router.get(
    "/models/{name}/confirmed-incidents",
    response_class=Response,
    responses={200: {"content": {_ZIP: {"schema": {"type": "string", "format": "binary"}}}}},
)
def export_confirmed(name: Name, service: TheService) -> Response:
    """A zip of the three tables that `train source` and `evaluate` take."""
    from upriver.app.alerts.export import export_incidents  # Polars is slow to import

    return Response(export_incidents(service.registry.database, name), media_type=_ZIP)


async def _as_nodes(service: Service, incident: IncidentDetails, names: list[str]) -> list[str]:
    """As the model spells them: the version that made the diagnosis, or else the live one."""
    model = None
    if incident.version:
        with suppress(NotFoundError):
            model = await service.models.get(f"{incident.model}@{incident.version}")
    info = (model or await service.models.get(incident.model)).predictor.info
    known = info.manifest.nodes
    ranked = [source["node"] for source in (incident.diagnosis or {}).get("sources", ())]
    new = [node for node in ranked if not info.reader.signals.is_node(node)]
    nodes, places = [*known, *new], alerted_positions(names, info.reader.signals, len(known), new)
    return [nodes[place] for place in dict.fromkeys(places)]
