"""One entry for each example: its arguments, what PyTorch says it computes, and its peers."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from kit import peers
from kit.problem import Entry, Problem, Sizes, poisoned, random

ENTRIES: dict[str, Entry] = {}

f32, f16, bf16 = torch.float32, torch.float16, torch.bfloat16
ROUNDING = {f32: 1e-5, f16: 1e-3, bf16: 8e-3}  # tolerances for a result that is rounded once

Maker = Callable[..., Problem]


def entry(
    example: str, checked: Sequence[Sizes], timed: Sequence[Sizes], **fixed: object
) -> Callable[[Maker], Maker]:
    def add(make: Maker) -> Maker:
        ENTRIES[example] = Entry(example, functools.partial(make, **fixed), checked, timed)
        return make

    return add


def sizes(names: str, *rows: tuple[int, ...]) -> list[Sizes]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


@entry("saxpy", sizes("N", (5003,), (1,)), sizes("N", (1 << 27,)))
def saxpy(N: int) -> Problem:
    a, x, y = 2.5, random(f32, N), random(f32, N)
    return Problem(
        {None: [a, x, y]},
        y,
        lambda: a * x.double() + y.double(),
        1e-6,
        {"PyTorch": lambda: y.add_(x, alpha=a), "Triton": lambda: peers.saxpy(a, x, y)},
        traffic=3 * x.nbytes,
    )


@entry("transpose_by_thread", sizes("M N", (67, 41), (1, 130)), sizes("M N", (8192, 8192)))
def transpose(M: int, N: int, dtype: torch.dtype = f32) -> Problem:
    x, y = random(dtype, M, N), poisoned(dtype, N, M)
    return Problem({None: [x, y]}, y, lambda: x.T, 0, {"PyTorch": lambda: y.copy_(x.T)})


@entry("softmax", sizes("M N", (5, 3001), (3, 1)), sizes("M N", (32768, 4096)))
def softmax(M: int, N: int) -> Problem:
    x, y = random(f32, M, N).mul_(3), poisoned(f32, M, N)
    return Problem(
        {None: [x, y]},
        y,
        lambda: torch.softmax(x.double(), 1),
        ROUNDING[f32],
        {"PyTorch": lambda: torch.softmax(x, 1), "Triton": lambda: peers.softmax(x, y)},
    )


RAGGED_GEMMS = sizes("M N K", (131, 137, 211), (1, 9, 0), (300, 8, 40))
CUBES = sizes("M N K", *((n, n, n) for n in (4096, 8192, 1024, 2048, 16384)))
SKINNY_GEMMS = sizes("M N K", (128, 8192, 8192), (8192, 128, 8192), (8192, 8192, 256))


def product(a: Tensor, b: Tensor) -> Tensor:
    return a.double() @ b.double().T


@entry("gemm_sm80", RAGGED_GEMMS, CUBES[:2], dtype=f16)
@entry("gemm_sm90_simple", RAGGED_GEMMS, CUBES[:2], dtype=bf16)
def gemm(M: int, N: int, K: int, dtype: torch.dtype) -> Problem:
    a, b, c = random(dtype, M, K), random(dtype, N, K), poisoned(dtype, M, N)
    return Problem(
        {None: [a, b, c]},
        c,
        lambda: product(a, b),
        ROUNDING[dtype],
        {
            "cuBLAS": lambda: torch.mm(a, b.T, out=c),
            "Triton": lambda: peers.gemm(a, b, c),
            "Triton with TMA": lambda: peers.gemm_tma(a, b, c),
        },
        flops=2 * M * N * K,
    )
