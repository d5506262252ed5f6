"""The protocol's messages, and the library's own types in and out of them.

The classes are made at import from reticle.binpb, the compiled form of reticle.proto. Unlike
generated code, that ties the package to no release of protobuf, and stays out of the default
descriptor pool, where a program may have its own stubs.
"""

from collections.abc import Sequence
from dataclasses import fields
from importlib import resources
from typing import Any

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from . import errors
from ._layers import LayerColumns
from ._node import Limits, MemoryUse, Node, ServerInfo, SessionInfo, Timings
from ._samples import SampleList
from ._status import node_error
from ._transport import OpenRequest
from ._work import Band, Work

Message = Any

_FILES = descriptor_pb2.FileDescriptorSet.FromString(
    resources.files(__package__).joinpath("reticle.binpb").read_bytes()
)
_CLASSES: dict[str, Any] = message_factory.GetMessages(list(_FILES.file))

Attachment = _CLASSES["reticle.v1.Attachment"]
Layers = _CLASSES["reticle.v1.Layers"]
Request = _CLASSES["reticle.v1.ProcessSceneRequest"]
Response = _CLASSES["reticle.v1.ProcessSceneResponse"]
Samples = _CLASSES["reticle.v1.Samples"]
ServerInfoResponse = _CLASSES["reticle.v1.GetServerInfoResponse"]

PROCESS_SCENE = "/reticle.v1.ReticleService/ProcessScene"
GET_SERVER_INFO = "/reticle.v1.ReticleService/GetServerInfo"

# What a message takes besides its pixels, rectangles, samples and layers, at most.
ENVELOPE_BYTES = 64

_LENGTH_DELIMITED = 2
_PIXELS_FIELD = Request.DESCRIPTOR.fields_by_name["pixels"].number

_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}


def encode(request: Message, pixels: Sequence[NDArray[Any]] = ()) -> bytes:
    """Appends contiguous arrays as the field `pixels`, in one copy where protobuf takes three."""
    head = request.SerializeToString()
    if size := sum(piece.nbytes for piece in pixels):
        head += _field_head(_PIXELS_FIELD, size)
    return b"".join([head, *(piece.data for piece in pixels)])


def _field_head(number: int, size: int) -> bytes:
    """What comes before the `size` bytes of a field whose number is under 16."""
    head = bytearray([number << 3 | _LENGTH_DELIMITED])
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return bytes(head)


def _extend(message: Message, name: str, values: NDArray[Any]) -> None:
    """Adds to a list of double, or of int32, uint32 or an enum with no negative value.

    Where NumPy can pack the values, that is many times as quick as a Python object for each.
    """
    if values.dtype.kind == "f":
        packed = values.astype("<f8", copy=False).tobytes()
    elif values.max() < 0x80:
        packed = values.astype(np.uint8).tobytes()
    else:
        getattr(message, name).extend(values.tolist())
        return
    number = message.DESCRIPTOR.fields_by_name[name].number
    message.MergeFromString(_field_head(number, len(packed)) + packed)


def shape_fields(shape: tuple[int, int]) -> dict[str, int]:
    return {"height": shape[0], "width": shape[1]}


def from_error(error: Message) -> errors.ReticleError:
    """The exception for the failure of one request."""
    return node_error(_CODE_NAMES.get(error.code, "UNKNOWN"), error.message)


def from_rpc_error(error: grpc.RpcError) -> errors.ReticleError:
    """The exception for the status that a call ended with."""
    return node_error(error.code().name, error.details() or error.code().name)


def is_heartbeat(response: bytes) -> bool:
    """It decodes only short messages, so that the others can wait their turn as they came."""
    try:
        return len(response) <= 64 and Response.FromString(response).HasField("heartbeat")
    except DecodeError:
        return False


def open_request(request: OpenRequest, heartbeat_seconds: float) -> Message:
    return Request(
        open={
            "scene_shape": shape_fields(request.shape),
            "pixel_type": f"PIXEL_TYPE_{request.dtype.name.upper()}",
            "edge": f"EDGE_{request.edge.upper()}",
            "missing": f"MISSING_{request.missing.upper()}",
            "label": request.label,
            "numerics_version": request.numerics_version,
            "required_features": request.required_features,
            "heartbeat_millis": max(1, int(heartbeat_seconds * 1000)),
        }
    )


def samples_message(samples: SampleList) -> Message:
    message = Samples(set_id=samples.set_id)
    if samples.degrees is not None:
        message.angles.SetInParent()
        message.angles.degrees.extend(samples.degrees.tolist())
    elif samples.indices is not None:
        message.indices.SetInParent()
        message.indices.values.extend(samples.indices.tolist())
    else:
        message.range.SetInParent()
        message.range.first, message.range.count = samples.first, samples.length
    for field, offsets in (message.dx, samples.dx), (message.dy, samples.dy):
        if offsets is not None:
            field.extend(offsets.tolist())
    if samples.subpixel_dx is not None:
        _extend(message, "subpixel_dx", samples.subpixel_dx)
    if samples.subpixel_dy is not None:
        _extend(message, "subpixel_dy", samples.subpixel_dy)
    return message


def layers_message(columns: LayerColumns) -> Message:
    message = Layers()
    for name, values in zip(columns._fields, columns, strict=True):
        if values is not None:
            _extend(message, name, values + Layers.MODE_ADD if name == "modes" else values)
    return message


def write_work(work: Work, frame: Message) -> None:
    """Into a Frame; or, if it is samples alone, a Stack."""
    if isinstance(work.wanted, Band):
        frame.compose.first, frame.compose.count = work.wanted.first, work.wanted.height
    else:
        frame.samples.CopyFrom(work.wanted.message)
    if work.layers:
        frame.layers.CopyFrom(work.layers.message)


def work_bytes(work: Work) -> int:
    """What it takes in a message, beyond ENVELOPE_BYTES."""
    size: int = 0 if isinstance(work.wanted, Band) else work.wanted.message.ByteSize()
    return size + (work.layers.message.ByteSize() if work.layers else 0)


def parse_node(node: Message) -> Node:
    limits = Limits(*(getattr(node.limits, field.name) for field in fields(Limits)))
    return Node(
        node.name,
        node.version,
        node.backend,
        node.device,
        limits,
        tuple(node.features),
        node.instance,
        node.session_device_bytes,
    )


def parse_timings(timings: Message) -> Timings:
    return Timings(timings.queue_nanos / 1e9, timings.device_nanos / 1e9, timings.batch_frames)


def parse_server_info(info: Message) -> ServerInfo:
    return ServerInfo(
        parse_node(info.node),
        tuple(info.numerics_versions),
        info.session_count,
        MemoryUse(info.device_memory.used_bytes, info.device_memory.budget_bytes),
        MemoryUse(info.host_memory.used_bytes, info.host_memory.budget_bytes),
        info.tenant,
        tuple(map(_parse_session, info.sessions)),
    )


def _parse_session(session: Message) -> SessionInfo:
    types = session.DESCRIPTOR.fields_by_name["pixel_type"].enum_type.values_by_number
    return SessionInfo(
        session.id,
        session.label,
        session.peer,
        (session.scene_shape.height, session.scene_shape.width),
        types.get(session.pixel_type, types[0]).name.removeprefix("PIXEL_TYPE_").lower(),
        session.sets,
        session.frames,
        session.age_seconds,
    )
