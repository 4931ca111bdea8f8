"""Each kind of bug gets its report, and the mended kernel gets none.

In these kernels, a line that starts with + is in the mended one only, and - in the faulty one only.
"""

import re

import numpy as np
import pytest

from harness import ptx
from harness.simulator import SimulatorError, launch

NEIGHBOUR = "xor.b32 %r1, %mine, 4;"
OTHER_WARP = "xor.b32 %r1, %mine, 128;"
MBARRIER = "@%first mbarrier.init.shared.b64 [s+512], 1; bar.sync 0;"
WAIT = "{ again: mbarrier.try_wait.parity.shared.b64 %p0, [s+512], 0; @!%p0 bra again; }"
EXPECT = "@%first mbarrier.arrive.expect_tx.shared.b64 _, [s+512], 256;"
BULK_LOAD = "@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], [%out], 256, [s+512];"
BULK_STORE = "@%first cp.async.bulk.global.shared::cta.bulk_group [%out], [s], 256; cp.async.bulk.commit_group;"
BULK_WAIT = "cp.async.bulk.wait_group.read 0;"
CLUSTER = "barrier.cluster.arrive; barrier.cluster.wait;"
PEER = (
    "mov.u32 %r0, %cluster_ctarank; xor.b32 %r0, %r0, 1; mapa.shared::cluster.u32 %r1, %mine, %r0;"
)
# With no strides, every group of rows is the same 128 bytes.
OPERANDS = (
    "st.shared.b32 [%mine], 0; fence.proxy.async; bar.sync 0; mov.u64 %d0, s; shr.u64 %d0, %d0, 4;"
)
WGMMA = "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r2,%r3}, %d0, %d0, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"
FENCE, WGMMA_WAIT = "wgmma.fence.sync.aligned;", "wgmma.wait_group.sync.aligned 0;"

