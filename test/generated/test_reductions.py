"""Random reductions: any mode of a ragged tile, in any thread-value layout."""

import ml_dtypes
import numpy as np
import pytest

from harness.random_tiles import Kernel, read, take, tuple_text, whole_view
from harness.seeds import seeds

REDUCTIONS = [
    ("reduce_sum(f, {})", np.sum),
    ("reduce_max(f, {})", np.max),
    ("reduce(f, {}, min)", np.min),
]


@pytest.mark.parametrize("seed", seeds(50))
def test_reduction(seed):
    kernel = Kernel(seed)
    element, rank = kernel.choice(["f16", "bf16", "f32", "f64", "i32", "i64"]), kernel.randint(1, 3)
    extents = [[1, 5, 32, 96, 100, 512], [1, 3, 4, 8, 12, 32, 40], [1, 2, 3, 4, 8]][rank - 1]
    tile = [kernel.choice(extents) for _ in range(rank)]
    mode, threads = kernel.randrange(rank), kernel.choice([32, 64, 96, 128])
    text, reduce = kernel.choice(REDUCTIONS)
    x = kernel.tensor("X", element, [kernel.choice([n, kernel.randint(1, n)]) for n in tile])
    view = whole_view(x)
    for axis, size in enumerate(tile):
        view = take(view, axis, np.arange(size))
    values = read(x, view, fill=1)
    expected = reduce(values, axis=mode, keepdims=True)
    if element == "bf16":  # the result is rounded to the type of the elements
        expected = expected.astype(ml_dtypes.bfloat16).astype(int)
    result = f"f64({text.format(mode)})"
    if kernel.chance(0.5):  # every thread that held part of a row has its result
        expected, result = values - expected, f"f64(f) - {result}"
    kernel.tensor("Y", "f64", expected.shape, mutable=True)
    origin = tuple_text([0] * rank)
    body = f"""let tile = local_tile(X, {tuple_text(tile)}, {origin});
        let f = load(tile, fill = 1{kernel.maybe_tv(tile, threads)});
        copy({result}, local_tile(Y, {tuple_text(expected.shape)}, {origin}));"""
    np.testing.assert_array_equal(kernel.run([1], threads, body)["Y"], expected)
