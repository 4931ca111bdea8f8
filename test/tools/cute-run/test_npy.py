"""Reading .npy files in every form that NumPy writes, refusing damaged ones, and saving."""

import io
import os
import resource
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ARRAY = np.arange(24).reshape(2, 3, 4)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def with_header(text, data=b"\0" * 8):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


@pytest.fixture
def read(cute_run, passing_through):
    def run(contents, rank=1, status=0):
        Path("x.npy").write_bytes(contents)
        ptx = passing_through("f64", rank)
        done = cute_run("X=x.npy", "--save=X=out.npy", ptx=ptx, status=status)
        assert Path("out.npy").exists() == (status == 0)
        return done.stderr if status else np.load("out.npy")

    return run


@pytest.mark.parametrize(
    "code", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
)
def test_types_in_both_byte_orders_and_both_element_orders(read, code):
    for byte_order, element_order in ("<C", ">F"):
        array = ARRAY.astype(byte_order + code, order=element_order)
        np.testing.assert_array_equal(read(npy(array), rank=3), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_formats(read, version):
    np.testing.assert_array_equal(read(npy(ARRAY, version), rank=3), ARRAY)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (1,) * 15 + (2,)])
def test_the_saved_file_is_one_that_numpy_reads(read, shape):
    array = np.full(shape, 2.5)
    np.testing.assert_array_equal(read(npy(array), rank=len(shape)), array, strict=True)
    assert (Path("out.npy").stat().st_size - array.nbytes) % 64 == 0


def test_headers_from_other_writers(read):
    header = '{"shape":(2L,),"fortran_order" : False,"descr":"i4"}'
    assert read(with_header(header, b"\1\0\0\0\2\0\0\0")).tolist() == [1, 2]


HEADER = "{'descr': '<f8', 'fortran_order': False, 'shape': (1,)}"
DAMAGED = {
    "is empty": b"",
    "is not a .npy file": b"1,2,3\n",
    "is a zip archive": b"PK\3\4",
    "is in .npy format 4": b"\x93NUMPY\4\0",
    "is truncated: it ends in its header, after 3 bytes": npy([1.0])[:3],
    "is truncated: it ends in its header, after 9 bytes": npy([1.0])[:9],
    "is truncated: it ends in its header, after 40 bytes": npy([1.0])[:40],
    "is truncated: f64 elements of shape (2) take 16 bytes, and it has 15": npy([1.0, 2])[:-1],
    "is damaged, or holds several arrays": npy([1.0]) * 2,
    "holds elements of type '<c16'": npy([1j]),
    "holds elements of type '|O'": npy(np.array([None])),
    "holds records": npy(np.zeros(1, "i4,f4")),
    "holds elements of type '<V2', not floats, integers or bools\nnote: NumPy does not": npy(
        np.ones(1, ml_dtypes.bfloat16)
    ),
    "has no 'shape'": with_header(HEADER.replace(", 'shape': (1,)", "")),
    "has an unknown key in its header, 'size'": with_header(HEADER.replace("shape", "size")),
    "has a damaged header: expected an extent": with_header(HEADER.replace("1,", "-1,")),
    "has a damaged header: expected '}'": with_header(HEADER[:-1]),
    "has more dimensions than the limit, 16": npy(np.ones((1,) * 17)),
    "is truncated: f64 elements of shape (4294967296,4294967296)": with_header(
        HEADER.replace("1,", "4294967296, 4294967296"), b""
    ),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_file_is_refused(read, message):
    assert f"cute-run: error: 'x.npy' {message}" in read(DAMAGED[message], status=1)


def test_a_failed_save_keeps_the_old_file(cute_run, passing_through):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path("out.npy").write_text("old")
    ptx = passing_through("f32")
    done = cute_run("n0=999", "--save=X=out.npy", ptx=ptx, status=1, preexec_fn=limit_file_size)
    assert "cannot write 'out.npy': File too large" in done.stderr
    assert Path("out.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["k.ptx", "out.npy"]
    done = cute_run("n0=1", "--save=X=no/out.npy", ptx=ptx, status=1)
    assert "cannot write 'no/out.npy': No such file or directory" in done.stderr


def test_a_save_keeps_links_and_permissions(cute_run, passing_through):
    target = Path("résultat 1.npy")
    np.save(target, [7.0])
    target.chmod(0o640)
    Path("link.npy").symlink_to(target)
    cute_run("X=link.npy", "--save=X=link.npy", ptx=passing_through("i8"))
    assert Path("link.npy").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    np.testing.assert_array_equal(np.load(target), np.array([7], "i1"), strict=True)
