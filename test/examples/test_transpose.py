"""examples/transpose_by_thread.cute against NumPy."""

import pytest

from harness.examples import EXAMPLES

TRANSPOSE = EXAMPLES["transpose_by_thread"]


@pytest.mark.parametrize(
    ("m", "n"), [(0, 0), (0, 5), (5, 0), (1, 1), (1, 37), (37, 1), (31, 7), (32, 32), (33, 65)]
)
def test_sizes(m, n):
    TRANSPOSE.check(M=m, N=n)


def test_padded_and_misaligned():
    TRANSPOSE.check(ldx=50, ldy=101, offsets={"X": 1, "Y": 3})


def test_turing():
    TRANSPOSE.check(flags=["--arch=sm_75"])


def test_both_sides_are_coalesced_and_the_swizzle_clears_the_conflicts():
    stats = TRANSPOSE.check(M=64, N=96, stats=True).stats
    assert stats["global_sectors"] == stats["global_sectors_ideal"] == 2 * 64 * 96 * 4 // 32
    assert stats["shared_bank_conflicts"] == 0
    plain = TRANSPOSE.path.read_text().replace("Sw<5,0,5> o ", "")
    assert TRANSPOSE.check(plain, M=64, N=96, stats=True).stats["shared_bank_conflicts"] > 0
