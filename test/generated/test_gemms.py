"""Random GEMMs: every atom, any warps and tile, and operands in any order and any memory."""

import numpy as np
import pytest

from harness.random_tiles import Kernel
from harness.seeds import seeds

# The atom, its shape, the types of a, b and the accumulator, and the oldest architecture.
ATOMS = [
    ("sm75.mma_16x8x8(f16)", (16, 8, 8), "f16 f16 f32", 75),
    ("sm75.mma_16x8x8(f16, f16)", (16, 8, 8), "f16 f16 f16", 75),
    ("sm75.mma_8x8x16(i8)", (8, 8, 16), "i8 i8 i32", 75),
    ("sm75.mma_8x8x16(u8, i8)", (8, 8, 16), "u8 i8 i32", 75),
    ("sm80.mma_16x8x8(f16)", (16, 8, 8), "f16 f16 f32", 80),
    ("sm80.mma_16x8x8(bf16)", (16, 8, 8), "bf16 bf16 f32", 80),
    ("sm80.mma_16x8x8(tf32)", (16, 8, 8), "tf32 tf32 f32", 80),
    ("sm80.mma_16x8x16(f16)", (16, 8, 16), "f16 f16 f32", 80),
    ("sm80.mma_16x8x16(f16, f16)", (16, 8, 16), "f16 f16 f16", 80),
    ("sm80.mma_16x8x16(bf16)", (16, 8, 16), "bf16 bf16 f32", 80),
    ("sm80.mma_16x8x32(i8)", (16, 8, 32), "i8 i8 i32", 80),
    ("sm80.mma_16x8x32(i8, u8)", (16, 8, 32), "i8 u8 i32", 80),
    ("sm80.mma_16x8x32(e4m3)", (16, 8, 32), "e4m3 e4m3 f32", 89),
    ("sm80.mma_16x8x32(e5m2, e4m3)", (16, 8, 32), "e5m2 e4m3 f32", 89),
    ("sm80.mma_8x8x4(f64)", (8, 8, 4), "f64 f64 f64", 80),
]


def operand(kernel, name, element, shape, axis):
    """Statements that bind the lower-case name to a view or a fragment of the tensor."""
    own, tile = name.lower(), f"local_tile({name}, {shape}, (block_idx.{axis}, k))"
    kind = kernel.choice(["global", "fragment", "copy", "copy", "copy_async", "copy_async"])
    if kind == "global":
        return f"let {own} = {tile};"
    if kind == "fragment":
        return f"let {own} = load({tile}, tv = tv_{own}(mma, {shape}));"
    return f"let {own} = {kernel.shared(element, shape)}; {kind}({tile}, {own});"


@pytest.mark.parametrize("seed", seeds(2 * len(ATOMS)))
def test_gemm(seed):
    kernel = Kernel(seed)
    atom, unit, types, oldest = ATOMS[seed % len(ATOMS)]
    a_type, b_type, c_type = types.split()
    warps = kernel.choice([(1, 1, 1), (2, 1, 1), (1, 2, 1), (2, 2, 1), (3, 1, 1), (1, 4, 1)])
    tile = [
        size * count * kernel.choice([1, 1, 2, 3]) for size, count in zip(unit, warps, strict=True)
    ]
    m, n, k = (kernel.choice([size, 2 * size, kernel.randint(1, 2 * size)]) for size in tile)
    a, b = kernel.tensor("A", a_type, (m, k)), kernel.tensor("B", b_type, (n, k))
    kernel.tensor("C", c_type, (m, n), mutable=True)
    bm, bn, bk = tile
    store = "copy(acc, c);"
    if kernel.chance(0.3):
        store = f"let s = {kernel.shared(c_type, (bm, bn))}; copy(acc, s); sync(); copy(s, c);"
    body = f"""let mma = tiled_mma({atom}, {warps});
        var acc = accumulator(mma, ({bm},{bn}));
        for k in 0..ceil_div(size(A, 1), {bk}) {{
            {operand(kernel, "A", a_type, (bm, bk), "x")}
            {operand(kernel, "B", b_type, (bn, bk), "y")}
            commit_copies(); wait_copies(0); sync();
            gemm(mma, a, b, acc);
            sync();
        }}
        let c = local_tile(C, ({bm},{bn}), (block_idx.x, block_idx.y));
        {store}"""
    outcome = kernel.run((2, 2), 32 * warps[0] * warps[1], body, oldest)
    np.testing.assert_array_equal(outcome["C"], a @ b.T)
