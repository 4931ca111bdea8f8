"""How to run each example at a small, ragged size, and what it must compute.

A new example needs one entry here: a test fails for any file in examples/ that has none.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from harness import machine, references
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
    # Tensors that cannot be random, or that the kernel changes.
    inputs: Callable[[dict[str, Any]], dict[str, Array]] = lambda _: {}

    @property
    def path(self) -> Path:
        return machine.EXAMPLES / f"{self.name}.cute"

    def check(self, source: str | Path | None = None, **changes: Any) -> Outcome:
        """Runs the example, or other `source` with its signature, and compares it with NumPy.

        `changes` are further arguments for run_kernel.
        """
        values = {**self.values, **changes}
        before = {**self.inputs(values), self.result: self.initial(values)}
        values |= before
        outcome = run_kernel(source or self.path, **values)
        inputs = outcome.tensors | before
        expected = self.reference(values | {k: v.astype(np.float64) for k, v in inputs.items()})
        scale = float(np.sqrt(np.mean(expected**2))) if expected.size else 0
        np.testing.assert_allclose(
            outcome[self.result], expected, self.tolerance, self.tolerance * scale, equal_nan=False
        )
        return outcome


def poisoned(*sizes: str, head: bool = False) -> Callable[[dict[str, Any]], Array]:
    """NaN, in the shape that these sizes give, followed for attention by the size of a head."""
    return lambda v: np.full(
        [v[size] for size in sizes] + [references.constant(v, "D", 128)] * head, np.nan
    )


def gelu(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))))


ATTENTION = {"B": 2, "HQ": 2, "H": 1, "SQ": 131, "S": 277, "scale": 0.5}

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
            lambda v: references.softmax(v["X"]),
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
        Example(
            "softmax_long",
            {"M": 3, "N": 9001},
            "Y",
            lambda v: references.softmax(v["X"]),
            tolerance=1e-6,
            initial=poisoned("M", "N"),
        ),
        Example(
            "rmsnorm",
            {"M": 5, "N": 3001, "eps": 1e-3},
            "Y",
            references.rmsnorm,
            tolerance=4e-3,
            initial=poisoned("M", "N"),
            inputs=lambda v: {"R": references.uniform((v["M"], v["N"]), ml_dtypes.bfloat16)},
        ),
        Example(
            "transpose",
            {"M": 131, "N": 77},
            "Y",
            lambda v: v["X"].T,
            tolerance=0,
            initial=poisoned("N", "M"),
        ),
        Example(
            "sum",
            {"N": 150001},
            "total",
            lambda v: v["total"] + v["x"].sum(),
            tolerance=1e-6,
            initial=lambda _: np.array([1000.0]),
        ),
        Example(
            "attention_sm80",
            ATTENTION,
            "O",
            references.attention,
            tolerance=2e-3,
            initial=poisoned("B", "HQ", "SQ", head=True),
        ),
        Example(
            "attention_sm90",
            ATTENTION,
            "O",
            references.attention,
            tolerance=1.6e-2,
            initial=poisoned("B", "HQ", "SQ", head=True),
            architectures=("sm_90a",),
        ),
        Example(
            "paged_attention",
            {
                "B": 4,
                "H": 2,
                "G": 3,
                "P": 50,
                "L": 10,
                "scale": 0.5,
                "lengths": np.array([1, 149, 0, 64]),
            },
            "O",
            references.paged_attention,
            tolerance=2e-3,
            initial=poisoned("B", "H", "G", head=True),
            inputs=references.page_table,
        ),
        Example(
            "gemm_int4",
            {"M": 67, "N": 137, "K": 416, "GROUPS": 4},
            "C",
            references.gemm_int4,
            tolerance=5e-4,
            initial=poisoned("M", "N"),
        ),
        Example(
            "gemm_split_k",
            {"M": 67, "N": 137, "K": 611},
            "C",
            lambda v: v["C"] + v["A"] @ v["B"].T,
            tolerance=1e-5,
            initial=lambda v: references.uniform((v["M"], v["N"])),
        ),
        Example(
            "conv2d",
            {"N": 2, "H": 9, "W": 11, "C": 72, "K": 67},
            "Y",
            references.conv2d,
            tolerance=5e-4,
            initial=lambda v: np.full(references.conv2d_shape(v), np.nan),
        ),
    ]
}
