"""cute-run --sweep: every configuration gets its row, whatever happens to the others."""

from pathlib import Path

import numpy as np
import pytest

SOURCE = """
const TILE = 32;
const FLAW = 0;
const UNUSED = 0;

kernel twice(x: f32[N:1], y: mut f32[N:1])
    requires N >= TILE
    grid(ceil_div(N, TILE))
    block(32)
{
    static_assert(FLAW != 1, "flaw 1");
    copy(load(local_tile(x, TILE, block_idx.x)) * 2, local_tile(y, TILE, block_idx.x));
    sync();
    if FLAW == 2 && thread_idx == 0 { y(block_idx.x * TILE) = 7; }
    if FLAW == 3 { asm("trap;"); }
    if FLAW == 4 { asm("{ .reg .b64 n; mov.b64 n, 0; spin: add.s64 n, n, 1; bra spin; }"); }
}
"""


@pytest.fixture
def sweep(cute_run):
    def run(*arguments, status=0):
        Path("k.cute").write_text(SOURCE)
        done = cute_run("k.cute", "N=256", *arguments, status=status)
        return [" ".join(line.split()) for line in done.stdout.splitlines()], done.stderr

    return run


def test_refusals_do_not_fail_a_sweep(sweep):
    rows, messages = sweep("-DTILE=64", "--sweep", "TILE=512,128", "--sweep", "FLAW=1,0")
    assert rows == [
        "TILE FLAW result",
        "128 0 right",
        "512 0 refused",
        "512 1 does not compile",
        "128 1 does not compile",
    ]
    assert "trying TILE=512 FLAW=0\ncute-run: error: twice requires N >= TILE" in messages
    assert "no configuration ran" in sweep("--sweep", "FLAW=1", status=1)[1]


def test_a_wrong_result_a_fault_and_a_hang_lose_only_their_rows(sweep):
    rows, messages = sweep("--sweep", "FLAW=3,2,0", status=1)
    assert rows[1:] == ["0 right", "2 wrong", "3 failed"]
    assert "y differs from 'the default configuration' in 8 of 256 elements" in messages
    assert messages.endswith("error: 2 of 3 configurations went wrong\n")
    np.save("x.npy", np.ones(256))
    np.save("y.npy", np.full(256, 2))
    rows, _ = sweep("x=x.npy", "--expect=y=y.npy", "--timeout=1", "--sweep=FLAW=4", status=1)
    assert rows[1:] == ["4 timed out"]


def test_expect_replaces_the_default_configuration(sweep):
    assert "default configuration did not run" in sweep("-DFLAW=3", "--sweep=FLAW=0", status=1)[1]
    np.save("x.npy", np.ones(256))
    np.save("y.npy", np.where(np.arange(256) % 32, 2, 7))
    rows, _ = sweep("x=x.npy", "--expect=y=y.npy", "-DFLAW=3", "--sweep=FLAW=0,2", status=1)
    assert rows[1:] == ["2 right", "0 wrong"]


def test_values_may_hold_commas(sweep):
    rows, _ = sweep("--sweep", "UNUSED=(2,(2,1)),Sw<3,3,3>,1<<2,8>>1")
    assert rows[1:] == ["(2,(2,1)) right", "Sw<3,3,3> right", "1<<2 right", "8>>1 right"]


@pytest.mark.usefixtures("mock_gpu")
def test_the_fastest_comes_first(sweep):
    rows, _ = sweep("--time", "--sweep", "TILE=64,512,256,32")  # the mock takes 2 us a block
    assert rows == [
        "TILE time_us result",
        "256 2.000 right",
        "64 8.000 right",
        "32 16.000 right",
        "512 - refused",
    ]
