"""Runs the C unit tests, the lit suite and the pytest suite, and counts them together."""

import argparse
import fnmatch
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 600


class Result(NamedTuple):
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    reason: str = ""
    file: str = ""
    seconds: float = 0  # of CPU time under pytest, and otherwise of elapsed time


def find(paths: list[Path], *patterns: str) -> list[Path]:
    files = {file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])}
    return sorted(
        file
        for file in files
        if "Inputs" not in file.parts and any(fnmatch.fnmatch(file.name, p) for p in patterns)
    )


def run_unit_test(source: Path, build: Path) -> list[Result]:
    name = source.relative_to(TESTS).with_suffix("")
    started = time.monotonic()
    try:
        done = subprocess.run(
            [build / "test" / name],
            env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [Result(str(name), "failed", str(error))]
    cases = re.findall(r"^(not )?ok \d+ (?:-|(# SKIP)) (.*)", done.stdout, re.M)
    share = (time.monotonic() - started) / (len(cases) or 1)
    results = [
        Result(
            f"{name}: {case}",
            "skipped" if skip else "failed" if failed else "passed",
            file=str(name),
            seconds=share,
        )
        for failed, skip, case in cases
    ]
    if done.returncode:
        print(f"--- {name}\n{done.stdout}")
    return checked(str(name), results, done.returncode)


def checked(name: str, results: list[Result], status: int) -> list[Result]:
    """Adds a failure for a program that crashed, leaked or ran nothing."""
    if not results or (status and all(result.outcome != "failed" for result in results)):
        return [
            *results,
            Result(name, "failed", f"exit status {status} after {len(results)} tests"),
        ]
    return results


def run_suite(
    module: str, report_flag: str, arguments: list[str], files: list[Path]
) -> list[Result]:
    """Runs lit or pytest, which print their own failures, and reads the JUnit report."""
    if not files:
        return []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        program = f"import sys; from {module} import main; sys.exit(main())"
        command = [sys.executable, "-c", program, f"{report_flag}={report}", *arguments]
        status = subprocess.call([*command, *files])
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    return checked(module, [read_case(case) for case in cases], status)


def read_case(case: ElementTree.Element) -> Result:
    file = case.get("classname", "")
    name = f"{file}: {case.get('name')}"
    cpu = case.find("properties/property[@name='cpu_seconds']")
    seconds = float(case.get("time", 0) if cpu is None else cpu.get("value", 0))
    if case.find("failure") is not None or case.find("error") is not None:
        return Result(name, "failed", "", file, seconds)
    if (skip := case.find("skipped")) is not None:
        return Result(name, "skipped", skip.get("message", ""))
    return Result(name, "passed", "", file, seconds)


def forbid_skip(result: Result) -> Result:
    if result.outcome == "skipped" and result.reason != "Missing required feature(s): gpu":
        return Result(result.name, "failed", f"skipped, and not for want of a GPU: {result.reason}")
    return result


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[TESTS], help="files or folders")
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build", help="build folder")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--strict", action="store_true", help="allow skips only for want of a GPU")
    parser.add_argument("--slowest", type=int, default=0, metavar="N", help="list N files by time")
    options = parser.parse_args()
    options.paths = [path.resolve() for path in options.paths]
    for path in options.paths:
        if not path.exists() or not path.is_relative_to(TESTS):
            parser.error(f"{path} is not a file or folder under {TESTS}")
    return options


def run_unit_tests(paths: list[Path], build: Path, jobs: int) -> list[Result]:
    with ThreadPoolExecutor(jobs) as pool:
        batches = pool.map(lambda source: run_unit_test(source, build), find(paths, "*_test.c"))
        return [result for batch in batches for result in batch]


def run_lit(paths: list[Path], jobs: int) -> list[Result]:
    flags = ["-sv", "--no-progress-bar", f"-j{jobs}"]
    return run_suite("lit.main", "--xunit-xml-output", flags, find(paths, "*.cute", "*.test"))


def run_pytest(paths: list[Path], jobs: int) -> list[Result]:
    flags = ["-q", "--dist=worksteal", f"-n{jobs if jobs > 1 else 0}"]
    return run_suite("pytest", "--junitxml", flags, find(paths, "test_*.py"))


def print_slowest(results: list[Result], count: int) -> None:
    seconds: defaultdict[str, float] = defaultdict(float)
    for result in results:
        seconds[result.file] += result.seconds
    for file in sorted(seconds, key=lambda file: -seconds[file])[:count]:
        print(f"{seconds[file]:7.1f} s  {file}")


def main() -> int:
    options = parse_options()
    os.environ["CUTE_BUILD_DIR"] = str(options.build)
    from harness import machine  # noqa: PLC0415 (it reads CUTE_BUILD_DIR)

    os.environ.update(machine.environment())
    suites: dict[str, Callable[[], list[Result]]] = {
        "cmocka": lambda: run_unit_tests(options.paths, machine.BUILD, options.jobs),
        "lit": lambda: run_lit(options.paths, options.jobs),
        "pytest": lambda: run_pytest(options.paths, options.jobs),
    }
    results: list[Result] = []
    for name, run in suites.items():
        started = machine.cpu_seconds()
        if batch := run():
            taken = machine.cpu_seconds() - started
            print(f"{name}: ran {len(batch)} in {taken:.1f} s of CPU time", flush=True)
        results += batch

    print_slowest(results, options.slowest)
    if options.strict:
        results = [forbid_skip(result) for result in results]
    for outcome in ("skipped", "failed"):
        for result in results:
            if result.outcome == outcome:
                print(outcome.upper(), result.name, f"({result.reason})" if result.reason else "")
    counts = Counter(result.outcome for result in results)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not results else 0


if __name__ == "__main__":
    sys.exit(main())
