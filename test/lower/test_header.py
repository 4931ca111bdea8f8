"""cutec --emit=header: the result is strict C and C++, and launches with the runtime's checks."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import machine
from harness.kernels import call

INPUTS = Path(__file__).with_name("Inputs")
EXPECTED = """\
ok
ok
1200.75 42
new requires ld >= 2, but ld = 1
new: errno must not be negative, but is -1
new: .* overflows.*
new: module has a null pointer for its value
ok
ok
load takes 0 sizes \\(\\), not 1
"""


def compile_host(*arguments):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
    command = ["cc", *strict, f"-I{machine.ROOT}/runtime", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_host(header, language, standard, folder):
    sanitizers = machine.cmake_variable("CUTE_SANITIZE")
    built = compile_host(
        *("-x", language, f"-std={standard}", f'-DHEADER="{header}"', INPUTS / "header_host.c"),
        *([f"-fsanitize={sanitizers}"] if sanitizers else []),
        *("-o", folder / "host", f"-L{machine.BUILD}/lib", "-lcutert"),
        f"-Wl,-rpath,{machine.BUILD}/lib",
    )
    assert built.returncode == 0, built.stderr
    said = subprocess.check_output([folder / "host"], text=True)
    assert re.fullmatch(EXPECTED, said), said


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_a_new_header(tmp_path, language, standard):
    call("cutec", INPUTS / "awkward.cute", "--emit=header", "-o", tmp_path / "awkward.h")
    check_host(tmp_path / "awkward.h", language, standard, tmp_path)


def test_a_header_from_the_first_release(tmp_path):
    """Never write this file again: users keep such headers, and every release must take them."""
    check_host(INPUTS / "awkward-0.1.h.stored", "c", "c17", tmp_path)


@pytest.mark.parametrize(
    ("output", "prefix"), [("-", "saxpy"), ("a-b.cute.h", "a_b_cute"), ("2d.hpp", "cute_2d")]
)
def test_functions_are_named_after_the_file(tmp_path, monkeypatch, output, prefix):
    monkeypatch.chdir(tmp_path)
    text = call("cutec", machine.EXAMPLES / "saxpy.cute", "--emit=header", "-o", output)
    names = re.findall(r"^static inline CuteStatus (\w+)", text or Path(output).read_text(), re.M)
    assert names == [f"{prefix}_launch_saxpy", f"{prefix}_load"]


def test_the_c_compiler_checks_the_pointers(tmp_path):
    call("cutec", machine.EXAMPLES / "saxpy.cute", "--emit=header", "-o", tmp_path / "k.h")
    for y, is_taken in [("float", True), ("const float", False), ("double", False)]:
        (tmp_path / "use.c").write_text(
            f'#include "k.h"\nvoid use({y} *y) {{ k_launch_saxpy(NULL, NULL, 1, NULL, y, 0); }}\n'
        )
        assert (compile_host("-fsyntax-only", tmp_path / "use.c").returncode == 0) == is_taken
