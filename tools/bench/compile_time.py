"""Compares the CPU time and peak memory that cutec and nvcc take to bring one GEMM to PTX."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import machine, sass


class Cost(NamedTuple):
    seconds: float  # user and system time, of the process and all its children
    megabytes: float  # the peak resident size of the largest of them


def measure(command: list[str | Path], runs: int) -> Cost:
    """The median time and the highest peak, as tools/bench/measure.c reports them."""
    meter = machine.BUILD / "tools" / "bench" / "measure"
    reports = [subprocess.check_output([meter, *command], text=True).split() for _ in range(runs)]
    seconds = statistics.median(float(report[-2]) for report in reports)
    return Cost(seconds, max(int(report[-1]) for report in reports) / 1e6)


def describe_main_loop(ptx: Path) -> str:
    loop = sass.shortest_loop(sass.disassemble(sass.assemble(ptx.read_text(), "sm_80")), "HMMA")
    return f"{len(loop)} for {sass.count(loop, 'HMMA')} HMMA"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="of cutec")
    parser.add_argument("--peer-runs", type=int, default=3, help="of nvcc")
    options = parser.parse_args()
    if missing := [name for name in ("nvcc", "cutlass", "cuobjdump") if not machine.has(name)]:
        parser.exit(1, f"missing: {', '.join(missing)}; `make bench` installs them\n")

    cutec: list[str | Path] = [machine.BUILD / "bin" / "cutec", machine.EXAMPLES / "gemm_sm80.cute"]
    nvcc: list[str | Path] = [
        str(machine.find_tool("nvcc")),
        Path(__file__).with_name("gemm_sm80.cu"),
    ]
    nvcc += ["-ptx", "-arch=sm_80", "-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG", "-w"]
    nvcc += [f"-I{machine.cutlass_include()}"]
    contenders = [("cutec", cutec, options.runs), ("nvcc with CuTe", nvcc, options.peer_runs)]

    print("| sm_80 GEMM, 128x128x64, to PTX | CPU seconds | Peak MB | SASS main loop |")
    print("|---|---|---|---|")
    costs = []
    for name, command, runs in contenders:
        with tempfile.TemporaryDirectory() as folder:
            ptx = Path(folder, "gemm.ptx")
            costs.append(cost := measure([*command, "-o", ptx], runs))
            loop = describe_main_loop(ptx)
        print(f"| {name} | {cost.seconds:.3f} | {cost.megabytes:.0f} | {loop} |", flush=True)
    print(f"\ncutec takes 1/{costs[1].seconds / costs[0].seconds:.0f} of nvcc's CPU time.")


if __name__ == "__main__":
    main()
