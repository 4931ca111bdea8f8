"""examples/saxpy.cute against NumPy."""

import numpy as np
import pytest

from harness.examples import EXAMPLES
from harness.kernels import compile_kernel

SAXPY = EXAMPLES["saxpy"]


@pytest.mark.parametrize("n", [0, 1, 3, 7, 2047, 2048, 2049, 4099])
def test_sizes(n):
    SAXPY.check(N=n)


@pytest.mark.parametrize(("x", "y"), [(1, 0), (0, 1), (2, 2), (3, 1)])
def test_misaligned_tensors_give_the_same_bits(x, y):
    misaligned = SAXPY.check(offsets={"x": x, "y": y})
    np.testing.assert_array_equal(misaligned["y"], SAXPY.check()["y"])


@pytest.mark.parametrize("tile", [1, 100, 256, 1000, 4096])
def test_other_tiles(tile):
    SAXPY.check(defines={"TILE": tile}, N=2 * tile + 1)


def test_turing():
    SAXPY.check(flags=["--arch=sm_75"])


def test_whole_tiles_move_in_16_byte_coalesced_accesses():
    stats = SAXPY.check(N=4096, stats=True).stats
    assert stats["global_sectors"] == stats["global_sectors_ideal"] == 3 * 4096 * 4 // 32
    assert stats["instructions.st"] == 4096 * 4 // (32 * 16)
    assert "ld.global.v4" in compile_kernel(SAXPY.path).replace(".nc", "")
