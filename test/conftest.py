"""Fixtures, marks and the count of CPU time, for every pytest file."""

import os

import pytest

from harness import machine


def pytest_configure():
    os.environ.update(machine.environment())


def pytest_collection_modifyitems(items):
    if machine.SANITIZED:
        items[:] = [item for item in items if not item.get_closest_marker("unsanitized")]


STARTED = pytest.StashKey[float]()


def pytest_runtest_teardown(item):
    item.user_properties.append(("cpu_seconds", machine.cpu_seconds() - item.stash[STARTED]))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[STARTED] = machine.cpu_seconds()
    wanted = [feature for mark in item.iter_markers("needs") for feature in mark.args]
    if missing := [feature for feature in wanted if not machine.has(feature)]:
        pytest.skip(f"Missing required feature(s): {', '.join(missing)}")  # as lit words it


@pytest.fixture(scope="session")
def build_dir():
    """The build under test: programs in bin/, which is on PATH, and libraries in lib/."""
    return machine.BUILD