# Each has the source line of its report, what the report says, the kernel, and launch arguments.
BUGS = {
    "global write out of bounds": (
        1,
        r"out-of-bounds write of 4 bytes at global address 0x.*thread \(63,0,0\).*offset 1024 of an allocation of 1024 bytes",
        "-st.global.b32 [%out+772], 0;\n+st.global.b32 [%out+768], 0;",
    ),
    "global read before the start": (1, "offset -4 of an", "-ld.b32 %r0, [%out-4];"),
    "null pointer": (1, "no allocation is near", "-mov.u64 %d0, 0; ld.b32 %r0, [%d0];"),
    "shared out of bounds": (
        1,
        "read of 4 bytes at shared offset 1024.*there are 1024 bytes",
        "-ld.shared.b32 %r0, [%mine+772];\n+ld.shared.b32 %r0, [%mine+768];",
    ),
    "local out of bounds": (
        2,
        "out-of-bounds write .* local",
        ".local .b32 x[4];\n-st.local.b32 [x+16], 0;\n+st.local.b32 [x+12], 0;",
    ),
    "misaligned": (
        1,
        r"misaligned read of 8 bytes.*thread \(1,",
        "-ld.shared.v2.b32 {%r0,%r1}, [%mine];",
    ),
    "cp.async reads only its source size": (
        1,
        "out-of-bounds read of 1 bytes",
        "-cp.async.ca.shared.global [%mine], [%out+1024], 4, 1;\n+cp.async.ca.shared.global [%mine], [%out+1025], 4, 0;",
    ),
    "uninitialised value stored": (
        3,
        r"stored to global memory depends on uninitialised.*k.cute:1: note: shared offset 0 was read",
        "+st.shared.b32 [%mine], 1;\nld.shared.b32 %r0, [%mine];\nadd.f32 %r0, %r0, 1.0;\nst.global.b32 [%out], %r0;",
    ),
    "uninitialised half of a word": (
        3,
        "uninitialised",
        "st.shared.b16 [%mine], 1; ld.shared.b32 %r0, [%mine];\nshfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;\n+and.b32 %r0, %r0, 0xFFFF;\nst.global.b32 [%out], %r0;",
    ),
    "uninitialised value selected": (
        3,
        r"uninitialised.*thread \(1,",
        "@%first st.shared.b32 [%mine], 1; ld.shared.b32 %r0, [%mine];\n-selp.b32 %r0, 0, %r0, %first;\n+selp.b32 %r0, %r0, 0, %first;\nst.global.b32 [%out], %r0;",
    ),
    "uninitialised branch": (
        2,
        "a branch or guard depends",
        "ld.shared.b32 %r0, [%mine]; setp.eq.u32 %p0, %r0, 7;\n-@%p0 exit;",
    ),
    "uninitialised atomic": (
        1,
        "uninitialised",
        "+st.shared.b32 [%mine], 1;\nred.shared.add.u32 [%mine], 1;",
    ),
    "read after write in one warp": (
        2,
        r"race at shared offset 4: this read.*thread \(0,0,0\).*k.cute:1: note: the write was by block \(0,0,0\), thread \(1,0,0\)",
        f"{NEIGHBOUR} st.shared.b32 [%mine], 1;\n+bar.warp.sync -1;\nld.shared.b32 %r0, [%r1];",
    ),
    "write after read in another warp": (
        1,
        "race.*k.cute:3: note",
        f"{OTHER_WARP} ld.shared.b32 %r0, [%r1];\n-bar.warp.sync -1;\n+bar.sync 0;\nst.shared.b32 [%mine], 1;",
    ),
    "a shuffle orders nothing": (
        3,
        "race",
        f"{NEIGHBOUR} st.shared.b32 [%mine], 1;\n-shfl.sync.idx.b32 %r0, %t, 0, 31, -1;\n+bar.sync 0;\nld.shared.b32 %r0, [%r1];",
    ),
    "writes of different values": (
        1,
        "race.*write.*write",
        "-st.shared.b32 [s], %t;\n+st.shared.b32 [s], 7;",
    ),
    "an atomic between plain accesses": (
        2,
        "race.*atomic update",
        f"{NEIGHBOUR} st.shared.b32 [%r1], 0;\n+bar.sync 0;\natom.shared.add.u32 %r0, [%mine], 1;\n+bar.sync 0;\nld.shared.b32 %r0, [%r1]; st.global.b32 [%out], %r0;",
    ),
    "separate named barriers": (
        1,
        "race.*k.cute:3: note",
        f"{OTHER_WARP} shr.u32 %r2, %t, 5; st.shared.b32 [%mine], 1;\n-bar.sync %r2, 32;\n+bar.sync 1, 64;\nld.shared.b32 %r0, [%r1];",
    ),
    "cp.async read before its wait": (
        3,
        "race.*cp.async write.*only a cp.async wait",
        "cp.async.ca.shared.global [%mine], [%out], 4; cp.async.commit_group;\n-cp.async.wait_group 1;\n+cp.async.wait_group 0;\nld.shared.b32 %r0, [%mine];",
    ),
    "cp.async never committed": (
        3,
        "cp.async write",
        "cp.async.ca.shared.global [%mine], [%out], 4;\n-cp.async.wait_group 0;\n+cp.async.wait_all;\nld.shared.b32 %r0, [%mine];",
    ),
    "cp.async waited for after the barrier": (
        3,
        "cp.async write",
        f"{OTHER_WARP} cp.async.ca.shared.global [%mine], [%out], 4;\n-bar.sync 0; cp.async.wait_all;\n+cp.async.wait_all; bar.sync 0;\nld.shared.b32 %r0, [%r1];",
    ),
    "bulk load read before its wait": (
        3,
        "bulk copy's write.*a wait on its mbarrier",
        f"{MBARRIER} {EXPECT} {BULK_LOAD}\n-bar.sync 0;\n+{WAIT}\nld.shared.b32 %r0, [%mine];",
    ),
    "exit with a bulk load in flight": (
        1,
        "may exit before",
        f"{MBARRIER} {EXPECT} {BULK_LOAD}\n+{WAIT}",
    ),
    "mbarrier used before a barrier": (
        2,
        "race.*mbarrier initialisation",
        "@%first mbarrier.init.shared.b64 [s+512], 64;\n+bar.sync 0;\nmbarrier.arrive.shared.b64 _, [s+512];",
    ),
    "mbarrier never initialised": (1, "used before it is initialised", f"-{WAIT}"),
    "mbarrier overwritten": (
        2,
        "overwritten",
        f"{MBARRIER}\n-st.shared.b32 [s+512], 0; bar.sync 0; {WAIT}",
    ),
    "too many arrivals": (
        2,
        "2 arrivals at the mbarrier",
        f"{MBARRIER}\n-mbarrier.arrive.shared.b64 _, [s+512], 2;",
    ),
    "bulk store without a proxy fence": (
        3,
        "missing proxy fence",
        f"st.shared.b32 [%mine], 1;\n+fence.proxy.async.shared::cta;\nbar.sync 0;\n{BULK_STORE} {BULK_WAIT}",
    ),
    "bulk store's source reused": (
        2,
        "race.*bulk store's read",
        f"st.shared.b32 [%mine], 1; fence.proxy.async; bar.sync 0; {BULK_STORE}\n+{BULK_WAIT}\nbar.sync 0; st.shared.b32 [%mine], 2;",
    ),
    "accumulator read before its wait": (
        2,
        "reads an accumulator of a wgmma that is still in flight",
        f"{OPERANDS} {FENCE} {WGMMA}\n+{WGMMA_WAIT}\nst.global.b32 [%out], %r2;",
        {"block": 128},
    ),
    "wgmma's source reused": (
        2,
        "race.*wgmma read",
        f"{OPERANDS} {FENCE} {WGMMA}\n+{WGMMA_WAIT}\nbar.sync 0; st.shared.b32 [%mine], 2;",
        {"block": 128},
    ),
    "accumulator written without a fence": (
        2,
        "missing wgmma.fence",
        f"{OPERANDS} {FENCE} add.u32 %r2, %t, 1;\n+{FENCE}\n{WGMMA} {WGMMA_WAIT}",
        {"block": 128},
    ),
    "wgmma of uninitialised memory": (
        2,
        "uninitialised",
        f"{OPERANDS}\n-add.u64 %d0, %d0, 32; {FENCE} {WGMMA} {WGMMA_WAIT} st.global.b32 [%out], %r2;",
        {"block": 128},
    ),
    "bytes but no arrival": (
        3,
        "deadlock.*threads 0-63: waiting for the mbarrier at shared offset 512, whose phase 0 lacks 1 of 1 arrivals and 0 bytes",
        f"{MBARRIER}\n-@%first mbarrier.expect_tx.shared.b64 [s+512], 256; {BULK_LOAD}\n+{EXPECT} {BULK_LOAD}\n{WAIT}",
    ),
    "arrival but too few bytes": (
        3,
        "lacks 0 of 1 arrivals and 16 bytes",
        f"{MBARRIER} {EXPECT}\n-{BULK_LOAD.replace('256', '240')}\n+{BULK_LOAD}\n{WAIT}",
    ),
    "barrier for too many": (
        1,
        "deadlock.*threads 0-63: waiting at barrier 3, which lacks 32 of 96",
        "-bar.sync 3, 96;\n+bar.sync 3, 64;",
    ),
    "warps at different barriers": (
        1,
        "threads 0-31: waiting at barrier 0.*threads 32-63: waiting at barrier 1",
        "-shr.u32 %r0, %t, 5; bar.sync %r0;",
    ),
    "barrier that some threads go round": (
        2,
        r"only 32 of the block's 64 threads reach barrier 0.*k.cute:3: note: block \(0,0,0\), thread \(32,",
        "setp.lt.u32 %p0, %t, 32;\n+@!%p0 exit;\n@%p0 bar.sync 0;\nst.global.b32 [%out], 0;",
    ),
    "warp split over aligned barriers": (
        2,
        "only part of a warp reaches",
        "-@%first bar.sync 0;\n-@!%first bar.sync 0;\n+@%first barrier.sync 0;\n+@!%first barrier.sync 0;",
    ),
    "shuffle that a member skips": (
        1,
        "deadlock.*threads 1-31: waiting at 'shfl",
        "-@!%first shfl.sync.idx.b32 %r0, %t, 1, 31, -1;\n+@!%first shfl.sync.idx.b32 %r0, %t, 1, 31, -1; bra end;\nbar.sync 0; end:",
    ),
    "ldmatrix in part of a warp": (
        1,
        "needs all 32 threads",
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [s];\n+",
        {"block": 48},
        {"block": 64},
    ),
    "spin on a flag that nobody sets": (
        2,
        "deadlock",
        "st.shared.b32 [%mine], 0; bar.sync 0;\n+@%first st.volatile.shared.b32 [s], 1;\nagain: ld.volatile.shared.b32 %r0, [s]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;",
    ),
    "spin with no time-out of its own": (
        1,
        "deadlock: every running block spins on global memory",
        "-mov.u32 %r1, 0; again: ld.volatile.global.b32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;\n"
        "+mov.u32 %r1, 0; again: ld.volatile.global.b32 %r0, [%out]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 9000; @%p0 bra again;",
    ),
    "endless loop": (
        1,
        "past the limit of 5000 instructions",
        "-again: bra again;",
        {"instruction_limit": 5000},
    ),
    "registers that nobody gives up": (
        2,
        "waiting for 64 more registers",
        "setp.lt.u32 %p0, %t, 128;\n+@%p0 setmaxnreg.dec.sync.aligned.u32 40;\n@!%p0 setmaxnreg.inc.sync.aligned.u32 232;",
        {"block": 384},
    ),
    "another block before it starts": (
        2,
        "only a cluster barrier shows",
        f"{PEER}\n+{CLUSTER}\nst.shared::cluster.b32 [%r1], 1; {CLUSTER}",
        {"grid": 2, "cluster": 2},
    ),
    "race with another block": (
        1,
        r"race.*block \(0,0,0\).*k.cute:2: note.*block \(1,0,0\)",
        f"{PEER} {CLUSTER} st.shared::cluster.b32 [%r1], 1;\n+{CLUSTER}\nld.shared.b32 %r0, [%mine]; {CLUSTER}",
        {"grid": 2, "cluster": 2},
    ),
    "another block after it exits": (
        2,
        "exit",
        f"{PEER} {CLUSTER}\nst.shared::cluster.b32 [%r1], 1;\n+{CLUSTER}",
        {"grid": 2, "cluster": 2},
    ),
    "trap": (1, r"trapped.*thread \(0,0,0\)", "-@%first trap;"),
}


