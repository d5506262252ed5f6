"""What a server says about itself and its work."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Limits:
    """What one server accepts."""

    scene_pixels: int
    reticle_pixels: int
    side: int
    reticles_per_set: int
    sets_per_session: int
    samples_per_frame: int
    rects_per_frame: int
    message_bytes: int
    sessions: int
    frames_in_flight: int
    bytes_in_flight: int
    layers_per_frame: int = 0
    layer_scale: int = 0
    """A layer's scale may be from 1 over this to this."""


@dataclass(frozen=True)
class Node:
    name: str
    version: str
    backend: str
    """Either cuda or cpu."""
    device: str
    limits: Limits
    features: tuple[str, ...] = ()
    """The additions to the protocol that it knows."""
    instance: int = 0
    """Drawn at random as its process starts."""
    session_device_bytes: int = 0
    """The most that one session's scene and sets could ever have."""


@dataclass(frozen=True)
class Timings:
    """Where one frame's time on the server went."""

    queue_seconds: float = 0.0
    device_seconds: float = 0.0
    """The batches that it ran in, copies included."""
    batch_frames: int = 0
    """The frames in the last of those."""


@dataclass(frozen=True)
class SessionStatus:
    address: str
    """Of the node that serves the session, or that last did."""
    node: Node
    numerics_version: int
    moves: int
    """How often the session has been opened again."""
    frame_bytes: int
    """The size of the frames sent, over all nodes. In place, the pixels copied to a GPU."""
    upload_bytes: int
    timings: Timings
    """Of the radiances last returned."""


@dataclass(frozen=True)
class SessionInfo:
    id: int
    """As in the server's log."""
    label: str
    peer: str
    shape: tuple[int, int]
    dtype: str
    sets: int
    frames: int
    age_seconds: float


@dataclass(frozen=True)
class MemoryUse:
    used_bytes: int
    budget_bytes: int


@dataclass(frozen=True)
class ServerInfo:
    """The count and the memory cover all tenants; `sessions` are those of the caller, `tenant`."""

    node: Node
    numerics_versions: tuple[int, ...]
    session_count: int
    device_memory: MemoryUse
    host_memory: MemoryUse
    tenant: str
    sessions: tuple[SessionInfo, ...]


def session_status(fields: dict[str, Any]) -> SessionStatus:
    """From what `_native.status` gives."""
    nested: dict[str, Any] = {"node": _node(fields["node"]), "timings": Timings(*fields["timings"])}
    return SessionStatus(**(fields | nested))


def server_info(fields: dict[str, Any]) -> ServerInfo:
    """From what `_native.survey` gives."""
    nested: dict[str, Any] = {
        "node": _node(fields["node"]),
        "device_memory": MemoryUse(*fields["device_memory"]),
        "host_memory": MemoryUse(*fields["host_memory"]),
        "sessions": tuple(SessionInfo(**session) for session in fields["sessions"]),
    }
    return ServerInfo(**(fields | nested))


def _node(fields: dict[str, Any]) -> Node:
    nested: dict[str, Any] = {"limits": Limits(*fields["limits"])}
    return Node(**(fields | nested))
