"""Runs jobs in a child process, so that one which hangs, faults or crashes loses only itself.

The parent must not have used CUDA, which does not survive a fork.
"""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

# What a job found. Its "status" is right, wrong, unsupported, failed, hung or not run.
Record = dict[str, Any]


class UnsupportedError(Exception):
    """This device cannot run the job, which is no fault of either."""


@dataclass(frozen=True)
class Job:
    kind: str
    name: str
    case: str
    run: Callable[[], Record]
    limit: float  # in seconds


def serve(jobs: Sequence[Job], parent: Connection) -> None:
    while True:
        job = jobs[parent.recv()]
        try:
            record = job.run()
        except UnsupportedError as error:
            record = {"status": "unsupported", "message": str(error)}
        except Exception as error:
            record = {"status": "failed", "message": f"{type(error).__name__}: {error}"}
        parent.send(record)


class Worker:
    """Starting CUDA is slow, so one process serves until a job may have spoiled its context."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        fork = multiprocessing.get_context("fork")
        self.pipe, theirs = fork.Pipe()
        self.process = fork.Process(target=serve, args=(jobs, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def run(self, index: int, limit: float) -> Record:
        try:
            self.pipe.send(index)
            if self.pipe.poll(limit):
                return dict(self.pipe.recv())
        except (EOFError, OSError):
            self.process.join(limit)
            return {"status": "failed", "message": f"exit status {self.process.exitcode}"}
        return {"status": "hung", "message": f"stopped after {limit:.0f} s"}

    def stop(self) -> None:
        self.process.kill()
        self.process.join(10)


def run_jobs(jobs: Sequence[Job], budget: float) -> Iterator[Record]:
    """One record for each job, in order. After a check hangs, its example is not tried again."""
    deadline = time.monotonic() + budget
    worker = None
    hung = set()
    try:
        for index, job in enumerate(jobs):
            started = time.monotonic()
            limit = min(job.limit, deadline - started)
            record: Record = {"status": "not run", "message": "out of time"}
            if job.name in hung:
                record["message"] = "it hung before"
            elif limit > 0:
                worker = worker or Worker(jobs)
                outcome = worker.run(index, limit)
                if outcome["status"] in ("failed", "hung"):
                    worker.stop()
                    worker = None
                if outcome["status"] != "hung" or limit == job.limit:
                    record = outcome
            if record["status"] == "hung" and job.kind == "check":
                hung.add(job.name)
            seconds = round(time.monotonic() - started, 2)
            yield {
                "kind": job.kind,
                "name": job.name,
                "case": job.case,
                "seconds": seconds,
            } | record
    finally:
        if worker:
            worker.stop()
