"""Small PTX modules, written here so that cute-run is tested apart from the compiler."""

import re
import subprocess

import pytest


@pytest.fixture
def make_ptx():
    """A one-thread kernel from its record's entries. Each 64-bit parameter NAME is in %NAME."""

    def make(entries, body="", name="k"):
        scalars = dict(re.findall(r"\(scalar (\w+) (\w+)\)", entries))
        names = re.findall(r"\((?:scalar|tensor) (\w+)", entries)
        names += " ".join(re.findall(r"\(names ([^)]*)\)", entries)).split()
        odd = {"bool": 8, "int": 64, "e4m3": 8}
        bits = {n: odd.get(t) or int(re.sub(r"\D", "", t)) for n, t in scalars.items()}
        parameters = [f".param .b{bits.get(n, 64)} p_{n}" for n in names]
        parameters += [".param .align 64 .b8 map[128]"] * ("tensor_map" in entries)
        loads = [f".reg .b64 %{n}; ld.param.b{bits.get(n, 64)} %{n}, [p_{n}];" for n in names]
        return "\n".join(
            [
                "//! (cute-record 1)",
                "//! (target sm_90)",
                f"//! (kernel {name} {entries} (grid 1 1 1) (block 1))",
                ".version 8.0\n.target sm_90\n.address_size 64",
                f".visible .entry {name}({', '.join(parameters)})\n{{",
                ".reg .b64 %v, %w; .reg .b16 %byte; .reg .pred %p;",
                *loads,
                body,
                "ret;\n}\n//! (end)\n",
            ]
        )

    return make


@pytest.fixture
def cute_run(tmp_path, monkeypatch):
    """Runs cute-run in an empty folder, which is also the test's, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUTE_DEVICE", "sim")

    def run(*arguments, ptx=None, status=0, **options):
        if ptx is not None:
            (tmp_path / "k.ptx").write_text(ptx)
            arguments = ("k.ptx", *arguments)
        command = ["cute-run", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def passing_through(make_ptx):
    """A kernel that leaves its one tensor, X, alone: of this type, with `rank` free extents."""

    def make(element, rank=1):
        shape = " ".join(f"n{i}" for i in range(rank))
        stride = " ".join(f"s{i}" for i in range(rank))
        tensor = f"(tensor X {element} write (shape {shape}) (stride {stride}))"
        return make_ptx(f"{tensor} (names {shape} {stride})")

    return make


@pytest.fixture
def mock_gpu(cute_run, build_dir, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build_dir / "test" / "runtime" / "mock"))
    monkeypatch.delenv("CUTE_DEVICE")
