"""Rebuilding a network from a bundle's manifest and weights."""

from typing import Any

import safetensors.torch

from upriver.models.bundle.bundle import Bundle
from upriver.models.errors import BundleError
from upriver.models.nn.affine import Affine
from upriver.models.nn.dcn import Dcn
from upriver.models.nn.gap_filler import GapFiller
from upriver.models.nn.network import DiffusionNetwork, Network, SourceNetwork
from upriver.models.nn.part import Chain, Part, Sum
from upriver.models.nn.structure import Structure

_PARTS: tuple[type[Part], ...] = (
    Affine,
    Chain,
    Dcn,
    DiffusionNetwork,
    GapFiller,
    SourceNetwork,
    Sum,
)


def rebuild(bundle: Bundle) -> Network:
    try:
        structure = Structure(bundle.graph, bundle.factors)
        network = _build(bundle.manifest.architecture.settings, structure)
        network.load_state_dict(safetensors.torch.load(bundle.weights))
    except (KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise BundleError(f"the manifest and weights describe no network: {error}") from error
    if not isinstance(network, Network):
        raise BundleError(f"the manifest describes a {network.kind}, which is no whole network")
    return network.eval()


def _build(description: dict[str, Any], structure: Structure) -> Part:
    part = {part.kind: part for part in _PARTS}[description["kind"]]
    inside: list[Any] = [_build(inner, structure) for inner in description["parts"]]
    return part(*(inside or [structure]), **description["settings"])
