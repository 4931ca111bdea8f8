"""Conversion to each element type, against NumPy and ml_dtypes, and the rules of --expect."""

import ml_dtypes
import numpy as np
import pytest

from harness.kernels import ProgramError, run_kernel

SMALL_FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
}
INTEGERS = [f"{kind}{bits}" for kind in "iu" for bits in (4, 8, 16, 32, 64)]


def assert_same_floats(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("element", SMALL_FLOATS)
def test_every_value_and_every_tie_rounds_to_nearest_even(passing_through, element):
    dtype = np.dtype(SMALL_FLOATS[element])
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype).astype("f4")
    with np.errstate(invalid="ignore"):
        finite = np.unique(every[np.isfinite(every)])
        ties = ((finite[1:].astype("f8") + finite[:-1]) / 2).astype("f4")
        near = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
        given = np.concatenate([every, ties, *near])
        expected = given.astype(dtype).astype("f4")
    saved = run_kernel(passing_through(element), X=given)["X"]
    assert saved.dtype == (np.float16 if element == "f16" else np.float32)
    assert_same_floats(saved.astype("f4"), expected)


def test_wide_floats(passing_through):
    rng = np.random.default_rng(0)
    given = rng.standard_normal(5000) * 10.0 ** rng.integers(-48, 37, 5000)
    assert_same_floats(run_kernel(passing_through("f32"), X=given)["X"], given.astype("f4"))
    single = given.astype("f4")
    assert_same_floats(run_kernel(passing_through("f64"), X=single)["X"], single.astype("f8"))
    ties = np.array([1 + 2**-11, 1 + 3 * 2**-11, -(1 + 2**-10), 2.0**100], "f4")
    saved = run_kernel(passing_through("tf32"), X=ties)["X"]
    assert saved.tolist() == [1, 1 + 2**-9, -(1 + 2**-10), 2.0**100]


@pytest.mark.parametrize("element", INTEGERS)
def test_integers_keep_their_whole_range_and_no_more(passing_through, element):
    bits, signed = int(element[1:]), element[0] == "i"
    least, greatest = -signed * 2 ** (bits - 1), 2 ** (bits - signed) - 1
    given = np.array([least, greatest, 1], f"{element[0]}8")
    saved = run_kernel(passing_through(element), X=given)["X"]
    assert saved.dtype == np.dtype(f"{element[0]}{max(1, bits // 8)}")
    assert saved.tolist() == given.tolist()
    for beyond in (float(greatest + 1), least - max(1.0, -least / 2**50), 0.5, np.nan):
        with pytest.raises(ProgramError, match=rf"X is {element}, which cannot hold .* \(1\) of"):
            run_kernel(passing_through(element), X=np.array([0, beyond]))


@pytest.mark.parametrize(("element", "value"), [("f16", 65520), ("e4m3", 465), ("e4m3", np.inf)])
def test_a_float_out_of_range_is_refused(passing_through, element, value):
    with pytest.raises(ProgramError, match=f"X is {element}, which cannot hold {value},"):
        run_kernel(passing_through(element), X=np.array([value], "f4"))


@pytest.mark.parametrize(
    ("element", "text", "bits"),
    [
        ("f32", "-1.5", 0xBFC00000),
        ("f64", "0.1", 0x3FB999999999999A),
        ("f16", "inf", 0x7C00),
        ("bf16", "1", 0x3F80),
        ("e4m3", "448", 0x7E),
        ("i8", "-2", 0xFE),
        ("u64", "18446744073709551615", 2**64 - 1),
        ("int", "-9223372036854775807", 2**63 + 1),
        ("int", "0x80", 128),
        ("int", "010", 10),
        ("bool", "true", 1),
        ("bool", "0", 0),
    ],
)
def test_scalars(make_ptx, element, text, bits):
    entries = f"(scalar a {element}) (tensor Y u64 write (shape) (stride))"
    assert run_kernel(make_ptx(entries, "st.global.b64 [%Y], %a;"), a=text)["Y"] == bits


@pytest.mark.parametrize(
    ("element", "text", "message"),
    [
        ("f32", "1,5", "a takes a number, not '1,5'"),
        ("f32", "1e39", "a is f32, which cannot hold 1e39"),
        ("f64", "1e999", "a is f64, which cannot hold 1e999"),
        ("u8", "-1", "a is u8, which cannot hold -1"),
        ("int", "2.5", "a is i64, which cannot hold 2.5"),
        ("bool", "yes", "a takes true or false, not 'yes'"),
    ],
)
def test_bad_scalars(make_ptx, element, text, message):
    with pytest.raises(ProgramError, match=message):
        run_kernel(make_ptx(f"(scalar a {element})"), a=text)


@pytest.mark.parametrize(
    ("element", "actual", "expected", "flags", "status"),
    [
        ("f32", [1, 0], [1.00001, 1e-9], [], 1),  # the typical magnitude is 1e-9
        ("f32", [1, 1, 0], [1.00001, 1, 9e-6], [], 0),
        ("f32", [1, 1, 0], [1, 1, 2e-5], [], 1),
        ("f32", [1e-20], [2e-20], [], 1),
        ("f32", [1e9, 1, 1], [1e9, 1, 1.01], [], 1),
        ("f32", [1], [1.1], ["--rtol=0.1", "--atol=0"], 0),
        ("f32", [1], [1.1], ["--rtol=0", "--atol=0.05"], 1),
        ("f16", [1], [1.003], [], 0),
        ("f16", [1], [1.005], [], 1),
        ("f16", [np.nan, -np.inf, np.inf], [np.nan, -np.inf, 1e6], [], 0),
        ("f16", [np.nan], [1], [], 1),
        ("f16", [1], [np.nan], [], 1),
        ("f16", [1], [np.inf], [], 1),
        ("e4m3", [448], [1000], [], 0),
        ("i64", [2**62], [2**62 + 1], [], 1),
        ("i8", [5], [6], ["--atol=1"], 0),
    ],
)
def test_expect(cute_run, passing_through, element, actual, expected, flags, status):
    np.save("x.npy", actual)
    np.save("ref.npy", expected)
    ptx = passing_through(element)
    done = cute_run("X=x.npy", "--expect", "X=ref.npy", *flags, ptx=ptx, status=status)
    assert ("X differs from 'ref.npy'" if status else "X matches 'ref.npy'") in done.stderr


def test_a_mismatch_shows_the_values_and_is_still_saved(cute_run, passing_through):
    np.save("x.npy", np.array([[1, 2], [0.1, 4]], "f2"))
    np.save("ref.npy", [[1, 2], [3.25, 5]])
    flags = ["--expect", "X=ref.npy", "--save", "X=out.npy"]
    done = cute_run("X=x.npy", *flags, ptx=passing_through("f16", 2), status=1)
    assert done.stderr.splitlines()[1:] == [
        "cute-run: error: X differs from 'ref.npy' in 2 of 4 elements",
        "note: the first is X(1,0) = 0.1, which should be 3.25",
        "note: the largest error is 3.15; the tolerance is 0.004 + 0.002 * |expected|",
    ]
    np.testing.assert_array_equal(np.load("out.npy"), np.load("x.npy"))