def run(body, keep, arguments):
    lines = [
        line.lstrip("+-") for line in body.split("\n") if line[0] in keep or line[0] not in "+-"
    ]
    arguments = {"block": 64, **arguments}
    source = ptx.kernel("\n".join(lines), directives=f".maxntid {arguments['block']}")
    return launch(source, "k", np.zeros(256, np.int32), **arguments)


@pytest.mark.parametrize("name", BUGS)
def test_bug(name):
    line, report, body, *arguments = BUGS[name]
    with pytest.raises(SimulatorError) as raised:
        run(body, "-", arguments[0] if arguments else {})
    assert re.search(rf"\nk.cute:{line}: error: .*{report}", str(raised.value), re.S), raised.value
    run(body, "+", arguments[-1] if arguments else {})


def test_checks_can_be_turned_off_but_bounds_cannot():
    run(BUGS["read after write in one warp"][2], "-", {"checks": 0})
    with pytest.raises(SimulatorError, match="out-of-bounds"):
        run(BUGS["shared out of bounds"][2], "-", {"checks": 0})


def test_the_report_is_the_first_block_s_whatever_the_host_s_timing():
    body = "mov.u32 %r0, %ctaid.x; setp.ge.u32 %p0, %r0, 17; @%p0 trap;"
    with pytest.raises(SimulatorError, match=r"block \(17,0,0\)"):
        run(body, "", {"grid": 200, "threads": 8})


