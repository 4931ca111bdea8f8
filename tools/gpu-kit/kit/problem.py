"""What an example's entry is made of, and how its results are judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from kit.launcher import Argument, tensor_of

Sizes = Mapping[str, int]
Tensors = Tensor | Sequence[Tensor]

ROW_ALIGNMENT = 16  # bytes


@dataclass
class Problem:
    """One set of arguments for an example, and the other ways to compute its results."""

    arguments: Sequence[Argument]
    results: Tensors
    expected: Callable[[], Tensors]  # called before anything has run
    tolerance: float  # see `error`
    peers: Mapping[str, Callable[[], Tensors]]
    flops: int = 0  # if it is bound by arithmetic; if not, a device copy is a peer too
    defines: Mapping[str, object] = field(default_factory=dict)
    traffic: int = 0  # the least bytes moved, unless that is each tensor's once

    def footprint(self) -> int:
        return sum(tensor.nbytes for tensor in map(tensor_of, self.arguments) if tensor.dim())

    def least_bytes(self) -> int:
        return self.traffic or self.footprint()


@dataclass(frozen=True)
class Entry:
    example: str  # the stem of its file
    make: Callable[..., Problem]  # from sizes
    checked: Sequence[Sizes]  # ragged, and small enough for the simulator
    timed: Sequence[Sizes]  # the most telling first

    def problem(self, sizes: Sizes, seed: int = 0) -> Problem:
        torch.manual_seed(seed)
        return self.make(**sizes)


def poisoned(dtype: torch.dtype, *shape: int) -> Tensor:
    """All NaN, with each row aligned."""
    multiple = ROW_ALIGNMENT // dtype.itemsize
    padded = [*shape[:-1], -(-shape[-1] // multiple) * multiple]
    return torch.full(padded, torch.nan, dtype=dtype)[..., : shape[-1]]


def random(dtype: torch.dtype, *shape: int) -> Tensor:
    """Normal, with each row aligned and NaN between the rows."""
    return poisoned(dtype, *shape).copy_(torch.randn(shape))


def each(tensors: Tensors) -> Sequence[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else tensors


def error(actual: Tensors, expected: Tensors) -> float:
    """The least tolerance that every element passes. A NaN or an infinity passes none.

    A sum that happens to cancel keeps the error of a typical one. So an error is measured against
    the element's magnitude plus the root mean square of its row or of the whole, whichever is more.
    """
    worst = 0.0
    for got, wanted in zip(each(actual), each(expected), strict=True):
        if got.shape != wanted.shape:
            raise ValueError(f"a result has shape {got.shape}, not {wanted.shape}")
        if wanted.numel():
            exact = wanted.double()
            rows = exact.square().mean(-1, keepdim=True)
            scale = exact.abs() + rows.clamp(min=rows.mean()).sqrt()
            ratios = (got.double() - exact).abs() / scale.clamp(min=1e-300)
            worst = max(worst, float(ratios.nan_to_num(nan=1e300, posinf=1e300).max()))
    return worst
