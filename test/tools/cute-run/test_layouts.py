"""How cute-run finds sizes, chooses strides, lays tensors out and guards their padding."""

import numpy as np
import pytest

from harness.kernels import ProgramError, run_kernel

COPY_BYTES = """
    mov.b64 %v, 0;
next:
    add.s64 %w, %X, %v;    ld.global.u8 %byte, [%w];
    add.s64 %w, %raw, %v;  st.global.u8 [%w], %byte;
    add.s64 %v, %v, 1;     setp.lt.s64 %p, %v, %bytes;
    @%p bra next;
"""
MATRIX = "(tensor X {} (shape M N) (stride ld 1)) (names M N ld)"
ALIGNED = '(require "ld % 8 == 0" (== (% ld 8) 0))'


@pytest.fixture
def memory_of(make_ptx):
    """The first `count` bytes of X, as the kernel sees them."""

    def run(element, layout, names, count, **values):
        entries = (
            f"(tensor X {element} read {layout}) (tensor raw u8 write (shape bytes) (stride 1))"
        )
        ptx = make_ptx(f"{entries} (names {names} bytes)", COPY_BYTES)
        return run_kernel(ptx, bytes=count, **values)["raw"]

    return run


@pytest.fixture
def strides_for(make_ptx):
    """The values that the kernel gets for a and b, in a tensor of shape (3,5,7)."""

    def run(stride, more="", **values):
        entries = f"(tensor X f16 read (shape 3 5 7) (stride {stride})) (names a b) {more}"
        entries += " (tensor Y i64 write (shape 2) (stride 1))"
        body = "st.global.b64 [%Y], %a; st.global.b64 [%Y+8], %b;"
        return run_kernel(make_ptx(entries, body), **values)["Y"].tolist()

    return run


def test_open_strides_are_the_least_that_fit(strides_for):
    assert strides_for("a b 1") == [35, 7]
    assert strides_for("1 a b") == [3, 15]
    assert strides_for("a 1 b") == [35, 5]
    assert strides_for("a b 1", b=10) == [50, 10]
    assert strides_for("a b 1", a=1000) == [1000, 7]
    assert strides_for("a b 1", a=7) == [7, 21]
    assert strides_for("a b (* b 5)") == [35, 1]


def test_open_strides_are_padded_to_meet_requirements(strides_for):
    assert strides_for("a b 1", '(require "" (== (% b 8) 0))') == [40, 8]
    assert strides_for("a b 1", '(require "" (== (% b 8) 0)) (require "" (== (% a 3) 0))') == [
        42,
        8,
    ]
    assert strides_for("a b 1", '(require "" (<= (* b 100000) a))') == [700000, 7]
    view = "(offset 0) (extents 7 5 3) (strides b a) (box 8 1 1) (swizzle 0)"
    assert strides_for("a b 1", f"(tensor_map X f16 {view})") == [40, 8]


def test_padding_is_nan(memory_of):
    x = np.array([[1, 2], [3, 4]])
    raw = memory_of("f16", "(shape M N) (stride 1 ld)", "M N ld", 10, X=x, ld=3)
    np.testing.assert_array_equal(raw.view("f2"), [1, 3, np.nan, 2, 4])


def test_four_bit_elements_pack_low_nibble_first(memory_of):
    raw = memory_of("i4", "(shape N) (stride 1)", "N", 2, X=np.array([1, -2, 7]))
    assert raw.tolist() == [0xE1, 0xF7]


def test_negative_and_zero_strides(memory_of, make_ptx):
    x = np.array([[1, 2], [3, 4]])
    assert memory_of("u8", "(shape 2 2) (stride 2 -1)", "", 3, X=x).tolist() == [1, 4, 3]
    ptx = make_ptx(MATRIX.format("u8 read"))
    assert run_kernel(ptx, X=x[[0, 0]], ld=0)["X"].tolist() == [[1, 2], [1, 2]]
    with pytest.raises(ProgramError, match=r"strides \(1,1\), element \(0,1\) of X shares its"):
        run_kernel(ptx, X=x, ld=1)