@pytest.mark.parametrize(
    ("access", "stride", "conflicts"),
    [
        ("ld.shared.b32 %r0,", 0, 0),
        ("ld.shared.b32 %r0,", 4, 0),
        ("ld.shared.b32 %r0,", 8, 1),
        ("ld.shared.b32 %r0,", 32, 7),
        ("ld.shared.b32 %r0,", 28, 0),
        ("ld.shared.b16 %h0,", 2, 0),
        ("ld.shared.b64 %d0,", 8, 0),
        ("ld.shared.v4.b32 {%r0,%r2,%r3,%r4},", 16, 0),
        ("ld.shared.v4.b32 {%r0,%r2,%r3,%r4},", 32, 4),
        ("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0,%r2,%r3,%r4},", 16, 0),
        ("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0},", 128, 7),
    ],
)
def test_bank_conflicts(access, stride, conflicts):
    body = f"mov.u32 %r1, s; mad.lo.u32 %r1, %t, {stride}, %r1;\n{access} [%r1];"
    counts = run(body, "", {"block": 32, "grid": 3})
    assert counts.by_line[2, "shared_bank_conflicts"] == 3 * conflicts
    assert counts.by_line[2, "instructions"] == 3


@pytest.mark.parametrize(
    ("start", "stride", "sectors", "ideal"),
    [(0, 4, 4, 4), (4, 4, 5, 4), (0, 32, 32, 4), (0, 0, 1, 1)],
)
def test_sectors(start, stride, sectors, ideal):
    body = (
        f"ld.param.u64 %d0, [out]; mad.wide.u32 %d0, %t, {stride}, %d0;\nld.b32 %r0, [%d0+{start}];"
    )
    counts = run(body, "", {"block": 32}).by_line
    assert (counts[2, "global_sectors"], counts[2, "global_sectors_ideal"]) == (sectors, ideal)


def test_diverged_threads_meet_again():
    body = "and.b32 %r0, %t, 7;\nagain: sub.u32 %r0, %r0, 1; setp.gt.s32 %p0, %r0, 0; @%p0 bra again;\nmov.u32 %r1, 0;"
    counts = run(body, "", {"block": 32}).by_line
    assert (counts[2, "instructions.sub"], counts[3, "instructions.mov"]) == (7, 1)
