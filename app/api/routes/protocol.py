"""The Open Inference Protocol, under /v2. A model's name may carry an alias, as under /v1."""

from importlib.metadata import version as installed_version
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from upriver.app.api.openapi import Ref, tensor_operation
from upriver.app.api.routes.health import live, ready
from upriver.app.api.routes.predictions import Claim, predict
from upriver.app.api.schemas import InferenceAnswer, ModelMetadata, ModelReadiness, ServerMetadata
from upriver.app.api.service import TheService
from upriver.app.api.wire import paths
from upriver.app.tasks.table import TASKS

router = APIRouter(tags=["open inference protocol"])
router.get("/v2/health/live")(live)
router.get("/v2/health/ready")(ready)


async def _reference(request: Request, ref: Ref) -> str:
    return paths.reference(request.path_params)


VersionedRef = Annotated[str, Depends(_reference)]


@router.get("/v2")
async def server_metadata() -> ServerMetadata:
    version = installed_version("upriver")
    return ServerMetadata(name="upriver", version=version, extensions=["binary_tensor_data"])


async def model_metadata(reference: VersionedRef, service: TheService) -> ModelMetadata:
    model = await service.models.get(reference)
    predictor, runtime = model.predictor, model.predictor.runtime
    served = TASKS[predictor.manifest.task].tensors.served(predictor.info)
    return ModelMetadata(
        name=model.name,
        versions=[str(model.version)],
        platform="onnx_onnxv1",
        inputs=served.describe_inputs(),
        outputs=[output.describe() for output in served.outputs.values()],
        parameters={"runtime": runtime.library, "device": runtime.device},
    )


async def model_ready(reference: VersionedRef, service: TheService) -> ModelReadiness:
    """Load the model if need be, and answer once it can predict."""
    return ModelReadiness(name=(await service.models.get(reference)).name, ready=True)


async def infer(
    reference: VersionedRef, request: Request, service: TheService, claim: Claim
) -> Response:
    return await predict(service, reference, paths.decode_tensors, request, claim)


_VERSION = {"name": "version", "in": "path", "required": True, "schema": {"type": "string"}}

for prefix, extra in (
    (paths.PROTOCOL_MODEL, {}),
    (paths.PROTOCOL_VERSION, {"parameters": [_VERSION]}),
):
    router.get(prefix, openapi_extra=extra)(model_metadata)
    router.get(f"{prefix}/ready", openapi_extra=extra)(model_ready)
    router.post(
        f"{prefix}/infer", response_model=InferenceAnswer, openapi_extra=tensor_operation() | extra
    )(infer)
