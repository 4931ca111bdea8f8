"""The math functions against double precision, on samples from all of f32."""

import math

import numpy as np
import pytest

from harness.kernels import ProgramError, compile_kernel, run_kernel

FUNCTIONS = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sin": np.sin,
    "cos": np.cos,
}
SPECIAL = [0, np.inf, np.nan, 1, 2, 4, 1e-45, 1.1754944e-38, 3.4028235e38, 88.72283, 88.72284]
SPECIAL += [103.97, 104, 128, 149, 150, 1e5, np.pi, np.pi / 2, 7.7291789e28, 2 / 3, 4 / 3]


def apply(expressions, x, element="f32"):
    lines = "".join(f"copy({text}, ys(_, {i}));" for i, text in enumerate(expressions))
    source = f"""kernel k(X: {element}[N:1], Y: mut {element}[(N,{len(expressions)}):(1,N)])
        grid(ceil_div(N, 256)) block(128) {{
        let x = load(local_tile(X, 256, block_idx.x), tv = (128,2):(2,1));
        let ys = local_tile(Y, (256,{len(expressions)}), (block_idx.x, 0));
        {lines}
    }}"""
    return run_kernel(source, X=x)["Y"].T.astype(np.float64)


def samples():
    random = np.random.default_rng(0)
    special = np.array(SPECIAL, np.float32)
    parts = [special, np.nextafter(special, np.float32(0))]
    parts += [random.integers(0, 0x7F800000, 8000, dtype=np.uint32).view(np.float32)]
    parts += [random.uniform(0, top, 2000).astype(np.float32) for top in (1.5, 6, 150, 2e5)]
    x = np.concatenate(parts)
    return np.concatenate([x, -x])


@pytest.mark.parametrize("instructions_err", ["0", "1"])
def test_within_4_ulp_with_the_right_special_values(instructions_err, monkeypatch):
    monkeypatch.setenv("CUTESIM_APPROX_ERROR", instructions_err)
    x = samples()
    results = apply([f"{name}(x)" for name in FUNCTIONS], x)
    for (name, function), actual in zip(FUNCTIONS.items(), results, strict=True):
        with np.errstate(all="ignore"):
            exact = function(x.astype(np.float64))
            rounded = exact.astype(np.float32)
            ulps = np.abs(actual - exact) / np.spacing(np.abs(rounded))
        is_special = ~np.isfinite(rounded) | (exact == 0) | np.isinf(x) | (x == 0)
        np.testing.assert_array_equal(actual[is_special], rounded[is_special], name)
        assert (np.signbit(actual) == np.signbit(exact))[exact == 0].all(), name
        assert ulps[~is_special].max() <= 4, name


def test_fast_forms():
    x = np.linspace(0.01, 6, 2000, dtype=np.float32)
    functions = FUNCTIONS | {"rcp": np.reciprocal}
    results = apply([f"fast.{name}(x)" for name in functions], x)
    for (name, function), actual in zip(functions.items(), results, strict=True):
        tolerance = 1.2e-4 if name == "erf" else 1e-6
        np.testing.assert_allclose(actual, function(x.astype(float)), 1e-6, tolerance, err_msg=name)


def test_narrow_floats_keep_their_type():
    x = np.linspace(0.01, 6, 2000).astype(np.float16)
    results = apply([f"{name}(x)" for name in FUNCTIONS], x, "f16")
    for function, actual in zip(FUNCTIONS.values(), results, strict=True):
        np.testing.assert_allclose(actual, function(x.astype(float)), 2**-11 * 1.01, 2**-24)


def test_constants_are_computed_when_compiling():
    checks = "".join(
        f"static_assert(abs({name}(0.75) - {float(function(0.75))!r}) < 1.0e-15);"
        for name, function in FUNCTIONS.items()
    )
    compile_kernel(f"""const SCALE = rsqrt(64);
        kernel k() grid(1) block(32) {{ static_assert(SCALE == 0.125); {checks} }}""")


@pytest.mark.parametrize(("element", "packed"), [("f16", "f16x2"), ("bf16", "bf16x2")])
def test_arithmetic_on_16_bit_floats_is_packed(element, packed):
    source = f"""kernel k(X: mut {element}[256:1]) requires aligned(X, 16) grid(1) block(32) {{
        let x = load(X);
        copy(max(x * x + x, 1), X);
    }}"""
    ptx = compile_kernel(source)
    assert ptx.count(f"fma.rn.{packed}") == ptx.count(f"max.{packed}") == 4


@pytest.mark.parametrize("source", ["i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("target", ["f16", "bf16"])
def test_every_small_integer_widens_exactly(source, target):
    bits = int(source[1])
    x = np.arange(2048) * 7 // 3 % 2**bits - (2 ** (bits - 1) if source[0] == "i" else 0)
    text = f"""kernel k(X: {source}[2048:1], Y: mut {target}[2048:1], Z: mut {target}[1024:1])
        requires aligned(X, 16) grid(1) block(32) {{
        copy({target}(load(X)), Y);
        copy({target}(flat_divide(load(X), 2)(1, _)), Z);
    }}"""
    outcome = run_kernel(text, X=x)
    np.testing.assert_array_equal(outcome["Y"], x)
    np.testing.assert_array_equal(outcome["Z"], x[1::2])


@pytest.mark.parametrize("element", ["f64", "i32"])
def test_other_types_are_refused(element):
    with pytest.raises(ProgramError, match=f"exp takes f32, f16 or bf16, not {element}"):
        apply(["exp(x)"], np.zeros(1), element)
