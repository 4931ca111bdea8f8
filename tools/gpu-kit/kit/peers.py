"""Launches the peers that take more than a line: Triton's kernels and PyTorch's attention."""

import importlib
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


def kernels() -> Any:
    """Imported late, because importing decides whether Triton compiles them or interprets them."""
    return importlib.import_module("kit.triton_kernels")


def tiles(extent: int, tile: int) -> int:
    return -(-extent // tile)


def require_products_of(tensor: Tensor) -> None:
    if tensor.dtype == torch.bfloat16 and not tensor.is_cuda:
        raise NotImplementedError("Triton's interpreter cannot multiply bfloat16")


def saxpy(a: float, x: Tensor, y: Tensor) -> Tensor:
    kernels().saxpy[(tiles(len(x), 1024),)](a, x, y, len(x), BLOCK=1024)
    return y


def whole_row(length: int) -> dict[str, int]:
    block = 1 << (length - 1).bit_length()
    return {"BLOCK": block, "num_warps": min(max(block // 512, 4), 32)}


def softmax(x: Tensor, y: Tensor) -> Tensor:
    m, n = x.shape
    kernels().softmax[(m,)](x, y, n, x.stride(0), y.stride(0), **whole_row(n))
    return y


def rmsnorm(x: Tensor, r: Tensor, w: Tensor, y: Tensor, eps: float) -> list[Tensor]:
    m, n = x.shape
    kernels().rmsnorm[(m,)](x, r, w, y, eps, n, x.stride(0), **whole_row(n))
    return [r, y]


def launch_gemm(kernel: Any, m: int, n: int, *arguments: object) -> None:
    grid = (tiles(m, 128) * tiles(n, 256),)
    kernel[grid](*arguments, BM=128, BN=256, BK=64, num_warps=8, num_stages=3)


def gemm(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    require_products_of(a)
    (m, k), n = a.shape, len(b)
    launch_gemm(kernels().gemm, m, n, a, b, c, m, n, k, a.stride(0), b.stride(0), c.stride(0))
    return c


def gemm_tma(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    require_products_of(a)
    describe = importlib.import_module("triton.tools.tensor_descriptor").TensorDescriptor
    (m, k), n = a.shape, len(b)
    maps = map(describe.from_tensor, (a, b, c), ([128, 64], [256, 64], [128, 256]))
    launch_gemm(kernels().gemm_tma, m, n, *maps, m, n, k)
    return c


def attention(q: Tensor, k: Tensor, v: Tensor, o: Tensor, scale: float, causal: bool) -> Tensor:
    """On packed tensors of (batch, head, position, feature)."""
    require_products_of(q)
    batch, heads, length, width = q.shape
    kernels().attention[tiles(length, 128), batch * heads](
        *(q, k, v, o, length, heads // k.shape[1], scale),
        **{"BM": 128, "BN": 64, "D": width, "CAUSAL": int(causal), "num_warps": 8, "num_stages": 3},
    )
    return o


def fused_attention(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    with sdpa_kernel(backend):
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, enable_gqa=q.shape[1] != k.shape[1], **options
        )
