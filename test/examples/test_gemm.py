"""examples/gemm_sm80.cute against NumPy, and the quality of its code."""

import dataclasses
import re

import numpy as np
import pytest

from harness import sass
from harness.examples import EXAMPLES
from harness.kernels import ProgramError, compile_kernel

GEMM = EXAMPLES["gemm_sm80"]
CUTE_LOOP = 236  # SASS instructions in the main loop of the same GEMM in CuTe C++

# Variants of the example, which change only its types and layouts.
COLUMN_MAJOR_A = {"(lda,1)": "(1,lda)", "(BM,BK,STAGES), major = 1": "(BM,BK,STAGES), major = 0"}
COLUMN_MAJOR_B = {"(ldb,1)": "(1,ldb)", "(BN,BK,STAGES), major = 1": "(BN,BK,STAGES), major = 0"}
VARIANTS = {
    "column-major A": COLUMN_MAJOR_A,
    "column-major B": COLUMN_MAJOR_B,
    "all column-major": COLUMN_MAJOR_A | COLUMN_MAJOR_B | {"(ldc,1)": "(1,ldc)"},
    "bf16": {"f16": "bf16"},
}
each_stage_count = pytest.mark.parametrize("stages", [2, 3, 4])


def variant(name):
    source = GEMM.path.read_text()
    for old, new in VARIANTS[name].items():
        assert old in source
        source = source.replace(old, new)
    return source


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (0, 5, 8),
        (5, 0, 8),
        (5, 7, 0),
        (1, 1, 1),
        (1, 131, 13),
        (131, 1, 67),
        (127, 113, 61),
        (128, 128, 64),
        (129, 129, 65),
        (128, 128, 129),
        (257, 130, 449),
    ],
)
def test_sizes(m, n, k):
    GEMM.check(M=m, N=n, K=k)


@pytest.mark.parametrize(("ldc", "offset"), [(144, 0), (139, 0), (138, 1), (138, 2)])
def test_padded_strides_and_a_misaligned_c_give_the_same_bits(ldc, offset):
    padded = GEMM.check(lda=256, ldb=232, ldc=ldc, offsets={"A": 8, "C": offset})
    np.testing.assert_array_equal(padded["C"], GEMM.check()["C"])


@pytest.mark.parametrize(
    "defines",
    [
        {"STAGES": 2},
        {"STAGES": 4},
        {"STAGES": 5, "BK": 32},
        {"BM": 64, "BN": 64, "BK": 16},
        {"BM": 32, "BN": 16, "BK": 128, "STAGES": 2},
        {"BM": 96, "BN": 48},
        {"BM": 256, "BN": 64, "BK": 32},
    ],
    ids=str,
)
def test_other_tiles_and_stages(defines):
    GEMM.check(defines=defines, M=263)
    GEMM.check(defines=defines, M=17, N=9, K=5)


@pytest.mark.parametrize("name", VARIANTS)
def test_variants(name):
    example = dataclasses.replace(GEMM, tolerance=4e-3) if name == "bf16" else GEMM
    assert example.check(variant(name), stats=True).stats["shared_bank_conflicts"] == 0
    example.check(variant(name), M=1, N=3, K=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lda": 212}, "gemm requires lda % 8 == 0, but lda = 212"),
        ({"offsets": {"B": 1}}, r"gemm requires aligned\(B, 16\), but B is at 0x[0-9a-f]*2 "),
        ({"defines": {"STAGES": 1}}, "the pipeline needs two stages or more"),
        ({"defines": {"STAGES": 9}}, r"gemm_sm80.cute:\d+:\d+: error: .*shared memory"),
        ({"defines": {"BM": 40}}, r"gemm_sm80.cute:\d+:\d+: error: .*40"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ProgramError, match=message):
        GEMM.check(**changes)


@each_stage_count
def test_interior_tiles_use_the_widest_instructions_with_no_conflicts(stages):
    size, k = 128, 256
    stats = GEMM.check(defines={"STAGES": stages}, M=size, N=size, K=k, stats=True).stats
    assert stats["shared_bank_conflicts"] == 0
    assert stats["instructions.mma"] == size * size * k // (16 * 8 * 16)
    # Each of 2x2 warps loads half of A and half of B, four 8x8 matrices at a time.
    assert stats["instructions.ldmatrix"] == 4 * size * k // (4 * 8 * 8)
    assert stats["instructions.st"] <= size * size // (32 * 2)  # in pairs, or wider
    copies = re.findall(r"cp\.async\.c[ag]\S* +\[.*?\], \[.*?\], (\d+)", ptx_with(stages))
    assert set(copies) == {"16"}


def ptx_with(stages, source=GEMM.path):
    return compile_kernel(source, {"STAGES": stages}, ["-g"])


def main_loop(ptx):
    assembled = sass.assemble(ptx, "sm_80")
    assert assembled.figure("bytes (?:stack frame|spill)") == 0
    return sass.shortest_loop(sass.disassemble(assembled), "HMMA")


def assert_is_tuned(loop, longest=CUTE_LOOP):
    tiles = sass.count(loop, "HMMA") / 128
    assert tiles >= 1
    assert sass.count(loop, "LDSM") == 32 * tiles
    assert sum(bool(re.match(r"LDGSTS\S*\.128", text)) for text in loop) == 16 * tiles
    # A division shows as a call, a reciprocal, or the high half of a product.
    for opcode in ("CALL", "MUFU", "I2F", "IMAD.HI", "UIMAD.WIDE", "LDL", "STL"):
        assert sass.count(loop, opcode) == 0, opcode
    # ptxas puts a few loads into RZ, which read nothing, between a barrier and cp.async.
    assert not [text for text in loop if re.match(r"LDS\b(?! RZ)", text)]
    assert len(loop) <= longest * tiles


@each_stage_count
@pytest.mark.needs("ptxas", "cuobjdump")
@pytest.mark.unsanitized
def test_the_main_loop_is_no_longer_than_cutes(stages):
    assert_is_tuned(main_loop(ptx_with(stages)))


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.needs("ptxas", "cuobjdump")
@pytest.mark.unsanitized
def test_variants_are_as_tuned(name):
    # A column-major operand's tiles are a run-time stride apart, which costs a few multiplications.
    longest = CUTE_LOOP + (8 if "column-major" in name else 0)
    assert_is_tuned(main_loop(ptx_with(3, variant(name))), longest)
