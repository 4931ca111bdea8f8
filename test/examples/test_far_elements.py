"""Elements past offset 2^31, reached by a row's stride and through a table."""

import numpy as np
import pytest

from harness.kernels import run_kernel


@pytest.mark.unsanitized
def test_a_tile_and_a_gather_past_2_to_the_31():
    # Four-bit elements keep the allocation to 1 GiB.
    source = """kernel k(X: u4[(3,64):(ld,1)], rows: i32[2:1], Y: mut u8[(3,64):(64,1)])
        grid(3) block(32) {
        if block_idx.x == 2 {
            copy(u8(load(X(block_idx.x, _))), Y(2, _));
        } else if block_idx.x == 0 {
            copy(u8(load(X(rows, _))), local_tile(Y, (2,64), (0, 0)));
        }
    }"""
    outcome = run_kernel(source, ld=2**30 + 64, rows=np.array([2, 1]))
    np.testing.assert_array_equal(outcome["Y"], outcome["X"][[2, 1, 2]])
