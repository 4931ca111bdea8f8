"""scripts/setup on pretend machines, whose PATH holds only a few real tools and some stand-ins."""

import shutil
import subprocess

import pytest

from harness import machine

pytestmark = pytest.mark.unsanitized

LLVM_CONFIG = """case $1 in
    --version) echo {version};; --targets-built) echo X86 NVPTX;; *) echo {prefix};;
esac"""


class Machine:
    def __init__(self, root):
        self.root, self.bin = root, root / "bin"
        self.bin.mkdir()
        for name in ("bash", "cp", "dirname", "env", "mkdir"):
            (self.bin / name).symlink_to(shutil.which(name))
        for name in ("cc", "c++", "cmake", "ninja", "flex", "bison"):
            self.add(name, "")
        self.add("id", "echo 0")
        (root / "llvm-c").mkdir()
        (root / "llvm-c" / "Core.h").touch()
        self.add("../llvm-22", LLVM_CONFIG.format(version="22.1.0", prefix=root))
        self.add("llvm-config", LLVM_CONFIG.format(version="14.0.6", prefix=root))

    def add(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def set_up(self, status=0, **variables):
        command = [machine.ROOT / "scripts" / "setup", self.root / "build", "build"]
        environment = {"PATH": str(self.bin), **variables}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr

    def chosen(self):
        return (self.root / "build" / "llvm-config.path").read_text().strip()


@pytest.fixture
def host(tmp_path):
    return Machine(tmp_path)


def test_llvm_comes_from_apt_where_apt_has_it(host):
    host.add("apt-cache", "")
    host.add(
        "apt-get",
        f'case "$*" in *llvm-22-dev*) cp {host.root}/llvm-22 {host.bin}/llvm-config-22;; esac',
    )
    host.add("micromamba", "exit 1")
    assert "setup: installing with apt: llvm-22-dev llvm-22-tools lld-22\n" in host.set_up()
    assert host.chosen() == f"{host.bin}/llvm-config-22"
    assert host.set_up() == ""


def test_otherwise_from_conda_forge_into_the_build_folder(host):
    host.add("apt-cache", "exit 100")
    host.add("apt-get", "")
    host.add("conda", f"mkdir -p $5/bin; cp {host.root}/llvm-22 $5/bin/llvm-config")
    assert f"installing with conda, from conda-forge into {host.root}/build/llvm" in host.set_up()
    assert host.chosen() == f"{host.root}/build/llvm/bin/llvm-config"
    assert host.set_up() == ""


def test_otherwise_it_says_what_is_missing(host):
    assert "error: LLVM 22 is missing" in host.set_up(status=1)
    (host.bin / "flex").unlink()
    (host.bin / "ninja").unlink()
    assert "apt could not install them: ninja-build flex\n" in host.set_up(status=1)


def test_the_users_own_llvm_is_checked(host):
    assert "is not LLVM 22" in host.set_up(status=1, LLVM_CONFIG="llvm-config")
    host.set_up(LLVM_CONFIG=f"{host.root}/llvm-22")
    assert host.chosen() == f"{host.root}/llvm-22"
