"""Holds cutec's report and warnings against what the simulator counts in the same launch."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.kernels import Outcome, call, compile_kernel, run_kernel

COUNTERS = {
    "bank_conflicts": "shared_bank_conflicts",
    "sectors": "global_sectors",
    "ideal_sectors": "global_sectors_ideal",
}
# The simulator refuses to run a kernel with these faults, so none may be claimed of one that ran.
FAULTS = ["-Werror=shared-race", "-Werror=divergent-collective"]
ALIGNED = 1 << 20

Bounds = dict[tuple[int, str], tuple[float, float]]


def report_of(source: str | Path, *flags: str) -> Any:
    """The JSON report of a file's first kernel, without ptxas."""
    with tempfile.TemporaryDirectory() as folder:
        path = source if isinstance(source, Path) else Path(folder, "kernel.cute")
        if isinstance(source, str):
            path.write_text(source)
        return json.loads(call("cutec", path, "--check", "--report=json", *flags))["kernels"][0]


def launch_flag(
    ptx: str, outcome: Outcome, values: Mapping[str, Any], offsets: Mapping[str, int]
) -> str:
    """The sizes, strides, integers and addresses that `values` and `offsets` come to."""
    record = " ".join(re.findall(r"^//!(.*)$", ptx, re.M))
    names = " ".join(re.findall(r"\(names ([^)]*)\)", record)).split()
    names += re.findall(r"\(scalar (\S+) (?:[iu]\d+|int|bool)\)", record)
    known = dict(values)
    for name, shape in re.findall(r"\(tensor (\S+) \S+ \S+ \(shape ([^()]*)\)", record):
        known = dict(zip(shape.split(), outcome[name].shape, strict=False)) | known
    settings = {name: int(known[name]) for name in names}
    for name, element in re.findall(r"\(tensor (\S+) (\S+)", record):
        bits = 8 if element[0] in "eb" and "16" not in element else int(re.sub(r"\D", "", element))
        settings[f"address({name})"] = ALIGNED + offsets.get(name, 0) * bits // 8
    return "--launch=" + ",".join(f"{name}={value}" for name, value in settings.items())


def bounds_by_line(report: Any, figures: str, scaled: bool = False) -> Bounds:
    """Adds up each line's rows; if `scaled`, each times its number of runs in the launch."""
    bounds: Bounds = defaultdict(lambda: (0, 0))
    for row in report["rows"]:
        runs = row["this_launch"]["runs"] if scaled else 1
        for figure, counter in COUNTERS.items():
            low, high = (row[figures] or {}).get(figure, (0, 0))
            before = bounds[row["line"], counter]
            most = np.inf if high is None else high * runs
            bounds[row["line"], counter] = (before[0] + low * runs, before[1] + most)
    return bounds


def counts_by_line(outcome: Outcome) -> dict[tuple[int, str], int]:
    lines = re.findall(r"^.*:(\d+): (\S+): (\d+)$", outcome.output, re.M)
    return {(int(line), name): int(n) for line, name, n in lines if name in COUNTERS.values()}


def assert_within(counts: Mapping[tuple[int, str], int], bounds: Bounds) -> None:
    for key in {*counts, *bounds}:
        low, high = bounds[key]
        assert low <= counts.get(key, 0) <= high, f"{key}: {counts.get(key, 0)}, not {low}..{high}"


def run_and_compare(
    source: str | Path,
    /,
    *,
    flags: Sequence[str] = (),
    offsets: Mapping[str, int] | None = None,
    max_clusters: int | None = None,
    **values: Any,
) -> tuple[Outcome, Any]:
    """Runs a kernel on the simulator, whose counts for each line must be the report's.

    `values` must hold every run-time stride. Gives the outcome and the report.
    """
    outcome = run_kernel(source, flags=flags, offsets=offsets, stats="lines", **values)
    launch = launch_flag(
        compile_kernel(source, flags=("-g", *flags)), outcome, values, offsets or {}
    )
    launch += f",max_clusters={max_clusters}" if max_clusters else ""
    report = report_of(source, launch, *FAULTS, *flags)
    assert_within(counts_by_line(outcome), bounds_by_line(report, "this_launch"))
    return outcome, report


def is_exact(report: Any) -> bool:
    return all(low == high for low, high in bounds_by_line(report, "this_launch").values())
