"""The model that Triton's Python back end runs: PyTorch in float32, on the GPU if there is one.

The masks and each client's scene stay on the device. A request is one tensor of bytes, since the
back end has a cost for each tensor. It starts with the numbers of a `Header`, and the rest is:

    SCENE   a scene of float32, which replaces the client's
    POINTS  the int32 places of some pixels of the client's scene, and then their float32 values
    STACK   frames of uint16
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as triton

from triton_requests import CLIENTS, HEADER_BYTES, SAMPLES, Header, Kind

# On the CPU, a stack is widened in blocks that fit the cache.
CPU_BLOCK_FRAMES = 64


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        print(f"computing on {self.device}", flush=True)
        with np.load(Path(arguments["model_repository"]).with_name("sets.npz")) as sets:
            self.sets = [
                torch.from_numpy(each).flatten(1).to(self.device) for each in sets.values()
            ]
        self.scenes = torch.zeros(CLIENTS, self.sets[0].shape[1], device=self.device)
        self.reticles_by_pixel = self.sets[0].T.contiguous().cpu().numpy()
        # For each client that sends points, this has its pixels and all its radiances.
        self.sums: dict[int, tuple[Any, Any]] = {}

    @torch.inference_mode()  # type: ignore[untyped-decorator, unused-ignore]
    def execute(self, requests: list[Any]) -> list[Any]:
        """Answers a batch, whose requests are all of one kind."""
        # Tensors come and go by DLPack, since the back end's own conversions predate NumPy 2.
        tensors = [np.from_dlpack(request.inputs()[0])[0] for request in requests]
        headers = [Header.read(tensor) for tensor in tensors]
        bodies = [tensor[HEADER_BYTES:] for tensor in tensors]
        if headers[0].threads != torch.get_num_threads():
            torch.set_num_threads(headers[0].threads)
        if headers[0].kind == Kind.STACK:
            answers = list(map(self.stack, headers, bodies))
        elif headers[0].kind == Kind.POINTS:
            answers = list(map(self.points, headers, bodies))
        else:
            answers = self.whole_scenes(headers, bodies)
        capsules = (answer.reshape(1, -1).__dlpack__() for answer in answers)
        outputs = (triton.Tensor.from_dlpack("answer", capsule) for capsule in capsules)
        return [triton.InferenceResponse([output]) for output in outputs]

    def stack(self, header: Header, body: Any) -> Any:
        masks = self.sets[header.set]
        frames = torch.from_numpy(body.view(np.uint16)).view(-1, masks.shape[1]).to(self.device)
        in_blocks = self.device == "cpu" and len(masks) < CPU_BLOCK_FRAMES
        blocks = frames.split(CPU_BLOCK_FRAMES) if in_blocks else [frames]
        return torch.cat([(masks @ block.float().T).T for block in blocks]).cpu().numpy()

    def points(self, header: Header, body: Any) -> Any:
        """Corrects the client's sums for the pixels that changed, which needs no product at all."""
        if header.client not in self.sums:
            scene = self.scenes[header.client]
            sums = (self.sets[0] @ scene).cpu().double()
            self.sums[header.client] = scene.cpu().double().numpy(), sums.numpy()
        pixels, radiances = self.sums[header.client]
        places, bits = body.view(np.int32).reshape(2, -1)
        values = bits.view(np.float32)
        radiances += (values - pixels[places]) @ self.reticles_by_pixel[places]
        pixels[places] = values
        return radiances[header.first :][:SAMPLES].astype(np.float32)

    def whole_scenes(self, headers: list[Header], bodies: list[Any]) -> list[Any]:
        """Answers every frame from one product, with the reticles that any of them needs."""
        for header, body in zip(headers, bodies, strict=True):
            self.scenes[header.client].copy_(torch.from_numpy(body.view(np.float32)))
            self.sums.pop(header.client, None)
        firsts = [header.first for header in headers]
        least = min(firsts)
        reticles = self.sets[0][least : max(firsts) + SAMPLES]
        if len(headers) == 1:
            return [(reticles @ self.scenes[headers[0].client]).cpu().numpy()]
        scenes = self.scenes[[header.client for header in headers]]
        rows = (scenes @ reticles.T).cpu().numpy()
        return [row[at - least :][:SAMPLES] for row, at in zip(rows, firsts, strict=True)]
