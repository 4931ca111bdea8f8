"""How to run each example at a small, ragged size, and what it must compute.

A new example needs one entry here: a test fails for any file in examples/ that has none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import machine
from harness.kernels import Outcome, run_kernel

Array = NDArray[Any]


@dataclass(frozen=True)
class Example:
    name: str
    values: dict[str, Any]  # sizes and scalars
    result: str  # the tensor to check
    reference: Callable[[dict[str, Any]], Array]  # from the values and the float64 inputs
    tolerance: float  # relative, and absolute in units of the result's root mean square
    initial: Callable[[dict[str, Any]], Array]  # the result's contents before the run
    architectures: tuple[str, ...] = ("sm_80", "sm_90")

    @property
    def path(self) -> Path:
        return machine.EXAMPLES / f"{self.name}.cute"

    def check(self, source: str | Path | None = None, **changes: Any) -> Outcome:
        """Runs the example, or other `source` with its signature, and compares it with NumPy.

        `changes` are further arguments for run_kernel.
        """
        values = {**self.values, **changes}
        before = values[self.result] = self.initial(values)
        outcome = run_kernel(source or self.path, **values)
        inputs = {**outcome.tensors, self.result: before}
        expected = self.reference(values | {k: v.astype(np.float64) for k, v in inputs.items()})
        scale = float(np.sqrt(np.mean(expected**2))) if expected.size else 0
        np.testing.assert_allclose(
            outcome[self.result], expected, self.tolerance, self.tolerance * scale, equal_nan=False
        )
        return outcome


def softmax(x: Array) -> Array:
    """Along the last axis. As in PyTorch, a row of nothing but -inf gives NaN."""
    with np.errstate(invalid="ignore"):
        e = np.exp(x - x.max(axis=-1, keepdims=True, initial=-np.inf))
        return np.asarray(e / e.sum(axis=-1, keepdims=True))


def gelu(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))))


EXAMPLES = {
    example.name: example
    for example in [
        Example(
            "saxpy",
            {"a": 2.5, "N": 5003},
            "y",
            lambda v: v["a"] * v["x"] + v["y"],
            tolerance=1e-7,
            initial=lambda v: np.cos(np.arange(v["N"], dtype=np.float32)),
        ),
        Example(
            "transpose_by_thread",
            {"M": 67, "N": 41},
            "Y",
            lambda v: v["X"].T,
            tolerance=0,
            initial=lambda v: np.full((v["N"], v["M"]), np.nan),
        ),
        Example(
            "softmax",
            {"M": 5, "N": 3001},
            "Y",
            lambda v: softmax(v["X"]),
            tolerance=1e-6,
            initial=lambda v: np.full((v["M"], v["N"]), np.nan),
        ),
        Example(
            "gemm_sm80",
            {"M": 131, "N": 137, "K": 211},
            "C",
            lambda v: v["A"] @ v["B"].T,
            tolerance=5e-4,
            initial=lambda v: np.full((v["M"], v["N"]), np.nan),
        ),
        Example(
            "gemm_sm90_simple",
            {"M": 131, "N": 263, "K": 339},
            "C",
            lambda v: v["A"] @ v["B"].T,
            tolerance=4e-3,
            initial=lambda v: np.full((v["M"], v["N"]), np.nan),
            architectures=("sm_90a",),
        ),
        Example(
            "gemm_sm90",
            {"M": 131, "N": 263, "K": 339},
            "C",
            lambda v: v["A"] @ v["B"].T,
            tolerance=4e-3,
            initial=lambda v: np.full((v["M"], v["N"]), np.nan),
            architectures=("sm_90a",),
        ),
        Example(
            "gemm_fp8",
            {"M": 131, "N": 137, "K": 421},
            "C",
            lambda v: gelu(v["A"] @ v["B"].T * v["scale_a"] * v["scale_b"] + v["bias"]),
            tolerance=8e-3,
            initial=lambda v: np.full((v["M"], v["N"]), np.nan),
            architectures=("sm_90a",),
        ),
    ]
}
