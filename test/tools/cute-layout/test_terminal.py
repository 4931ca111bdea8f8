"""cute-layout as a program: its prompt, its streams, its exit status and its vector pictures."""

import os
import pty
import re
import select
import subprocess
from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"


def run(*arguments, text=""):
    command = ["cute-layout", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


class Terminal:
    def __init__(self, home):
        self.end, theirs = pty.openpty()
        environment = {**os.environ, "HOME": str(home), "TERM": "xterm"}
        environment.pop("NO_COLOR", None)
        self.process = subprocess.Popen(
            ["cute-layout"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
        )
        os.close(theirs)
        self.wait_for(r"> $")

    def wait_for(self, pattern):
        seen = ""
        while not re.search(pattern, seen, re.S):
            assert select.select([self.end], [], [], 60)[0], f"no {pattern!r} in {seen!r}"
            seen += os.read(self.end, 4096).decode()

    def answer(self, keys, pattern):
        os.write(self.end, keys.encode())
        self.wait_for(rf"\n{pattern}.*> $")

    def leave(self):
        os.write(self.end, b"quit\n")
        assert self.process.wait(60) == 0
        os.close(self.end)


def test_prompt_edits_completes_and_remembers(tmp_path):
    terminal = Terminal(tmp_path)
    terminal.answer("let tile = (4,8):(8,1)\n", "")
    terminal.answer("right_inv\t(tile)\n", r"\(8,4\):\(4,1\)")
    terminal.answer("lex.coalesce_\t(tile)\n", "32:1")
    terminal.answer("ize(tile)\x01s\n", "32")
    terminal.answer("tile(9,9,9)\n", r"[^\n]*does not fit")
    terminal.answer("size(tile,\n1)\n", "8")
    terminal.answer("draw(2:1)\n", r".*\x1b\[30;48;2;")
    terminal.answer("cosize(7:3)\n", "19")
    terminal.leave()

    terminal = Terminal(tmp_path)
    terminal.answer("\x1b[A\n", "19")
    terminal.leave()


def test_a_script_goes_on_after_an_error_and_across_lines():
    done = run(text="fn twice(x) {\n  return 2 * x;\n}\nsize(\n4:)\ntwice(21)")
    assert (done.stdout, done.returncode) == ("42\n", 1)
    assert done.stderr.count("error:") == 1


def test_batch_prints_one_line_for_each():
    done = run("--batch", text='let a = 2\n\n(a,\nhelp\n1\0\n\u00e9\ndraw(1:0)\n"x;y"; a\r\n')
    kinds = [line.split(":")[0][:5] for line in done.stdout.splitlines()]
    assert kinds == ["", "", "error", "error", "error", "error", '"1', "2"]
    assert (done.stderr, done.returncode) == ("", 1)


@pytest.mark.parametrize(
    "arguments",
    ["--bogus", "--draw=png 4:1", "--order=up", "--batch 4:1", "--batch --explain", "-I"],
)
def test_wrong_usage(arguments):
    done = run(*arguments.split())
    assert (done.stdout, done.returncode) == ("", 2)
    assert done.stderr.startswith("cute-layout: error:")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run(["cute-layout", "4:1"], stdout=full, stderr=full, check=False)
    assert done.returncode == 1


def svg_cells(expression):
    """The labels inside each colored cell, and its color, in reading order."""
    root = ElementTree.fromstring(run("--draw=svg", expression).stdout)
    labels = [(int(t.get("x")), int(t.get("y")), t.text) for t in root.iter(SVG + "text")]
    for box in list(root.iter(SVG + "rect"))[1:]:
        x, y, width, height = (int(box.get(name)) for name in ("x", "y", "width", "height"))
        assert x + width <= int(root.get("width"))
        assert y + height <= int(root.get("height"))
        inside = [text for tx, ty, text in labels if x < tx < x + width and y < ty < y + height]
        yield " ".join(inside), box.get("fill")


def test_svg_puts_each_offset_in_its_cell():
    labels = [label for label, _ in svg_cells("Sw<1,0,2> o (2,4):(4,1)")]
    assert labels == ["0", "1", "2", "3", "5", "4", "7", "6"]
    assert [label for label, _ in svg_cells("draw((2,2):(1,2), highlight = (_,1))")] == ["2", "3"]


@pytest.mark.parametrize(
    ("color", "key"),
    [
        ("thread", lambda thread, _: thread % 32),
        ("value", lambda _, value: value),
        ("warp", lambda thread, _: thread // 32),
        ("offset", lambda thread, value: (2 * thread + value) % 32),
        ("bank", lambda thread, _: thread % 32),
    ],
)
def test_cells_share_a_color_just_when_they_share_what_it_shows(color, key):
    cells = svg_cells(f'draw((64,2):(2,1), tile = (8,16), color = "{color}", element = f16)')
    pairs = {(key(*map(int, re.findall(r"\d+", label))), fill) for label, fill in cells}
    assert len(pairs) == len(dict(pairs)) == len({fill for _, fill in pairs}) > 1


def test_latex_is_a_whole_document_with_its_labels_escaped():
    text = run("--draw=latex", "(2,1,2):(1,0,a_b)").stdout
    assert text.startswith("\\documentclass")
    assert text.endswith("\\end{document}\n")
    assert "{a\\symbol{95}b + 1}" in text
    assert "_" not in text
    assert text.count("{") == text.count("}")
