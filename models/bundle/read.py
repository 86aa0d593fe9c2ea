"""Reading a bundle, with every member checked against its digest."""

import hashlib
import zipfile
import zlib

import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from upriver.models.bundle.bundle import GRAPH, MANIFEST, NETWORK, PROBES, WEIGHTS, Bundle, FilePath
from upriver.models.bundle.graph_member import Arrays, decode_graph
from upriver.models.bundle.manifest import FORMAT_VERSION, Manifest
from upriver.models.errors import BundleError, listing

MEMBERS = (MANIFEST, NETWORK, WEIGHTS, GRAPH, PROBES)
LARGEST_UNPACKED_BYTES = 4 << 30
LARGEST_EXPANSION = 100


def read_bundle(path: FilePath) -> Bundle:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_listing(archive)
            manifest = _parse_manifest(archive.read(MANIFEST))
            members = {name: _read_member(archive, name, manifest) for name in MEMBERS[1:]}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise BundleError(f"not a whole Upriver bundle: {error}") from error
    graph, factors, learned = decode_graph(_arrays(members, GRAPH), manifest)
    probes = _arrays(members, PROBES)
    return Bundle(manifest, members[NETWORK], members[WEIGHTS], graph, factors, learned, probes)


def _check_listing(archive: zipfile.ZipFile) -> None:
    names = archive.namelist()
    if strangers := [name for name in names if name not in MEMBERS]:
        raise BundleError(f"a bundle may not hold {listing(strangers)}")
    if missing := [name for name in MEMBERS if names.count(name) != 1]:
        raise BundleError(f"a bundle holds exactly one {listing(missing)}")
    unpacked = sum(member.file_size for member in archive.infolist())
    packed = sum(member.compress_size for member in archive.infolist())
    if unpacked > min(LARGEST_UNPACKED_BYTES, LARGEST_EXPANSION * packed):
        raise BundleError(f"the bundle's {packed:,} bytes would unpack to {unpacked:,}: too many")


class _Versioned(BaseModel):
    format_version: int


def _parse_manifest(text: bytes) -> Manifest:
    try:
        version = _Versioned.model_validate_json(text).format_version
        if version != FORMAT_VERSION:
            raise BundleError(
                f"the bundle has format version {version}, and this Upriver reads version "
                f"{FORMAT_VERSION}; a newer bundle needs a newer Upriver"
            )
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (MANIFEST, *first["loc"])))
        raise BundleError(f"{place}: {first['msg']}") from error


def _read_member(archive: zipfile.ZipFile, name: str, manifest: Manifest) -> bytes:
    content = archive.read(name)
    if hashlib.sha256(content).hexdigest() != manifest.digests.get(name):
        raise BundleError(f"{name} does not match its digest in the manifest: it was altered")
    return content


def _arrays(members: dict[str, bytes], name: str) -> Arrays:
    try:
        return safetensors.numpy.load(members[name])
    except SafetensorError as error:
        raise BundleError(f"{name} is not a safetensors file: {error}") from error
