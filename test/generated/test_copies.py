"""Random copies, through random chains of views, between tensors of different ragged sizes."""

import itertools
import math

import numpy as np
import pytest

from harness.random_tiles import BITS, OUTSIDE, Kernel, read, take, tuple_text, whole_view
from harness.seeds import seeds

EXTENTS = {1: [1, 7, 64, 100, 256, 512], 2: [1, 3, 4, 8, 8, 12, 16, 16, 32], 3: [1, 2, 3, 4, 8]}
LOOPS = [
    "for k in 0..zero + {n} {{",
    "for k in zero - 2..{n} {{ if k < 0 {{ continue; }}",
    "for i in 0..zero + {n} {{ let k = {n} - 1 - i;",
    "for i in 2 * {n}..zero step -2 {{ let k = i / 2 - 1;",
    "var k = {n}; while k > zero {{ k -= 1;",
]


def apply(view, indices):
    for mode, chosen in enumerate(indices):
        view = take(view, mode, chosen)
    return view


def derive(kernel, shape):
    """Gives the text of one more view of `{}`, and the same as a function of an array."""
    kind = kernel.choice(["tile", "divide", "compose", "shift", "select", "slice"])
    modes = range(len(shape))
    if kind == "select" and len(shape) > 1:
        order = kernel.sample(modes, len(shape))
        return f"select({{}}, {', '.join(map(str, order))})", lambda view: view.transpose(order)
    if kind == "slice" and len(shape) > 2:
        mode = kernel.choice(modes)
        at = kernel.randint(0, shape[mode])
        coordinate = ", ".join(f"zero + {at}" if i == mode else "_" for i in modes)
        return f"{{}}({coordinate})", lambda view: take(view, mode, np.array(at))
    if kind == "shift":
        moves = [kernel.choice([0, 0, 1, -1, -2, 8]) for _ in shape]
        origin = tuple_text(kernel.choice(["", "zero + "]) + str(move) for move in moves)
        indices = [np.arange(size) + move for size, move in zip(shape, moves, strict=True)]
        return f"domain_offset({origin}, {{}})", lambda view: apply(view, indices)
    sizes = [kernel.choice([size, -(-size // 2), -(-size // 2), size + 1, 8]) for size in shape]
    steps = [kernel.choice([1, 1, 1, 2]) if size > 1 else 1 for size in sizes]
    tiler = tuple_text(f"{size}:{step}" for size, step in zip(sizes, steps, strict=True))
    places = [kernel.choice([0, 0, 1]) * (kind != "compose" and step == 1) for step in steps]
    indices = [np.arange(n) * s + n * at for n, s, at in zip(sizes, steps, places, strict=True)]
    text = f"local_tile({{}}, {tiler}, {tuple_text(places)})"
    if kind == "compose":
        text = f"composition({{}}, {tiler})"
    elif kind == "divide" and len(shape) > 1:
        text = f"flat_divide({{}}, {tiler})({'_, ' * len(shape)}{', '.join(map(str, places))})"
    return text, lambda view: apply(view, indices)


def nest(kernel, shape):
    """The same for a view with nested modes, which no arbitrary tiler could divide again."""
    if kernel.chance(0.4) and all(size & (size - 1) == 0 for size in shape):
        rows = 2 ** kernel.randint(0, math.prod(shape).bit_length() - 1)
        columns = math.prod(shape) // rows
        text = f"composition({{}}, ({columns},{rows}):({rows},1))"
        return text, lambda view: view.reshape((rows, columns), order="F").T
    splits = [(inner := kernel.choice([1, 2, 3, 4]), -(-size // inner)) for size in shape]
    tiler = tuple_text(f"({outer},{inner}):({inner},1)" for inner, outer in splits)
    indices = [np.arange(i * o).reshape(o, i).ravel(order="F") for i, o in splits]
    text = f"composition({{}}, ({tiler},))" if len(shape) == 1 else f"composition({{}}, {tiler})"
    return text, lambda view: apply(view, indices)


def movement(kernel, element, shape, threads, is_nested):
    """Gives statements that move `from` to `to`, the fill, and what becomes of (new, old)."""

    def tv():
        return kernel.maybe_tv(shape, threads)

    kind = kernel.choice(["copy", "load", "add", "loop", "partition", *["shared", "async"] * 2])
    if kind == "load":
        return f"copy(load(from, fill = {element}(3){tv()}), to);", 3, None
    if kind == "add" and element in ("f16", "f32", "f64", "i32", "i64"):
        forms = [f"copy(load(from{tv()}) + to, to);", f"copy(from, to, op = add{tv()});"]
        return kernel.choice(forms), 0, np.add
    if kind == "loop":
        return "for i in thread_idx..size(from) step group_size { to(i) = from(i); }", 0, None
    if kind == "partition" and math.prod(shape) <= 256 and not is_nested:
        text = f"""let tv = {kernel.thread_values(shape, threads, exact=True)};
            if thread_idx < size(tv, 0) {{
                let own = registers({element}, size(tv, 1));
                copy(partition(from, tv), own);
                copy(own, partition(to, tv));
            }}"""
        return text, 0, None
    if kind in ("shared", "async"):
        wait = "commit_copies(); wait_copies(0);" * (kind == "async")
        text = f"""let s = {kernel.shared(element, shape)};
            {"copy_async" if wait else "copy"}(from, s{tv()}); {wait}
            sync(); copy(s, to{tv()}); sync();"""
        return text, 0, None
    return f"copy(from, to{tv()});", 0, None


@pytest.mark.parametrize("seed", seeds(120))
def test_copy(seed):
    kernel = Kernel(seed)
    element, rank = kernel.choice(list(BITS)), kernel.choice([1, 2, 2, 2, 3])
    tile = [kernel.choice(EXTENTS[rank]) for _ in range(rank)]
    counts = [kernel.randint(1, 3 if rank < 3 else 2) for _ in tile]

    def ragged():
        ends = [size * count for size, count in zip(tile, counts, strict=True)]
        return [kernel.choice([end, end, end + 1, end - 1, kernel.randint(0, end)]) for end in ends]

    x, y = kernel.tensor("X", element, ragged()), kernel.tensor("Y", element, ragged(), True)
    kernel.parameters.append("zero: int")
    kernel.arguments["zero"] = 0
    looped = kernel.choice([None, *range(rank)])
    place = tuple_text("k" if i == looped else f"block_idx[{i}]" for i in range(rank))
    text, steps, sample = f"local_tile({{}}, {tuple_text(tile)}, {place})", [], np.zeros(tile)
    is_nested = kernel.chance(0.25)
    for extend in [derive] * kernel.choice([0, 0, 1, 1, 2, 3]) + [nest] * is_nested:
        outer, step = extend(kernel, sample.shape)
        text, steps, sample = outer.format(text), [*steps, step], step(sample)

    block, group = kernel.choice([(32, 32), (64, 64), (96, 96), (128, 128), (128, 64), (50, 50)])
    moves, fill, combine = movement(kernel, element, sample.shape, group, is_nested)
    body = f"let from = {text.format('X')};\nlet to = {text.format('Y')};\n{moves}"
    if looped is not None:
        loop = kernel.choice(LOOPS).format(n=counts[looped])
        body = f"{loop}\n{body}\n}}"
    if group < block:
        body = f"threads {block - group}..{block} {{\n{body}\n}}"
    outcome = kernel.run([1 if i == looped else counts[i] for i in range(rank)], block, body)

    expected = y.ravel().copy()
    for at in itertools.product(*map(range, counts)):
        indices = [np.arange(size) + size * i for size, i in zip(tile, at, strict=True)]
        source, target = (apply(whole_view(tensor), indices) for tensor in (x, y))
        for step in steps:
            source, target = step(source), step(target)
        values = read(x, source, fill)
        values = combine(values, read(y, target)) if combine else values
        expected[target[target != OUTSIDE]] = values[target != OUTSIDE]
    np.testing.assert_array_equal(outcome["Y"], expected.reshape(y.shape))
