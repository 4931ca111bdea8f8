"""Finds the largest error of each math function that is more than one instruction, over all of f32.

It takes the LLVM IR that cutec makes for a function, and compiles that for the host, with the
approximate instructions erring as far as the PTX ISA allows, in each direction.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

from harness import machine
from harness.kernels import compile_kernel

FUNCTIONS = ["exp", "log", "log2", "tanh", "erf", "sin", "cos"]


def host_ir(function: str) -> str:
    source = f"kernel tested(x: f32, y: mut f32[1:1]) grid(1) block(1) {{ y(0) = {function}(x); }}"
    ir = compile_kernel(source, flags=["--emit=llvm"])
    ir = re.sub(r"^target .*|ptx_kernel | addrspace\(1\)", "", ir, flags=re.M)
    ir = re.sub(r'asm "(ex2|rcp)\.approx\.ftz[^(]*(\(.*\)).*', r"@approximate_\1\2", ir)
    return ir + "declare float @approximate_ex2(float)\ndeclare float @approximate_rcp(float)\n"


def worst_error(function: str, stride: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        code, program = Path(scratch, "tested.o"), Path(scratch, "program")
        llc = [machine.find_tool("llc") or "llc", "-mcpu=native", "-relocation-model=pic"]
        subprocess.run(
            [*llc, "-filetype=obj", "-o", code], input=host_ir(function), text=True, check=True
        )
        driver = Path(__file__).with_suffix(".c")
        subprocess.run(
            ["cc", "-O2", f"-DEXACT={function}", driver, code, "-lm", "-o", program], check=True
        )
        return subprocess.check_output([program, str(stride)], text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=FUNCTIONS)
    parser.add_argument("--stride", type=int, default=1, help="try only every n-th number")
    arguments = parser.parse_args()
    for function in arguments.functions:
        print(f"{function}: {worst_error(function, arguments.stride)}", flush=True)


if __name__ == "__main__":
    main()
