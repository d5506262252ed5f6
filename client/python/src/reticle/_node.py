"""What a server says about itself and its work.

native/describe.cc makes these, and passes their fields by position.
"""

from dataclasses import dataclass, field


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
    """A layer's scale may be from 1 / layer_scale to layer_scale."""


@dataclass(frozen=True)
class Node:
    """One server, or the engine in this process."""

    name: str
    version: str
    backend: str
    """Either cuda or cpu."""
    device: str
    limits: Limits
    features: tuple[str, ...] = ()
    """The additions to the protocol that the node knows."""
    instance: int = 0
    """A number drawn at random as the node's process starts."""
    session_device_bytes: int = 0
    """The most device memory that one session's scene and sets could ever have."""


@dataclass(frozen=True)
class Timings:
    """Where one frame's time on the server went."""

    queue_seconds: float = 0.0
    device_seconds: float = 0.0
    """The time of the batches that the frame ran in, copies included."""
    batch_frames: int = 0
    """How many frames were in the last of those batches."""


@dataclass(frozen=True)
class SessionStatus:
    address: str
    """The address of the node that serves the session, or that last did."""
    node: Node
    numerics_version: int
    moves: int
    """How often the session has changed its member or its connection."""
    frame_bytes: int
    """The size of the frames sent, over all nodes. In place, the pixels that were copied."""
    upload_bytes: int
    timings: Timings
    """The timings of the radiances last returned."""
    frames_on: dict[str, int] = field(default_factory=dict, hash=False)
    """Where the work ran: how many frames each address has answered, those of stacks included."""


@dataclass(frozen=True)
class SessionInfo:
    id: int
    """The session's number in the server's log."""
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
class NodeLoad:
    """How busy a node is."""

    busy_sessions: float = 0.0
    """Each open session counts for the share of the last second or so in which it had work."""
    speed: float = 0.0
    """Roughly how many processor cores the device is worth at present."""
    free_places: int = 0
    """How many more sessions the caller's tenant could open."""


@dataclass(frozen=True)
class ServerInfo:
    """A server's load. `sessions` are only those of the caller's `tenant`; the rest covers all."""

    node: Node
    numerics_versions: tuple[int, ...]
    session_count: int
    device_memory: MemoryUse
    host_memory: MemoryUse
    tenant: str
    sessions: tuple[SessionInfo, ...]
    load: NodeLoad = NodeLoad()