def test_offset_misaligns(make_ptx):
    entries = "(tensor X f32 read (shape 4) (stride 1)) (tensor Y u64 write (shape) (stride))"
    ptx = make_ptx(entries, "st.global.b64 [%Y], %X;")
    assert run_kernel(ptx)["Y"] % 256 == 0
    assert run_kernel(ptx, offsets={"X": 3})["Y"] % 256 == 12


@pytest.mark.parametrize(
    ("access", "byte", "message"),
    [
        ("write", 10, "k wrote outside the elements of X, at offset 5\nnote: X has shape"),
        ("write", -2, "k wrote outside the elements of X, at offset -1"),
        ("read", 0, "k wrote to the read-only tensor X, at offset 0"),
    ],
)
def test_a_stray_write_is_caught(make_ptx, access, byte, message):
    body = f"mov.b16 %byte, 0x7fff; st.global.b16 [%X+{byte}], %byte;"
    ptx = make_ptx(MATRIX.format(f"f16 {access}") + ALIGNED, body)
    with pytest.raises(ProgramError, match=message):
        run_kernel(ptx, M=2, N=5, offsets={"X": 1})


def test_defaults_are_seeded_random_or_zero(cute_run, make_ptx):
    others = "(tensor Y f32 read (shape M N) (stride 1 M)) (tensor Z i8 write (shape M) (stride 1))"
    ptx = make_ptx(MATRIX.format("f32 read") + others)
    first = run_kernel(ptx, M=50, N=60)
    assert -1 <= first["X"].min() < -0.99
    assert 0.99 < first["X"].max() <= 1
    assert abs(np.corrcoef(first["X"].ravel(), first["Y"].ravel())[0, 1]) < 0.1
    assert first["Z"].tolist() == [0] * 50
    np.testing.assert_array_equal(run_kernel(ptx, M=50, N=60, ld=99)["X"], first["X"])
    cute_run("M=50", "N=60", "--seed=1", "--save=X=x.npy", ptx=ptx)
    assert (np.load("x.npy") != first["X"]).all()


def test_sizes_come_from_the_expected_array_too(cute_run, make_ptx):
    np.save("ref.npy", np.zeros((3, 4)))
    assert (
        "matches" in cute_run("--expect=X=ref.npy", ptx=make_ptx(MATRIX.format("i8 write"))).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("M=2 N=2", "k needs a value for a\nnote: give it as a=VALUE"),
        ("a=1", "k needs sizes that no array gives\nnote: give them as M=SIZE N=SIZE"),
        ("a=1 K=3", "k has no parameter or size named 'K'\nnote: it has X, Y, a, M, N, ld"),
        ("a=1 --save a=a.npy", "k has no tensor named 'a'\nnote: it has X, Y"),
        ("a=1 M=-1", "M cannot be negative, and is -1"),
        ("a=1 X=none.npy", "cannot read 'none.npy': No such file or directory"),
        ("a=1 X=5.npy", "X has 2 dimensions, but '5.npy' has shape (5)"),
        ("a=1 X=2x3.npy M=4", "M is 2 in '2x3.npy', of shape (2,3), but 4 on the command line"),
        ("a=1 X=2x3.npy Y=5.npy", "Y has shape (6), but '5.npy' has shape (5)"),
        ("a=1 X=2x3.npy ld=9", "k requires ld % 8 == 0, but ld = 9"),
        ("a=1 M=1e18 N=5", "X is too large, with shape (1000000000000000000,5) and strides (8,1)"),
    ],
)
def test_arguments_that_break_the_signature(cute_run, make_ptx, arguments, message):
    np.save("5.npy", np.zeros(5))
    np.save("2x3.npy", np.zeros((2, 3)))
    others = "(tensor Y f32 read (shape (* 2 N)) (stride 1)) (scalar a f32)"
    ptx = make_ptx(MATRIX.format("f16 read") + others + ALIGNED)
    assert cute_run(*arguments.split(), ptx=ptx, status=1).stderr == f"cute-run: error: {message}\n"
