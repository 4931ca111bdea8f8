"""The command line, and the list of jobs: the most important come first, in case time runs out."""

import argparse
import fnmatch
import functools
import os
import sys
from pathlib import Path

import torch

from kit import comparison, measure, report
from kit.entries import ENTRIES
from kit.isolation import Job, Record, run_jobs
from kit.probes import GROUPS
from kit.problem import Sizes

CHECK_SECONDS = 30
JOB_SECONDS = 60  # for the other kinds
SIMULATOR_SLACK = 10  # it shares the CPU with whatever else is running


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-kit", description=sys.modules["__main__"].__doc__)
    parser.add_argument("names", nargs="*", help="examples or groups of instructions, as 'gemm*'")
    parser.add_argument(
        "--device",
        choices=["gpu", "sim"],
        default="gpu",
        help="sim tries the kit itself, at small sizes and with no times",
    )
    parser.add_argument("--out", type=Path, default=Path(), help="for results.md and results.json")
    parser.add_argument("--budget", type=float, default=450, help="in seconds, for the whole run")
    options = parser.parse_args()
    known = [*ENTRIES, *GROUPS]
    for pattern in options.names:
        if not fnmatch.filter(known, pattern):
            parser.error(f"'{pattern}' matches none of: {', '.join(known)}")
    options.names = {name for p in options.names or ["*"] for name in fnmatch.filter(known, p)}
    return options


def describe(sizes: Sizes) -> str:
    return " ".join(f"{name}={value}" for name, value in sizes.items())


def list_jobs(device: str) -> list[Job]:
    on_gpu = device == "gpu"
    slack = 1 if on_gpu else SIMULATOR_SLACK
    checks, timings = [], []
    for name, entry in ENTRIES.items():
        for sizes in entry.checked:
            check = functools.partial(measure.check, device, entry, sizes)
            checks.append(Job("check", name, describe(sizes), check, slack * CHECK_SECONDS))
        for rank, sizes in enumerate(entry.timed if on_gpu else entry.checked[:1]):
            race = functools.partial(measure.race, device, entry, sizes)
            timings.append((rank, Job("time", name, describe(sizes), race, slack * JOB_SECONDS)))
    for name, probes in GROUPS.items():
        compare = functools.partial(comparison.compare, device, probes)
        checks.append(Job("instructions", name, "", compare, slack * JOB_SECONDS))
    return checks + [job for _, job in sorted(timings, key=lambda pair: pair[0])]


def main() -> int:
    options = parse_options()
    if options.device == "sim":
        os.environ["TRITON_INTERPRET"] = "1"
    identify = functools.partial(measure.identify, options.device)
    (machine,) = run_jobs([Job("machine", "", "", identify, JOB_SECONDS)], options.budget)
    if machine["status"] != "right":
        print(f"gpu-kit: error: {machine['message']}", file=sys.stderr)
        return 1
    about = {"device": machine["device"], "torch": torch.__version__, **machine["versions"]}

    jobs = [job for job in list_jobs(options.device) if job.name in options.names]
    options.out.mkdir(parents=True, exist_ok=True)
    records: list[Record] = []
    for record in run_jobs(jobs, options.budget - machine["seconds"]):
        records.append(record)
        print(f"[{len(records)}/{len(jobs)}] {report.summary(record)}", file=sys.stderr)
        report.save(options.out, about, records)  # the machine may be taken away at any time
    print(report.markdown(about, records))
    return int(any(record["status"] not in ("right", "unsupported") for record in records))
